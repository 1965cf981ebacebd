"""A throw-away Tercet cluster for each test, with faults as scopes.

With pytest, ask for the `tercet` fixture. Elsewhere, use `with Cluster() as tercet`. Durations are in seconds.
"""

from ._api import Target, TercetError
from ._cluster import Cluster
from ._faults import Fault
from ._records import Record, StoredRecord
from ._waits import CheckReport, Partition

__all__ = ["CheckReport", "Cluster", "Fault", "Partition", "Record", "StoredRecord", "Target", "TercetError"]
