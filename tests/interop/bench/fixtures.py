"""What a test pays to start and stop a cluster: through the Python fixture, and with Apache Kafka."""

import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from harness.apache import AS_SHIPPED, Kafka
from harness.common import ROOT, TERCET

Start = Callable[[], AbstractContextManager[object]]


def fixture() -> Start:
    os.environ["TERCET_BIN"] = str(TERCET)
    sys.path.append(str(ROOT / "deploy/testkit/python/src"))
    start: Start = importlib.import_module("tercet_testkit").Cluster
    return start


def measure(start: Start) -> tuple[float, float]:
    """Seconds until it is ready, and until it is gone again."""
    began = time.monotonic()
    with start():
        ready = time.monotonic() - began
    return ready, time.monotonic() - began


def median_of(runs: int, start: Start) -> list[float]:
    return [statistics.median(column) for column in zip(*(measure(start) for _ in range(runs)), strict=True)]


def main() -> None:
    ours = median_of(15, fixture())
    # Kafka is charged for its start alone.
    kafka, _ = median_of(3, lambda: Kafka(flags=AS_SHIPPED))
    print("| | Tercet | Starting Apache Kafka | Ratio |\n|---|---|---|---|")
    for row, tercet in zip(["Start (s)", "Start and stop (s)"], ours, strict=True):
        print(f"| {row} | {tercet:.4g} | {kafka:.4g} | 1/{kafka / tercet:.3g} |")


if __name__ == "__main__":
    main()
