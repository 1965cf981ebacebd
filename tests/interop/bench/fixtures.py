"""What a test pays to start, reset and stop a cluster: through the Python fixture, and with Apache Kafka."""

import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from harness.apache import AS_SHIPPED, Kafka
from harness.common import ROOT, TERCET
from harness.tercet import Tercet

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


def reset(*lines: str) -> float:
    """The median of the whole command, each time after a test that ran `lines`."""
    seconds = []
    with Tercet("--topic=orders:3") as tercet:
        for _ in range(15):
            for line in lines:
                tercet.run(*line.split())
            began = time.monotonic()
            tercet.run("reset")
            seconds.append(time.monotonic() - began)
    return statistics.median(seconds)


def main() -> None:
    ours = dict(zip(["Start", "Start and stop"], median_of(15, fixture()), strict=True))
    ours["Start twelve brokers in three racks"] = median_of(15, lambda: Tercet("--brokers=12", "--racks=a,b,c"))[0]
    ours["Reset, after writes"] = reset("load orders --count=100")
    ours["Reset, after a group and a kill too"] = reset("load orders --count=100", "load orders --group=g", "kill 1")
    # Kafka is charged for its start alone.
    kafka, _ = median_of(3, lambda: Kafka(flags=AS_SHIPPED))
    print("| | Tercet | Starting Apache Kafka | Ratio |\n|---|---|---|---|")
    for row, tercet in ours.items():
        print(f"| {row} (s) | {tercet:.4g} | {kafka:.4g} | 1/{kafka / tercet:.3g} |")


if __name__ == "__main__":
    main()
