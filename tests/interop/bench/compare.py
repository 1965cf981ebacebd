"""Tercet beside Apache Kafka: new clusters in turn, given the same requests by the same client."""

import argparse
import os
import random
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial

from harness.apache import AS_SHIPPED, Kafka, tool_command
from harness.common import Broker, run, until
from harness.tercet import Tercet
from harness.wire import Connection

from . import end_to_end, load, transactions
from .copies import three_copies
from .load import GIB
from .process import idle_percent, memory_mib, sampled, settle, timed

Cluster = Tercet | Kafka
Figures = Iterator[tuple[str, float]]

# So that neither cleaner's pause counts as its work.
SETTINGS = {"log.cleaner.backoff.ms": "100"}
# Kafka's rate stops rising after about this much.
WARM_UP_BYTES = 4 * GIB
LATENCY_WRITES = 10_000
TRANSACTIONS, TRANSACTIONS_TO_WARM_UP, TRANSACTIONS_FOR_MEMORY = 500, 1000, 100_000
KEYS, KEYS_PER_BATCH, VALUE_BYTES = 1_000_000, 500, 250
PERF_RECORDS = 500_000
SMALL_WRITES = 100_000

IDLE_MEMORY, ONE_CONTROLLER = "Idle memory (MiB)", "Idle memory, `--controllers 1` (MiB)"
RESTART, SAME_WAITS = "Restart after SIGKILL, 1 GiB unflushed (s)", "The same with `--timing kafka` (s)"
PRODUCE, PRODUCE_CPU = "Produce (MB/s)", "Produce, CPU (s/GB)"


def idle(cluster: Cluster) -> Figures:
    yield "Idle CPU (% of a core)", idle_percent(cluster.pids())
    yield IDLE_MEMORY, memory_mib(cluster.pids())


def warm_up(cluster: Cluster) -> Figures:
    """Every path that is timed later, so that Kafka's JIT has compiled it."""
    load.create(cluster.brokers, "warm", 3)
    with sampled(cluster.pids()) as samples:
        load.produce(cluster.brokers, "warm", WARM_UP_BYTES)
        load.consume(cluster.brokers, "warm")
    yield "Memory under full load (MiB)", max(samples)
    load.latencies_ms(cluster.brokers[0], "warm", 2 * LATENCY_WRITES)
    load.produce_small(cluster.brokers, "warm", 2 * SMALL_WRITES)
    load.produce(cluster.brokers, "warm", GIB // 4, records=load.compressed_batch())
    compact(cluster, "warm-keys", GIB // 4)


def latency(cluster: Cluster) -> Figures:
    load.create(cluster.brokers, "latency", 1)
    times = load.latencies_ms(cluster.brokers[0], "latency", LATENCY_WRITES)
    yield "Produce latency, median (ms)", times[len(times) // 2]
    yield "Produce latency, p99 (ms)", times[len(times) * 99 // 100]


def transaction(cluster: Cluster) -> Figures:
    load.create(cluster.brokers, "pay", 1)
    producer = transactions.Producer(cluster.brokers, "pay")
    producer.times_ms(TRANSACTIONS_TO_WARM_UP)
    times = producer.times_ms(TRANSACTIONS)
    yield "Transactions of one record, back to back, median (ms)", times[len(times) // 2]
    # Kafka makes a write that meets the last transaction's markers wait for 20 ms. The pause is to avoid that.
    times = producer.times_ms(TRANSACTIONS, pause_s=0.01)
    yield "The same with a pause between them (ms)", times[len(times) // 2]


def transaction_memory() -> Figures:
    with Tercet() as cluster:
        load.create(cluster.brokers, "pay", 1)
        producer = transactions.Producer(cluster.brokers, "pay")
        for done, more in [(10_000, 10_000), (TRANSACTIONS_FOR_MEMORY, TRANSACTIONS_FOR_MEMORY - 10_000)]:
            producer.times_ms(more)
            yield f"Memory after {done:,} transactions (MiB)", memory_mib(cluster.pids())


@cache
def keyed_batches() -> list[bytes]:
    """A GiB of records whose keys are drawn at random, so that most batches lose some records and keep others."""
    rng, value = random.Random(1), os.urandom(VALUE_BYTES)
    batches: list[bytes] = []
    while not batches or len(batches) * len(batches[0]) < GIB:
        batches.append(load.now([(b"key-%06d" % rng.randrange(KEYS), value) for _ in range(KEYS_PER_BATCH)]))
    return batches


def is_clean(broker: Broker, topic: str) -> bool:
    checkpoint = broker.log_dir / "cleaner-offset-checkpoint"
    lines = checkpoint.read_text().splitlines() if checkpoint.exists() else []
    files = list((broker.log_dir / f"{topic}-0").iterdir())
    # The last segment is never renamed, so a listing cannot miss it.
    active = max(int(file.stem) for file in files if file.suffix == ".log")
    return f"{topic} 0 {active}" in lines and not any(file.suffix == ".deleted" for file in files)


def compact(cluster: Cluster, topic: str, size: int) -> float:
    """Seconds from the change of policy until all three replicas are clean, and their old segments gone."""
    # By default Kafka unlinks the old segments a minute later, and Tercet at once. This way both do so at once.
    load.create(cluster.brokers, topic, 1, {"segment.bytes": 64 << 20, "file.delete.delay.ms": 0})
    batches = keyed_batches()
    load.send(cluster.brokers[0], topic, (load.write(topic, 0, it) for it in batches[: size // len(batches[0])]))
    settle()
    change = {"ResourceType": 2, "ResourceName": topic, "Configs": [{"Name": "cleanup.policy", "Value": "compact"}]}
    with Connection(cluster.brokers[0].address) as connection, timed() as cost:
        connection.ask("IncrementalAlterConfigs", 1, Resources=[change])
        until(lambda: all(is_clean(broker, topic) for broker in cluster.brokers), "compaction", seconds=300)
    return cost.seconds


def compaction(cluster: Cluster) -> Figures:
    yield "Compact 1 GiB with a million keys (s)", compact(cluster, "keys", GIB)


def kafka_tools(cluster: Cluster) -> Figures:
    def rate(pattern: str, tool: str, flags: str) -> float:
        flags += f" --topic perf --num-records {PERF_RECORDS} --bootstrap-server {cluster.bootstrap}"
        printed = run(*tool_command(tool, *flags.split(), flags=["-Xmx512M"])).stdout.decode()
        return float(re.findall(pattern, printed)[-1])

    load.create(cluster.brokers, "perf", 3)
    settle()
    flags = f"--record-size 1024 --throughput -1 --command-property acks=all batch.size={load.BATCH_BYTES}"
    yield "`kafka-producer-perf-test` (MB/s)", rate(r"\(([\d.]+) MB/sec\)", "producer-perf-test", flags)
    # The last column but one leaves out the wait to join the group.
    yield "`kafka-consumer-perf-test` (MB/s)", rate(r"([\d.]+), [\d.]+\n", "consumer-perf-test", "")


def rate_and_cpu(cluster: Cluster, name: str, work: Callable[[], int]) -> Figures:
    with timed(cluster.pids()) as cost:
        size = work()
    yield f"{name} (MB/s)", size / 1e6 / cost.seconds
    yield f"{name}, CPU (s/GB)", cost.cpu_s / (size / 1e9)


def throughput(cluster: Cluster) -> Figures:
    brokers = cluster.brokers
    load.create(brokers, "bulk", 3)
    settle()
    yield from (figures := dict(rate_and_cpu(cluster, "Produce", lambda: load.produce(brokers, "bulk", GIB)))).items()
    for name, work in {
        "Produce, one in flight": partial(load.produce, brokers, "bulk", GIB, in_flight=1),
        "Produce, 1 KiB from 50 connections": partial(load.produce_small, brokers, "bulk", SMALL_WRITES),
        "Produce, LZ4": partial(load.produce, brokers, "bulk", GIB // 4, records=load.compressed_batch()),
    }.items():
        settle()
        yield from rate_and_cpu(cluster, name, work)

    load.create(brokers, "live", 3)
    settle()
    times = end_to_end.latencies_ms(brokers, "live", figures[PRODUCE] * 1e6 / 2, GIB // 2)
    yield "End to end at half of its own rate, median (ms)", times[len(times) // 2]
    yield "End to end at half of its own rate, p99 (ms)", times[len(times) * 99 // 100]

    load.create(brokers, "read", 3)
    load.produce(brokers, "read", GIB)
    settle()
    # A virtual machine may have dropped some of the page cache meanwhile.
    load.consume(brokers, "read")
    yield from rate_and_cpu(cluster, "Consume", partial(load.consume, brokers, "read", times=8))


def restart(cluster: Cluster) -> Figures:
    with Connection(cluster.brokers[0].address) as connection:
        others = [it["Name"] for it in connection.ask("Metadata", 1, Topics=None)["Topics"] if not it["IsInternal"]]
        connection.ask("DeleteTopics", 4, TopicNames=others, TimeoutMs=30_000)
    load.create(cluster.brokers, "unflushed", 3)
    load.produce(cluster.brokers, "unflushed", GIB)
    cluster.kill_all()
    with timed() as cost:
        cluster.start_all()
        writable = partial(load.is_writable, topic="unflushed")
        until(lambda: all(any(writable(it, partition=n) for it in cluster.brokers) for n in range(3)), "writes", 300)
    yield RESTART, cost.seconds


PHASES = {it.__name__: it for it in (idle, warm_up, latency, transaction, throughput, compaction, kafka_tools, restart)}


def one_round(start: Callable[[], Cluster], phases: list[str]) -> Figures:
    # While the other side ran, this one's program may have left the page cache.
    with start() as cluster:
        load.create(cluster.brokers, "first", 1)
    os.sync()
    with timed() as cost:
        cluster = start()
    with cluster:
        with timed() as writing:
            load.create_at_once(cluster.brokers, "first", 1)
        yield "Start to first acks=all write (s)", cost.seconds + writing.seconds
        for phase in phases:
            yield from PHASES[phase](cluster)


def tercet_round(phases: list[str]) -> Figures:
    options = [f"--set={name}={value}" for name, value in SETTINGS.items()]
    yield from one_round(lambda: Tercet(*options), phases)
    if "idle" in phases:
        yield ONE_CONTROLLER, dict(one_round(lambda: Tercet("--controllers=1"), ["idle"]))[IDLE_MEMORY]
    if "transaction" in phases:
        yield from transaction_memory()
    if "restart" in phases:
        yield SAME_WAITS, dict(one_round(lambda: Tercet("--timing=kafka"), ["restart"]))[RESTART]


def kafka_round(phases: list[str]) -> Figures:
    for name, value in one_round(lambda: Kafka(SETTINGS, flags=AS_SHIPPED), phases):
        yield name, value
        if twin := {IDLE_MEMORY: ONE_CONTROLLER, RESTART: SAME_WAITS}.get(name):
            yield twin, value


def copies_round(phases: list[str]) -> Figures:
    if "throughput" in phases:
        cost = three_copies(GIB)
        yield PRODUCE, GIB / 1e6 / cost.seconds
        yield PRODUCE_CPU, cost.cpu_s / (GIB / 1e9)


SIDES = {"tercet": tercet_round, "kafka": kafka_round, "copies": copies_round}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def spread(values: list[float]) -> str:
    return f"{number(statistics.median(values))} ({number(min(values))}-{number(max(values))})" if values else ""


def advantage(name: str, ours: list[float], theirs: list[float]) -> str:
    """The median of the rounds' ratios, and the lowest."""
    if not ours or not theirs:
        return ""
    ratios = [our / their if name.endswith("(MB/s)") else their / our for our, their in zip(ours, theirs, strict=True)]
    return f"{statistics.median(ratios):.1f}x ({min(ratios):.1f}x)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--phases", nargs="*", choices=PHASES, default=list(PHASES))
    arguments = parser.parse_args()

    rows: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for done in range(arguments.rounds):
        for side in reversed(arguments.sides) if done % 2 else arguments.sides:
            for name, value in SIDES[side](arguments.phases):
                print(f"{side}: {name} {number(value)}", file=sys.stderr, flush=True)
                rows[name][side].append(value)
    print("| Median (range) | Tercet | Apache Kafka | Tercet is better by (at least) | Three plain copies |")
    print("|---|---|---|---|---|")
    for name, row in rows.items():
        ours, theirs = row["tercet"], row["kafka"]
        print(
            "|",
            " | ".join([name, spread(ours), spread(theirs), advantage(name, ours, theirs), spread(row["copies"])]),
            "|",
        )


if __name__ == "__main__":
    main()
