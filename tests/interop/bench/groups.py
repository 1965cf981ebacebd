"""How long a consumer group of 200 members on 1,000 partitions takes to settle."""

import argparse
import contextlib
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.apache import AS_SHIPPED, Kafka
from harness.common import Broker, until
from harness.tercet import Tercet
from harness.wire import Connection, Message

PARTITIONS, MEMBERS, TOPIC = 1000, 200, "orders"


class Member:
    """As Java's does, it sends a heartbeat at each interval, and at once when it has a change to report."""

    def __init__(self, group: str, number: int) -> None:
        self.fields: Message = {"GroupId": group, "MemberId": f"member-{number}"}
        self.owned: set[int] = set()
        self.leaving = threading.Event()

    def run(self, address: str) -> None:
        epoch, changes = 0, {"RebalanceTimeoutMs": 300_000, "SubscribedTopicNames": [TOPIC], "TopicPartitions": []}
        with Connection(address) as connection:
            while not self.leaving.is_set():
                answer = connection.ask("ConsumerGroupHeartbeat", 1, MemberEpoch=epoch, **self.fields, **changes)
                assert not answer["ErrorCode"], answer
                epoch, changes = answer["MemberEpoch"], {}
                topics = (answer["Assignment"] or {}).get("TopicPartitions")
                given = self.owned if topics is None else {it for topic in topics for it in topic["Partitions"]}
                if given != self.owned:
                    self.owned, changes = given, {"TopicPartitions": topics}
                else:
                    self.leaving.wait(answer["HeartbeatIntervalMs"] / 1000)
            connection.ask("ConsumerGroupHeartbeat", 1, MemberEpoch=-1, **self.fields)


def seconds_to_settle(members: list[Member], began: float) -> float:
    def is_even() -> bool:
        shares = [member.owned for member in members]
        return all(len(it) == PARTITIONS // len(members) for it in shares) and len(set().union(*shares)) == PARTITIONS

    until(is_even, "the group to settle", seconds=300)
    return time.monotonic() - began


def coordinator(brokers: Sequence[Broker], group: str) -> str:
    def find() -> str | None:
        with Connection(brokers[0].address) as connection:
            node = connection.ask("FindCoordinator", 3, Key=group)["NodeId"]
        for address in (it.address for it in brokers if it.id == node):
            with Connection(address) as connection:
                return None if connection.ask("OffsetFetch", 7, GroupId=group, Topics=None)["ErrorCode"] else address
        return None

    return until(find, "a coordinator", every=0.2)


def measure(brokers: Sequence[Broker], group: str) -> tuple[float, float]:
    """From the first join of all, and then from when half of them leave."""
    address, members = coordinator(brokers, group), [Member(group, number) for number in range(MEMBERS)]
    with ThreadPoolExecutor(MEMBERS) as pool, contextlib.ExitStack() as stack:
        for member in members:
            stack.callback(member.leaving.set)
        began = time.monotonic()
        running = [pool.submit(member.run, address) for member in members]
        joined = seconds_to_settle(members, began)
        began = time.monotonic()
        for member in members[MEMBERS // 2 :]:
            member.leaving.set()
        halved = seconds_to_settle(members[: MEMBERS // 2], began)
    for it in running:
        it.result()
    return joined, halved


def report(name: str, brokers: Sequence[Broker], rounds: int) -> None:
    with Connection(brokers[0].address, 120) as connection:
        topics = [{"Name": TOPIC, "NumPartitions": PARTITIONS, "ReplicationFactor": 1}]
        assert not connection.ask("CreateTopics", 7, Topics=topics, timeoutMs=100_000)["Topics"][0]["ErrorCode"]
    measure(brokers, "warm-up")
    figures = zip(*(measure(brokers, f"round-{number}") for number in range(rounds)), strict=True)
    print(f"| {name} | " + " | ".join(f"{min(it):.2f}-{max(it):.2f}" for it in figures) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print("| Seconds, range | All join | Half leave |\n|---|---|---|")
    with Kafka(flags=AS_SHIPPED) as kafka:
        report("Apache Kafka", kafka.brokers, rounds)
    for name, options in [("Tercet, `--timing kafka`", ["--timing", "kafka"]), ("Tercet", [])]:
        with Tercet(*options) as tercet:
            report(name, tercet.brokers, rounds)


if __name__ == "__main__":
    main()
