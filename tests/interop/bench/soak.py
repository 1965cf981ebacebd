"""A long run of real clients under random faults. It fails unless memory stays flat and `check` is clean."""

import argparse
import random
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from confluent_kafka import Consumer, Producer

from harness.tercet import Tercet

from . import load
from .process import memory_mib

RECORDS_PER_S, RECORD_BYTES, KEYS = 2000, 1000, 50_000
TOPICS: dict[str, dict[str, object]] = {
    "events": {"segment.bytes": 4 << 20, "retention.bytes": 64 << 20},
    "balances": {"segment.bytes": 4 << 20, "cleanup.policy": "compact"},
}
# Broker 1 and controller 1 get only these, so a restart cannot hide what they leak.
GENTLE = ["stall {b}", "pause {b}", "isolate {b}", "cut {b} clients", "disk {b} slow", "pause {c}", "isolate {c}"]
GENTLE += ["slow {b} {c} --latency 200ms", "rule --api Produce --drop-response --times 3", "evict soak"]
FATAL = ["kill {b}", "stop {b}", "powercut {b} --torn", "wipe {b}", "disk {b} fail", "kill {c}", "powercut {c}"]
PERIODS = 6
COLUMNS = ["All", "Supervisor", "Broker 1", "Controller 1"]
# Flat means that no period of the second half is so much above the highest of the first.
RISE_MAX = 0.1


def produce(bootstrap: str, done: Event) -> Counter[str]:
    outcomes, rng = Counter[str](), random.Random(1)
    producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True, "linger.ms": 50, "log_level": 0})

    def note(error: object, _: object) -> None:
        outcomes["failed" if error else "acknowledged"] += 1

    while not done.wait(0.1):
        for _ in range(RECORDS_PER_S // 10):
            key = b"%d" % rng.randrange(KEYS)
            producer.produce(rng.choice(list(TOPICS)), bytes(RECORD_BYTES), key, on_delivery=note)
        producer.poll(0)
    producer.flush()
    return outcomes


def consume(bootstrap: str, done: Event) -> int:
    settings = {"bootstrap.servers": bootstrap, "group.id": "soak", "auto.offset.reset": "earliest", "log_level": 0}
    consumer, count = Consumer(settings), 0
    consumer.subscribe(list(TOPICS))
    while not done.is_set():
        count += sum(not message.error() for message in consumer.consume(1000, 0.5))
    consumer.close()
    return count


def one_fault(cluster: Tercet, rng: random.Random) -> None:
    fault = rng.choice(GENTLE + FATAL)
    node = rng.randint(1 if fault in GENTLE else 2, 3)
    # The group may be between members just now.
    cluster.run(*fault.format(b=f"broker-{node}", c=f"controller-{node}").split(), check=not fault.startswith("evict"))
    time.sleep(rng.uniform(1, 8))
    cluster.run("heal")
    cluster.run("wait", "healthy", "--timeout", "2m")
    time.sleep(rng.uniform(1, 5))


def rise(medians: tuple[float, ...]) -> float:
    return max(medians[PERIODS // 2 :]) / max(medians[: PERIODS // 2]) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng, done, faults = random.Random(arguments.seed), Event(), 0
    rows: list[list[float]] = []

    with Tercet() as cluster, ThreadPoolExecutor() as pool:
        for topic, settings in TOPICS.items():
            load.create(cluster.brokers, topic, 6, settings)
        written, read = pool.submit(produce, cluster.bootstrap, done), pool.submit(consume, cluster.bootstrap, done)
        print(f"| Median MiB, up to minute | {' | '.join(COLUMNS)} |\n|---|---|---|---|---|")
        try:
            began = time.monotonic()
            for period in range(1, PERIODS + 1):
                samples, minute = list[tuple[float, ...]](), arguments.minutes * period / PERIODS
                while not samples or time.monotonic() < began + minute * 60:
                    one_fault(cluster, rng)
                    each = [memory_mib([pid]) for pid in cluster.pids()]
                    samples.append((sum(each), each[0], each[1], each[1 + len(cluster.brokers)]))
                faults += len(samples)
                rows.append([statistics.median(column) for column in zip(*samples, strict=True)])
                print(f"| {minute:g} | {' | '.join(f'{it:.1f}' for it in rows[-1])} |", flush=True)
        finally:
            done.set()
        print(f"{faults} faults; writes: {dict(written.result())}; {read.result()} records read.")
        print(cluster.run("check").stdout.decode(), end="")
    rises = dict(zip(COLUMNS, map(rise, zip(*rows, strict=True)), strict=True))
    print("The second half against the first:", ", ".join(f"{name} {it:+.1%}" for name, it in rises.items()))
    if max(rises.values()) > RISE_MAX:
        sys.exit(f"Memory rose by more than {RISE_MAX:.0%}.")


if __name__ == "__main__":
    main()
