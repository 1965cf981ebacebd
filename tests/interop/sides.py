"""Sends the same requests to Apache Kafka and to Tercet, and compares the answers."""

import re

from harness.batch import TIMESTAMP, batch
from harness.common import until
from harness.wire import Connection

# The records are stamped years ago, so a check of retention would delete them in the middle of a test.
SETTINGS = {"group.initial.rebalance.delay.ms": "0", "log.initial.task.delay.ms": "86400000"}
NO_SUCH_ID = bytes(range(1, 17))
# What two clusters cannot have in common.
PRIVATE = {"Port", "Host", "ClusterId", "ControllerId", "TopicId", "LogDir", "TotalBytes", "UsableBytes", "NodeId"}


class Side:
    """One of the two clusters."""

    def __init__(self, cluster, stack):
        self.to = {broker.id: stack.enter_context(Connection(broker.address)) for broker in cluster.brokers}
        self.ask = self.to[1].ask

    def create(self, name, configs=None):
        """A topic of two partitions, which brokers 1 and 2 lead. Returns the fields that name it."""
        replicas = [{"PartitionIndex": 0, "BrokerIds": [1, 2, 3]}, {"PartitionIndex": 1, "BrokerIds": [2, 3, 1]}]
        created = self.ask("CreateTopics", 7, Topics=[new_topic(name, configs, Assignments=replicas)], timeoutMs=9000)
        assert created["Topics"][0]["ErrorCode"] == 0
        latest = [{"Name": name, "Partitions": [{"PartitionIndex": 0, "Timestamp": -1}]}]
        for connection in self.to.values():
            until(lambda c=connection: not errors(c.ask("Metadata", 1, Topics=[{"Name": name}])), "metadata")
        until(lambda: not errors(self.ask("ListOffsets", 1, ReplicaId=-1, Topics=latest)), "a leader")
        return {"Name": name, "Topic": name, "TopicId": created["Topics"][0]["TopicId"]}

    def produce(self, topic, records, version=13, partition=0, acks=-1):
        data = [topic | {"PartitionData": [{"Index": partition, "Records": records}]}]
        return self.ask("Produce", version, TransactionalId=None, Acks=acks, TimeoutMs=9000, TopicData=data)

    def fetch(self, topic, version, request=None, **partition):
        topics = [topic | {"Partitions": [{"PartitionMaxBytes": 1 << 20} | partition]}]
        return self.ask("Fetch", version, Topics=topics, **({"ReplicaId": -1} | (request or {})))

    def fill(self, name):
        topic = self.create(name)
        for number in range(3):
            assert not errors(self.produce(topic, batch([(b"k", b"a"), (None, b"b")], TIMESTAMP + 10 * number)))
        return topic


def new_topic(name, configs=None, **fields):
    configs = [{"Name": key, "Value": value} for key, value in (configs or {}).items()]
    return {"Name": name, "NumPartitions": -1, "ReplicationFactor": -1, "Configs": configs} | fields


def errors(value):
    if isinstance(value, dict):
        return value.get("ErrorCode") or errors(list(value.values()))
    return isinstance(value, list) and any(map(errors, value))


def comparable(value):
    """Without what is private to a cluster, and with lists of structures in one order."""
    if isinstance(value, dict):
        if "SessionId" in value:
            value = value | {"SessionId": bool(value["SessionId"])}
        # Tercet's built-in default for this is 2, which Kafka had to be given.
        skipped = {"Synonyms"} if value.get("Name") == "min.insync.replicas" else PRIVATE
        return {key: comparable(item) for key, item in value.items() if key not in skipped}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return sorted(map(comparable, value), key=repr)
    if isinstance(value, str):
        value = re.sub(r"-[0-9a-f-]{36}$", "-UUID", value)
        return re.sub(r"within \[.*\]", "within a span about the present", value)
    return value


def differences(theirs, ours, path):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in sorted({*theirs, *ours}):
            yield from differences(theirs.get(key), ours.get(key), f"{path}.{key}")
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for number, pair in enumerate(zip(theirs, ours, strict=True)):
            yield from differences(*pair, f"{path}[{number}]")
    elif theirs != ours:
        yield f"{path}: Kafka {theirs!r}, Tercet {ours!r}"
