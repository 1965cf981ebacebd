"""Time to the first acknowledged acks=all write, idle memory and idle CPU."""

import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from harness.apache import AS_SHIPPED, Kafka
from harness.batch import batch
from harness.common import until
from harness.tercet import Tercet
from harness.wire import Connection

SETTLE_S, IDLE_S = 3, 10
Figures = tuple[float, float, float]


def write_once(address: str) -> None:
    topic = {"Name": "first", "NumPartitions": -1, "ReplicationFactor": -1}
    replicas = {"Assignments": [{"PartitionIndex": 0, "BrokerIds": [1, 2, 3]}]}
    data = [topic | {"PartitionData": [{"Records": batch([(None, b"hello")])}]}]
    with Connection(address) as broker:

        def acknowledged() -> bool:
            answer = broker.ask("Produce", 9, Acks=-1, TimeoutMs=30_000, TopicData=data)
            return not answer["Responses"][0]["PartitionResponses"][0]["ErrorCode"]

        broker.ask("CreateTopics", 7, Topics=[topic | replicas])
        until(acknowledged, "a write", every=0.001)


def pss_mib(pid: int) -> float:
    return sum(map(int, re.findall(r"(?m)^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text()))) / 1024


def cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(start: Callable[[], Tercet | Kafka]) -> Figures:
    began = time.monotonic()
    with start() as cluster:
        write_once(cluster.brokers[0].address)
        seconds, pids = time.monotonic() - began, cluster.pids()
        time.sleep(SETTLE_S)
        before = sum(map(cpu_s, pids))
        time.sleep(IDLE_S)
        return seconds, sum(map(pss_mib, pids)), (sum(map(cpu_s, pids)) - before) / IDLE_S * 100


def median_of(runs: int, start: Callable[[], Tercet | Kafka]) -> list[float]:
    return [statistics.median(column) for column in zip(*(measure(start) for _ in range(runs)), strict=True)]


def main() -> None:
    ours, theirs = median_of(5, Tercet), median_of(3, lambda: Kafka(flags=AS_SHIPPED))
    print("| | Tercet | Apache Kafka | Ratio |\n|---|---|---|---|")
    rows = ["Start to first acks=all write (s)", "Idle memory (MiB)", "Idle CPU (% of a core)"]
    for row, tercet, kafka in zip(rows, ours, theirs, strict=True):
        print(f"| {row} | {tercet:.4g} | {kafka:.4g} | 1/{kafka / tercet:.3g} |")


if __name__ == "__main__":
    main()
