"""Transactions of one record, one after another, in the protocol that Kafka's Java client speaks."""

import os
import struct
import time
from collections.abc import Sequence

from harness.batch import batch
from harness.common import Broker, until
from harness.wire import Connection, frame

from .load import Line

TRANSACTIONAL = 0x10
# What a client gets while the last transaction's markers are on their way, and tries again.
CONCURRENT_TRANSACTIONS = 51


class Producer:
    """Its transactional id is the name of its topic, whose partition 0 the first broker leads."""

    def __init__(self, brokers: Sequence[Broker], name: str) -> None:
        self.name, self.leader = name, brokers[0]
        with Connection(self.leader.address) as connection:

            def find() -> Broker | None:
                node = connection.ask("FindCoordinator", 3, Key=name, KeyType=1)["NodeId"]
                return next((it for it in brokers if it.id == node), None)

            self.coordinator = until(find, "a transaction coordinator")
        with Connection(self.coordinator.address) as connection:

            def init() -> tuple[int, int] | None:
                given = connection.ask("InitProducerId", 5, TransactionalId=name, TransactionTimeoutMs=60_000)
                return None if given["ErrorCode"] else (given["ProducerId"], given["ProducerEpoch"])

            self.identity = until(init, "a producer id")

    def times_ms(self, count: int, pause_s: float = 0) -> list[float]:
        """From the write to the answer to the commit, sorted. A write waits for the last transaction's markers."""
        name, value, times = self.name.encode(), os.urandom(100), []

        def records() -> bytes:
            return batch([(None, value)], time.time_ns() // 10**6, TRANSACTIONAL, (*self.identity, 0))

        # Laid out once, since the harness takes longer to do that than a broker to answer.
        data = [{"Name": self.name, "PartitionData": [{"Index": 0, "Records": (first := records())}]}]
        write = frame("Produce", 12, {"TransactionalId": self.name, "Acks": -1, "TimeoutMs": 60_000, "TopicData": data})
        before_records, after_records = write.split(first)
        before_identity, after_identity = frame("EndTxn", 5, {"TransactionalId": self.name}).split(name + bytes(11))
        with Line(self.leader) as leader, Line(self.coordinator) as coordinator:
            for _ in range(count):
                if pause_s:
                    time.sleep(pause_s)
                request, began = before_records + records() + after_records, time.perf_counter()
                ask(leader, request, 12 + len(name))
                commit = before_identity + name + struct.pack(">qh?", *self.identity, True) + after_identity
                self.identity = struct.unpack_from(">qh", ask(coordinator, commit, 9), 11)
                times.append((time.perf_counter() - began) * 1000)
        return sorted(times)


def ask(line: Line, request: bytes, code_at: int) -> memoryview:
    while True:
        line.socket.sendall(request)
        answer = line.receive()
        (code,) = struct.unpack_from(">h", answer, code_at)
        if code != CONCURRENT_TRANSACTIONS:
            assert not code, f"error {code}"
            return answer
