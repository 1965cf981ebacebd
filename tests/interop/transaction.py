"""One transactional producer, as raw requests."""

import struct
import time

from harness.batch import batch
from harness.common import until

TRANSACTIONAL = 0x10
# Near the markers' times, so that no segment rolls, and later than all of them.
SOON = int(time.time() + 1800) * 1000
# A coordinator or leader that is not ready yet says one of these.
NOT_YET = {14, 15, 16, 19, 51}
# The versions of Produce, TxnOffsetCommit and EndTxn.
OLDER, NEWER = (11, 4, 4), (12, 5, 5)


def codes(value):
    if isinstance(value, dict):
        own = [item for key, item in value.items() if key.endswith("ErrorCode")]
        return own + codes(list(value.values()))
    return [code for item in value for code in codes(item)] if isinstance(value, list) else []


def batches(records):
    """The base offset, attributes, producer epoch and first sequence of each."""
    while records:
        yield [*struct.unpack_from(">q13xh", records), *struct.unpack_from(">hi", records, 51)]
        records = records[12 + int.from_bytes(records[8:12]) :]


class Producer:
    """Its transactional id, its topic and its group have one name."""

    def __init__(self, side, name, protocol=OLDER):
        self.side, self.name, self.topic = side, name, side.create(name)
        self.produce_version, self.offsets_version, self.end_version = protocol
        self.coordinator, self.other = self.find(1)
        until(lambda: codes(self.describe()) == [105], "the transactional ids to load")
        self.id = self.epoch = -1

    def find(self, key_type):
        def look():
            found = self.side.ask("FindCoordinator", 3, Key=self.name, KeyType=key_type)
            return found["ErrorCode"] == 0 and found["NodeId"]

        node = until(look, "a coordinator")
        return self.side.to[node], self.side.to[node % 3 + 1]

    def comparable(self, value):
        """Without the producer id and the times, which two clusters cannot have in common."""
        if isinstance(value, list):
            return [self.comparable(item) for item in value]
        if not isinstance(value, dict):
            return value
        hidden = {key: value[key] >= 0 for key in ["TransactionStartTimeMs", "LastTimestamp"] if key in value}
        if value.get("ProducerId", -1) >= 0:
            hidden["ProducerId"] = value["ProducerId"] == self.id
        if "Topic" in value and "TopicId" not in value and all(isinstance(it, int) for it in value["Partitions"]):
            hidden["Partitions"] = sorted(value["Partitions"])
        if "Records" in value:
            hidden["Records"] = list(batches(value["Records"]))
        return {key: self.comparable(item) for key, item in value.items()} | hidden

    def me(self):
        return {"TransactionalId": self.name, "ProducerId": self.id, "ProducerEpoch": self.epoch}

    def ask(self, connection, api, version, patient=True, **fields):
        def look():
            answer = connection.ask(api, version, **fields)
            return not (patient and NOT_YET & set(codes(answer))) and answer

        return until(look, f"an answer to {api}")

    def init(self, version=5, **fields):
        usual = {"TransactionalId": self.name, "TransactionTimeoutMs": 60_000}
        answer = self.ask(self.coordinator, "InitProducerId", version, **(usual | fields))
        if answer["ErrorCode"] == 0:
            self.id, self.epoch = answer["ProducerId"], answer["ProducerEpoch"]
        return self.comparable(answer)

    def add(self, version=3, partitions=(0,), **fields):
        fields = self.me() | {"Topics": [{"Name": self.name, "Partitions": list(partitions)}]} | fields
        both = {f"V3AndBelow{key}": value for key, value in fields.items()} | {"Transactions": [fields]}
        return self.ask(self.coordinator, "AddPartitionsToTxn", version, **both)

    def write(self, sequence=0, version=None, attributes=TRANSACTIONAL, epoch=None, id=None, **fields):
        producer = (self.id if id is None else id, self.epoch if epoch is None else epoch, sequence)
        records = batch([(b"k", b"v")], SOON, attributes=attributes, producer=producer)
        data = [self.topic | {"PartitionData": [{"Index": 0, "Records": records}]}]
        fields = {"TransactionalId": self.name, "Acks": -1, "TimeoutMs": 9000, "TopicData": data} | fields
        return self.ask(self.side.to[1], "Produce", version or self.produce_version, **fields)

    def begin(self, sequence=0):
        if self.produce_version < NEWER[0]:
            assert not any(codes(self.add()))
        assert not any(codes(self.write(sequence)))

    def end(self, commit=True, version=None, **fields):
        version = self.end_version if version is None else version
        answer = self.ask(self.coordinator, "EndTxn", version, Committed=commit, **(self.me() | fields))
        if answer["ErrorCode"] == 0:
            self.epoch = answer.get("ProducerEpoch", self.epoch)
        until(lambda: "Prepare" not in self.describe()["TransactionStates"][0]["TransactionState"], "the markers")
        return self.comparable(answer)

    def describe(self):
        return self.coordinator.ask("DescribeTransactions", 0, TransactionalIds=[self.name])

    def state(self):
        return self.comparable(self.describe())

    def producers(self):
        topics = [{"Name": self.name, "PartitionIndexes": [0]}]
        return self.comparable(self.side.ask("DescribeProducers", 0, Topics=topics))

    def read(self, version=12, offset=0, isolation=1):
        return self.comparable(self.side.fetch(self.topic, version, {"IsolationLevel": isolation}, FetchOffset=offset))
