"""A load generator that leaves the cores to the brokers.

It builds each request once, and reads only the few bytes of an answer that it needs. Partition N of its topics is led
by broker N + 1.
"""

import multiprocessing
import os
import random
import selectors
import socket
import ssl
import struct
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import repeat

from harness.batch import LZ4, Record, batch
from harness.common import Broker, until
from harness.wire import Connection, frame

GIB = 1 << 30
BATCH_BYTES = 128 << 10
# The defaults of Kafka's Java client.
IN_FLIGHT = 5
FETCH_BYTES = 1 << 20
TOPIC_ALREADY_EXISTS = 36


class Line:
    """A connection that reads every answer into one buffer."""

    def __init__(self, broker: Broker, tls: ssl.SSLContext | None = None) -> None:
        host, port = broker.address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A socket with TLS takes no flags. It hands over a whole record, and its answers here are small.
        self.flags = 0 if tls else socket.MSG_WAITALL
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=host)
        self.buffer = memoryview(bytearray(2 * FETCH_BYTES))

    def receive(self) -> memoryview:
        return self._take(int.from_bytes(self._take(4)))

    def _take(self, size: int) -> memoryview:
        if self.socket.recv_into(self.buffer, size, self.flags) < size:
            raise ConnectionResetError("the broker closed the connection")
        return self.buffer[:size]

    def acknowledgement(self, topic: str) -> int:
        """The error code in the answer to a `write`."""
        return int(struct.unpack_from(">h", self.receive(), 18 + len(topic))[0])

    def __enter__(self) -> "Line":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()


def now(records: Sequence[Record], attributes: int = 0) -> bytes:
    return batch(records, timestamp=time.time_ns() // 10**6, attributes=attributes)


def full_batch() -> bytes:
    """128 records of 1 KiB."""
    return now([(None, os.urandom(1014)) for _ in range(BATCH_BYTES >> 10)])


def compressed_batch() -> bytes:
    """As many records, of words that LZ4 packs to about a third."""
    rng = random.Random(1)
    words = [rng.randbytes(6).hex().encode() for _ in range(200)]
    return now([(None, b" ".join(rng.choices(words, k=78))) for _ in range(BATCH_BYTES >> 10)], LZ4)


def write(topic: str, partition: int, records: Sequence[Record] | bytes) -> bytes:
    """A Produce request with acks=all."""
    data = [{"Index": partition, "Records": records if isinstance(records, bytes) else now(records)}]
    return frame("Produce", 8, {"Acks": -1, "TimeoutMs": 60_000, "TopicData": [{"Name": topic, "PartitionData": data}]})


def is_writable(broker: Broker, topic: str, partition: int) -> bool:
    try:
        with Line(broker) as line:
            line.socket.sendall(write(topic, partition, [(b"probe", b"hello")]))
            return line.acknowledgement(topic) == 0
    except ConnectionError:
        return False


def create(brokers: Sequence[Broker], topic: str, partitions: int, settings: dict[str, object] | None = None) -> None:
    # So that what is timed next does not share the disk with what was written before.
    os.sync()
    create_at_once(brokers, topic, partitions, settings)


def create_at_once(
    brokers: Sequence[Broker], topic: str, partitions: int, settings: dict[str, object] | None = None
) -> None:
    """Returns once each leader has acknowledged a write."""
    ids = [broker.id for broker in brokers]
    placed = [{"PartitionIndex": n, "BrokerIds": ids[n % 3 :] + ids[: n % 3]} for n in range(partitions)]
    configs = [{"Name": name, "Value": str(value)} for name, value in (settings or {}).items()]
    asked = {"Name": topic, "NumPartitions": -1, "ReplicationFactor": -1, "Assignments": placed, "Configs": configs}
    with Connection(brokers[0].address, seconds=120) as connection:
        answer = connection.ask("CreateTopics", 7, Topics=[asked], timeoutMs=120_000)["Topics"][0]
    # A broker asks again if a busy disk has cost the controller its leadership.
    assert answer["ErrorCode"] in (0, TOPIC_ALREADY_EXISTS), answer
    for last in range(max(partitions - 3, 0), partitions):
        await_write(brokers[last % 3], topic, last)


def await_write(broker: Broker, topic: str, partition: int) -> None:
    until(lambda: is_writable(broker, topic, partition), f"a write to {topic}-{partition}", seconds=300, every=0.001)


def send(
    broker: Broker, topic: str, requests: Iterable[bytes], tls: ssl.SSLContext | None = None, in_flight: int = IN_FLIGHT
) -> None:
    with Line(broker, tls) as line:
        waiting = 0
        for request in requests:
            line.socket.sendall(request)
            waiting += 1
            if waiting == in_flight:
                assert not (code := line.acknowledgement(topic)), f"error {code}"
                waiting -= 1
        for _ in range(waiting):
            assert not (code := line.acknowledgement(topic)), f"error {code}"


def on_each(brokers: Sequence[Broker], job: Callable[[int, Broker], int]) -> int:
    with ThreadPoolExecutor(len(brokers)) as pool:
        return sum(pool.map(job, range(len(brokers)), brokers))


def produce(
    brokers: Sequence[Broker],
    topic: str,
    size: int,
    tls: ssl.SSLContext | None = None,
    in_flight: int = IN_FLIGHT,
    records: bytes | None = None,
) -> int:
    """One batch again and again, over one connection to each broker. Returns the bytes written."""
    records = records or full_batch()
    count = size // len(records) // len(brokers)

    def job(partition: int, broker: Broker) -> int:
        send(broker, topic, repeat(write(topic, partition, records), count), tls, in_flight)
        return count * len(records)

    return on_each(brokers, job)


def produce_small(brokers: Sequence[Broker], topic: str, count: int, connections: int = 50) -> int:
    """Batches of one record of 1 KiB, with one in flight on each connection. Returns the bytes written."""
    records = now([(None, os.urandom(954))])
    with ExitStack() as stack, selectors.DefaultSelector() as waiting:
        for number in range(connections):
            partition = number % len(brokers)
            line, request = stack.enter_context(Line(brokers[partition])), write(topic, partition, records)
            waiting.register(line.socket, selectors.EVENT_READ, (line, request))
            line.socket.sendall(request)
        unsent = count - connections
        while waiting.get_map():
            for key, _ in waiting.select():
                line, request = key.data
                assert not (code := line.acknowledgement(topic)), f"error {code}"
                if unsent:
                    line.socket.sendall(request)
                    unsent -= 1
                else:
                    waiting.unregister(line.socket)
    return count * len(records)


def latencies_ms(broker: Broker, topic: str, count: int) -> list[float]:
    """Of one record of 100 bytes at a time, sorted."""
    request, times = write(topic, 0, [(None, os.urandom(100))]), []
    with Line(broker) as line:
        for _ in range(count):
            began = time.perf_counter()
            line.socket.sendall(request)
            code = line.acknowledgement(topic)
            times.append((time.perf_counter() - began) * 1000)
            assert not code, f"error {code}"
    return sorted(times)


def fetch(topic: str, partition: int, offset: int, size: int = FETCH_BYTES) -> bytes:
    asked = [{"Partition": partition, "FetchOffset": offset, "PartitionMaxBytes": size}]
    body = {"ReplicaId": -1, "MaxWaitMs": 500, "MinBytes": 1, "Topics": [{"Topic": topic, "Partitions": asked}]}
    return frame("Fetch", 4, body)


def fetches(broker: Broker, topic: str, partition: int) -> Iterator[tuple[int, int, int]]:
    """From the start, for ever. For each answer: the bytes of whole batches, the offset after them, and the end."""
    request, offset = bytearray(fetch(topic, partition, 0)), 0
    with Line(broker) as line:
        while True:
            struct.pack_into(">q", request, len(request) - 12, offset)
            line.socket.sendall(request)
            answer = line.receive()[22 + len(topic) :]
            code, end = struct.unpack_from(">hq", answer)
            assert not code, f"error {code}"
            size, offset = whole_batches(answer[26:], offset)
            yield size, offset, end


def read_through(topic: str, times: int, partition: int, broker: Broker) -> int:
    total = 0
    for _ in range(times):
        for size, offset, end in fetches(broker, topic, partition):
            total += size
            if offset >= end:
                break
    return total


def consume(brokers: Sequence[Broker], topic: str, times: int = 1) -> int:
    """From the start to the end, over one connection to each broker. Returns the bytes of whole batches read."""
    # At these rates, threads would mostly wait for the interpreter's lock.
    with ProcessPoolExecutor(len(brokers), multiprocessing.get_context("fork")) as pool:
        return sum(pool.map(partial(read_through, topic, times), range(len(brokers)), brokers))


def whole_batches(records: memoryview, offset: int) -> tuple[int, int]:
    """Their size, and the offset after them. Kafka may end an answer inside a batch."""
    size = 0
    while size + 27 <= len(records):
        base, length, last = struct.unpack_from(">qi11xi", records, size)
        if size + 12 + length > len(records):
            break
        size, offset = size + 12 + length, base + last + 1
    return size, offset
