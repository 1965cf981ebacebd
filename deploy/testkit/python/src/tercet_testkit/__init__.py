"""A throw-away Tercet cluster for each test, with faults as scopes.

With pytest, ask for the `tercet` fixture. Elsewhere, use `with Cluster() as tercet`. Durations are in seconds.
"""

from ._api import TercetError
from ._cluster import CheckReport, Cluster, Fault, Partition, Target

__all__ = ["CheckReport", "Cluster", "Fault", "Partition", "Target", "TercetError"]
