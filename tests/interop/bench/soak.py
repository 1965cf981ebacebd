"""A long run of real clients under random faults. It fails if anything is lost, or if memory does not stay flat."""

import argparse
import json
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from harness.drivers import Driver
from harness.tercet import Tercet

from . import soak_clients as clients
from .process import memory_mib

PARTITIONS = 6
FOR_EVER: dict[str, object] = {"retention.ms": -1}
TOPICS: dict[str, dict[str, object]] = {
    "events": {"segment.bytes": 2 << 20, "retention.bytes": 8 << 20},
    "balances": {"segment.bytes": 2 << 20, "cleanup.policy": "compact"},
    "payments": FOR_EVER,
    "jobs": FOR_EVER,
    "done": FOR_EVER,
}
# Broker 1 and controller 1 get only these, so a restart cannot hide what they leak.
GENTLE = ["stall {b}", "pause {b}", "isolate {b}", "cut {b} clients", "disk {b} slow", "pause {c}", "isolate {c}"]
GENTLE += ["slow {b} {c} --latency 200ms", "evict classic", "evict consumer", "evict workers"]
GENTLE += [f"rule --api {api} --drop-response --times 1" for api in ["Produce", "EndTxn", "ShareAcknowledge"]]
FATAL = ["kill {b}", "stop {b}", "powercut {b} --torn", "wipe {b}", "disk {b} fail", "kill {c}", "powercut {c}"]
# A fault lasts up to this long, so that some outlast a broker's session.
FAULT_S = 3
TRANSACTIONS_PER_MINUTE_MIN = 30
# Retention and compaction may take some records before a group that is rebalancing reads them.
READ_MIN = 0.95
# No id is used twice, and they end at 99.
BROKER_CHANGES_MAX = 180
PERIODS = 6
COLUMNS = ["All", "Supervisor", "Broker 1", "Controller 1"]
# Flat means that no period of the second half is so much above the highest of the first.
RISE_MAX = 0.1

Change = Callable[[Tercet, random.Random], None]


def reassign(cluster: Tercet, rng: random.Random) -> None:
    brokers = [it["id"] for it in cluster.json("status")["brokers"]]
    move = {"topic": rng.choice(list(TOPICS)), "partition": rng.randrange(PARTITIONS)}
    plan = json.dumps({"version": 1, "partitions": [move | {"replicas": rng.sample(brokers, 3)}]})
    flags = ["--execute", "--additional", "--reassignment-json-file", "/dev/stdin"]
    cluster.run("reassign-partitions", *flags, stdin=plan.encode())


def make_a_topic_again(cluster: Tercet, _: random.Random) -> None:
    cluster.run("topics", "--delete", "--if-exists", "--topic", "scratch")
    cluster.run("load", "scratch", "--count", 20)


def warp(cluster: Tercet, rng: random.Random) -> None:
    cluster.run("warp", f"{rng.randint(1, 48)}h")


def add_or_remove_a_broker(cluster: Tercet, rng: random.Random) -> None:
    brokers = [it["id"] for it in cluster.json("status")["brokers"]]
    if len(brokers) > 3:
        cluster.run("remove-broker", max(brokers), "--drain")
    else:
        cluster.run("add-broker")
        reassign(cluster, rng)


CHANGES: list[Change] = [reassign, make_a_topic_again, warp, add_or_remove_a_broker]


def one_round(cluster: Tercet, rng: random.Random, weights: list[float]) -> list[str]:
    """A fault, and half the time a change just before it, which the fault may then interrupt. Returns their kinds."""
    changes, fault = rng.choices(CHANGES, weights, k=rng.randrange(2)), rng.choice(GENTLE + FATAL)
    for change in changes:
        change(cluster, rng)
    node = rng.randint(1 if fault in GENTLE else 2, 3)
    # A group may be between members just now.
    words = fault.format(b=f"broker-{node}", c=f"controller-{node}").split()
    struck = words[:1] if cluster.run(*words, check=words[0] != "evict").returncode == 0 else []
    time.sleep(rng.uniform(0, FAULT_S))
    cluster.run("heal")
    cluster.run("wait", "healthy", "--timeout", "2m")
    time.sleep(rng.uniform(0, 1))
    return [*(it.__name__ for it in changes), *struck]


def memory(cluster: Tercet) -> tuple[float, ...]:
    """A broker that was added is left out."""
    status = cluster.json("status")
    each = [memory_mib([it["pid"]]) for it in [status, *status["brokers"][:3], *status["controllers"]]]
    return sum(each), each[0], each[1], each[4]


def disturb(cluster: Tercet, minutes: float, rng: random.Random) -> list[list[float]]:
    """Returns the median memory of each period."""
    faults, rows, began = Counter[str](), list[list[float]](), time.monotonic()
    print(f"| Median MiB, up to minute | {' | '.join(COLUMNS)} |\n|---|---|---|---|---|")
    for period in range(1, PERIODS + 1):
        samples, minute = list[tuple[float, ...]](), minutes * period / PERIODS
        while not samples or time.monotonic() < began + minute * 60:
            is_due = faults[add_or_remove_a_broker.__name__] < BROKER_CHANGES_MAX * period / PERIODS
            faults.update(one_round(cluster, rng, [1, 1, 1, is_due]))
            samples.append(memory(cluster))
        rows.append([statistics.median(column) for column in zip(*samples, strict=True)])
        print(f"| {minute:g} | {' | '.join(f'{it:.1f}' for it in rows[-1])} |", flush=True)
    print(f"{faults.total()} faults and changes: {dict(faults)}")
    return rows


def judge_transactions(cluster: Tercet, ended: clients.Transactions) -> None:
    copies = Counter(map(int, cluster.read("payments")))
    assert ended.committed & set(range(ended.begun - 10, ended.begun + 1)), "none of the last transactions committed"
    assert not (torn := {n for n, count in copies.items() if count != clients.PAYMENT_PARTITIONS}), f"torn: {torn}"
    assert not (lost := ended.committed - copies.keys()), f"committed and lost: {lost}"
    assert not (shown := ended.aborted & copies.keys()), f"aborted and read: {shown}"
    print(f"Of {ended.begun} transactions, {len(ended.committed)} were committed and {len(ended.aborted)} aborted.")


def judge_group(group: str, read: clients.Reading, written: clients.Reading) -> None:
    print(f"The {group} group read {read.records} of {written.records} records.")
    assert read.latest == written.latest, f"the {group} group did not read the latest record of every key"
    assert read.records >= READ_MIN * written.records, f"the {group} group skipped too many records"


def rise(medians: tuple[float, ...]) -> float:
    return max(medians[PERIODS // 2 :]) / max(medians[: PERIODS // 2]) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    written_all, read_all = Event(), Event()

    with Tercet() as cluster, ThreadPoolExecutor(4) as pool:
        for topic, settings in TOPICS.items():
            configs = [f"--config={name}={value}" for name, value in settings.items()]
            cluster.run("topics", "--create", "--topic", topic, "--partitions", PARTITIONS, *configs)
        cluster.run("configs", "--alter", "--group", "workers", "--add-config", "share.auto.offset.reset=earliest")
        written = pool.submit(clients.produce, cluster.bootstrap, written_all)
        ended = pool.submit(clients.transact, cluster.bootstrap, written_all)
        read = {it: pool.submit(clients.consume, cluster.bootstrap, it, read_all) for it in ["classic", "consumer"]}
        try:
            with Driver("worker", cluster.bootstrap, "careful"):
                rows = disturb(cluster, arguments.minutes, random.Random(arguments.seed))
                written_all.set()
                (outcomes, queued, readable), transactions = written.result(), ended.result()
                for group in [*read, "workers"]:
                    cluster.run("wait", "lag", group, 0, "--timeout", "4m")
        finally:
            written_all.set()
            read_all.set()
        assert transactions.begun > arguments.minutes * TRANSACTIONS_PER_MINUTE_MIN, "the transactions were stuck"
        print(f"Writes: {dict(outcomes)}.")
        for group, reading in read.items():
            judge_group(group, reading.result(), readable)
        assert queued and not outcomes["failed"], "every fault was healed well within the delivery timeout"
        judge_transactions(cluster, transactions)
        assert not (lost := queued - set(cluster.read("done"))), f"queued and never done: {lost}"
        print(f"All {len(queued)} jobs were done.", cluster.run("check").stdout.decode(), end="")
    rises = dict(zip(COLUMNS, map(rise, zip(*rows, strict=True)), strict=True))
    print("The second half against the first:", ", ".join(f"{name} {it:+.1%}" for name, it in rises.items()))
    if max(rises.values()) > RISE_MAX:
        sys.exit(f"Memory rose by more than {RISE_MAX:.0%}.")


if __name__ == "__main__":
    main()
