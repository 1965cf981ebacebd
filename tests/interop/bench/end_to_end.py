"""How long a batch takes from a producer to a consumer, under a steady load."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from harness.common import Broker

from . import load

RECORDS_PER_BATCH = load.BATCH_BYTES >> 10


def paced(request: bytes, due: Sequence[float]) -> Iterator[bytes]:
    for instant in due:
        time.sleep(max(instant - time.perf_counter(), 0))
        yield request


def arrivals(broker: Broker, topic: str, partition: int, count: int, written: Future[None]) -> list[float]:
    """When each of the next `count` batches was read. The partition holds fewer records than a batch before them."""
    times: list[float] = []
    for _, offset, _ in load.fetches(broker, topic, partition):
        times += [time.perf_counter()] * (offset // RECORDS_PER_BATCH - len(times))
        if len(times) == count or written.done() and written.exception():
            break
    return times


def latencies_ms(brokers: Sequence[Broker], topic: str, bytes_per_s: float, size: int) -> list[float]:
    """Sorted. Each counts from when its batch was due, so a pause counts against every batch that it holds up."""
    records, began = load.full_batch(), time.perf_counter() + 0.5
    count, gap = size // len(records) // len(brokers), len(records) / bytes_per_s
    found: list[float] = []
    with ThreadPoolExecutor(2 * len(brokers)) as pool:
        jobs = []
        for partition, broker in enumerate(brokers):
            due = [began + (number * len(brokers) + partition) * gap for number in range(count)]
            written = pool.submit(load.send, broker, topic, paced(load.write(topic, partition, records), due))
            jobs.append((due, written, pool.submit(arrivals, broker, topic, partition, count, written)))
        for due, written, read in jobs:
            written.result()
            found += [(arrived - instant) * 1000 for instant, arrived in zip(due, read.result(), strict=True)]
    return sorted(found)
