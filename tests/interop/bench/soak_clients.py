"""The applications of a long run. Each works until `done` is set, and returns what it was promised."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass, field
from threading import Event

from confluent_kafka import Consumer, KafkaException, Message, Producer

TICK_S = 0.1
RECORDS_PER_TICK, RECORD_BYTES, KEYS = 100, 1000, 50_000
STREAMS = ["events", "balances"]
# Each transaction writes its number to all of these.
PAYMENT_PARTITIONS = 3
PATIENCE_S = 120


@dataclass
class Transactions:
    """By number. One that is in neither was in doubt when its producer failed."""

    committed: set[int] = field(default_factory=set)
    aborted: set[int] = field(default_factory=set)
    begun: int = 0


@dataclass
class Reading:
    """What one group has read. A record that it reads again counts once."""

    records: int = 0
    #: The offset of each key's latest record in the compacted topic.
    latest: dict[bytes, int] = field(default_factory=dict)
    ends: dict[tuple[str, int], int] = field(default_factory=dict)

    def add(self, message: Message) -> None:
        partition = message.topic(), message.partition()
        if message.offset() >= self.ends.get(partition, 0):
            self.records += 1
            self.ends[partition] = message.offset() + 1
            if message.topic() == "balances":
                self.latest[message.key()] = message.offset()


def connect(bootstrap: str, **settings: object) -> dict[str, object]:
    usual = {"bootstrap.servers": bootstrap, "log_level": 0, "reconnect.backoff.max.ms": 1000}
    return usual | {name.replace("_", "."): value for name, value in settings.items()}


def produce(bootstrap: str, done: Event) -> tuple[Counter[str], set[str], Reading]:
    """How the writes ended, the jobs that were queued, and all that a group could read."""
    outcomes, queued, readable, rng = Counter[str](), set[str](), Reading(), random.Random(1)
    producer = Producer(connect(bootstrap, enable_idempotence=True, linger_ms=50))

    def note(error: object, message: Message) -> None:
        outcomes["failed" if error else "acknowledged"] += 1
        if message.topic() == "jobs" and not error:
            queued.add(message.value().decode())
        elif not error:
            readable.add(message)

    for tick in itertools.takewhile(lambda _: not done.wait(TICK_S), itertools.count()):
        for _ in range(RECORDS_PER_TICK):
            producer.produce(rng.choice(STREAMS), bytes(RECORD_BYTES), b"%d" % rng.randrange(KEYS), on_delivery=note)
        producer.produce("jobs", b"job-%d" % tick, on_delivery=note)
        producer.poll(0)
    producer.flush()
    return outcomes, queued, readable


def consume(bootstrap: str, protocol: str, done: Event) -> Reading:
    """Its group is named after its protocol."""
    settings = {"group_id": protocol, "group_protocol": protocol, "auto_offset_reset": "earliest"}
    consumer, reading = Consumer(connect(bootstrap, **settings)), Reading()
    consumer.subscribe(STREAMS)
    while not done.is_set():
        for message in consumer.consume(1000, 0.5):
            if not message.error():
                reading.add(message)
    consumer.close()
    return reading


def transact(bootstrap: str, done: Event) -> Transactions:
    """It aborts every fifth. After any failure a new producer takes over, as when an application is restarted."""
    ended = Transactions()
    while not done.is_set():
        try:
            producer = Producer(connect(bootstrap, transactional_id="payments"))
            producer.init_transactions(PATIENCE_S)
            while not done.wait(2 * TICK_S):
                number = ended.begun = ended.begun + 1
                producer.begin_transaction()
                for partition in range(PAYMENT_PARTITIONS):
                    producer.produce("payments", b"%d" % number, partition=partition)
                if number % 5:
                    producer.commit_transaction(PATIENCE_S)
                    ended.committed.add(number)
                else:
                    ended.aborted.add(number)
                    producer.flush(PATIENCE_S)
                    producer.abort_transaction(PATIENCE_S)
        except KafkaException as error:
            print(f"Transaction {ended.begun}: {error}", flush=True)
    return ended
