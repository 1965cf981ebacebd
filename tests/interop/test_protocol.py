"""The same requests, at every version, go to Apache Kafka and to Tercet, and get the same answers."""

import re

import pytest

from harness.batch import GZIP, TIMESTAMP, batch
from harness.common import ROOT, until
from sides import NO_SUCH_ID, new_topic


def test_no_version_is_advertised_that_kafka_lacks(sides):
    theirs, ours = ({it["ApiKey"]: it for it in side.ask("ApiVersions", 0)["ApiKeys"]} for side in sides)
    for key, served in ours.items():
        assert served["MinVersion"] == theirs[key]["MinVersion"]
        assert served["MaxVersion"] <= theirs[key]["MaxVersion"]


def test_produce(same):
    def script(side, name, version):
        topic = side.create(name, {"max.message.bytes": "1000"})
        good = batch([(b"k", b"v")])
        for records in [
            good,
            batch([(b"k", b"v"), (None, None)], attributes=GZIP),
            good[:-1] + b"?",
            good + good,
            batch([(b"k", bytes(2000))]),
            batch([(b"k", b"v")], timestamp=2**50),
            batch([(b"k", b"v")], attributes=0x20),
            b"",
        ]:
            yield side.produce(topic, records, version)
        yield side.produce(topic, good, version, acks=1)
        yield side.produce(topic, good, version, acks=2)
        yield side.produce(topic, good, version, partition=1)
        yield side.produce(topic, good, version, partition=7)
        yield side.produce({"Name": "absent", "TopicId": NO_SUCH_ID}, good, version)

    same(0, script, lowest=3)


def test_idempotent_produce(same):
    def script(side, name, version):
        topic = side.create(name)
        for epoch, sequence in [(0, 0), (0, 1), (0, 1), (0, 0), (0, 5), (1, 2), (1, 0), (0, 2), (1, 1)]:
            yield side.produce(topic, batch([(b"k", b"v")], producer=(4000, epoch, sequence)), version)
        yield side.produce(topic, batch([(b"k", b"v")], producer=(4001, 0, 9)), version)

    same(0, script, lowest=11)


def test_fetch(same):
    def script(side, name, version):
        topic = side.fill(name)
        for offset in [0, 3, 6, 7, -1]:
            yield side.fetch(topic, version, FetchOffset=offset)
        yield side.fetch(topic, version, PartitionMaxBytes=1)
        yield side.fetch(topic, version, {"IsolationLevel": 1})
        yield side.fetch(topic, version, {"SessionId": 9, "SessionEpoch": 3})
        yield side.fetch(topic, version, CurrentLeaderEpoch=1)
        yield side.fetch(topic, version, FetchOffset=9, LastFetchedEpoch=0)
        yield side.fetch(topic, version, Partition=1)
        yield side.fetch(topic, version, Partition=7)
        yield side.fetch({"Topic": "absent", "TopicId": NO_SUCH_ID}, version)

    same(1, script)


def test_list_offsets(same):
    def script(side, name, version):
        def ask(*partitions):
            return side.ask("ListOffsets", version, ReplicaId=-1, Topics=[{"Name": name, "Partitions": partitions}])

        side.fill(name)
        for timestamp in [-1, -2, -3, -4, -5, -9, 0, TIMESTAMP + 11, TIMESTAMP + 99]:
            yield ask({"Timestamp": timestamp})
        yield ask({"Timestamp": -1, "CurrentLeaderEpoch": 4}, {"PartitionIndex": 1}, {"PartitionIndex": 7})

    same(2, script)


def test_metadata(same):
    def script(side, name, version):
        topic = side.create(name)
        flags = {"AllowAutoTopicCreation": False, "IncludeTopicAuthorizedOperations": True}
        yield side.ask("Metadata", version, Topics=[{"Name": name}, {"Name": "a b"}], **flags)
        yield side.ask("Metadata", version, Topics=[{"Name": name + "-auto"}], IncludeClusterAuthorizedOperations=True)
        if version >= 12:
            yield side.ask("Metadata", version, Topics=[topic | {"Name": None}, {"Name": None, "TopicId": NO_SUCH_ID}])

    same(3, script)


def test_create_topics(same):
    def script(side, name, version):
        def assigned(*lists):
            replicas = [{"PartitionIndex": number, "BrokerIds": ids} for number, ids in lists]
            return new_topic(name + "-x", Assignments=replicas)

        for topics in [
            [new_topic(name + ".a", {"retention.ms": "5"}, NumPartitions=2)],
            [new_topic(name + ".a"), new_topic(name + "_a"), new_topic(name + "-b"), new_topic(name + "-b")],
            [new_topic(bad) for bad in ["", ".", "a b", "x" * 250, "__cluster_metadata"]],
            [new_topic(name + "-x", NumPartitions=0)],
            [new_topic(name + "-x", NumPartitions=10_001)],
            [new_topic(name + "-x", ReplicationFactor=0)],
            [new_topic(name + "-x", ReplicationFactor=4)],
            *([new_topic(name + "-x", bad)] for bad in [{"k": "v"}, {"retention.ms": "soon"}, {"retention.ms": None}]),
            [assigned((0, [1])) | {"NumPartitions": 1}],
            [assigned((0, [1])) | {"ReplicationFactor": 1}],
            *([assigned((0, ids))] for ids in [[], [1, 1], [7]]),
            [assigned((0, [1]), (1, [1, 2]))],
            [assigned((1, [1]))],
        ]:
            yield side.ask("CreateTopics", version, Topics=topics, timeoutMs=9000)
        for _ in range(2):
            yield side.ask("CreateTopics", version, Topics=[new_topic(name)], timeoutMs=9000, validateOnly=True)

    same(19, script)


def test_delete_topics(same):
    def script(side, name, version):
        def ask(*topics):
            names = [topic.get("Name") for topic in topics]
            return side.ask("DeleteTopics", version, TopicNames=names, Topics=topics, TimeoutMs=9000)

        topic = side.create(name)
        by_name, by_id = {"Name": name}, {"TopicId": topic["TopicId"]}
        yield ask(by_name, by_name, {"Name": "absent"})
        if version >= 6:
            yield ask(topic, {}, {"TopicId": NO_SUCH_ID}, by_id, by_id)
            yield ask(by_name, by_id)
        yield ask(by_id if version >= 6 else by_name)

    same(20, script)


def test_init_producer_id(same):
    def script(side, _, version):
        def ask(**fields):
            return side.ask("InitProducerId", version, **({"TransactionalId": None} | fields))

        granted = until(lambda: (it := ask())["ErrorCode"] == 0 and it, "a block of producer ids")
        yield granted | {"ProducerId": ask()["ProducerId"] > granted["ProducerId"]}
        yield ask(TransactionalId="")

    same(22, script)


def test_offset_for_leader_epoch(same):
    def script(side, name, version):
        side.fill(name)
        for asked in [{}, {"LeaderEpoch": 1}, {"LeaderEpoch": -1}, {"CurrentLeaderEpoch": 1}, {"Partition": 1}]:
            yield side.ask("OffsetForLeaderEpoch", version, Topics=[{"Topic": name, "Partitions": [asked]}])

    same(23, script)


def test_describe_configs(same):
    def script(side, name, version):
        side.create(name, {"retention.ms": "5000", "cleanup.policy": "compact,delete"})
        for kind, resource, keys in [
            (2, name, None),
            (2, name, ["retention.ms", "nothing"]),
            (2, "absent", None),
            (2, "a b", None),
            (4, "1", ["num.partitions", "log.retention.hours", "min.insync.replicas"]),
            (4, "", None),
            (4, "2", None),
            (4, "x", None),
        ]:
            resources = [{"ResourceType": kind, "ResourceName": resource, "ConfigurationKeys": keys}]
            yield side.ask("DescribeConfigs", version, Resources=resources, IncludeSynonyms=True)

    same(32, script)


def test_list_partition_reassignments(same):
    same(46, lambda side, _, version: [side.ask("ListPartitionReassignments", version, TimeoutMs=9000)])


def test_describe_cluster(same):
    def script(side, _, version):
        for kind in [1, 2, 9]:
            yield side.ask("DescribeCluster", version, EndpointType=kind, IncludeClusterAuthorizedOperations=True)

    same(60, script)


def test_describe_topic_partitions(same):
    def script(side, name, version):
        side.create(name)
        topics = [{"Name": name}, {"Name": "absent"}]
        yield side.ask("DescribeTopicPartitions", version, Topics=topics)
        yield side.ask("DescribeTopicPartitions", version, Topics=topics[:1], ResponsePartitionLimit=1)
        for cursor in [{"TopicName": name, "PartitionIndex": 1}, {"TopicName": "other"}]:
            yield side.ask("DescribeTopicPartitions", version, Topics=topics[:1], Cursor=cursor)

    same(75, script)


def test_the_manual_lists_what_is_served(sides):
    listed = re.findall(r"(?m)^\| (\d+) \| \w+ \| (\d+)-(\d+) \|", (ROOT / "docs/compatibility.md").read_text())
    served = sides[1].ask("ApiVersions", 0)["ApiKeys"]
    assert [tuple(map(int, row)) for row in listed] == [tuple(it.values()) for it in served]


def test_delete_records(same):
    def script(side, name, version):
        def ask(offset, topic=name, partition=0):
            topics = [{"Name": topic, "Partitions": [{"PartitionIndex": partition, "Offset": offset}]}]
            return side.ask("DeleteRecords", version, Topics=topics, TimeoutMs=9000)

        topic = side.fill(name)
        side.create(name + "-compact", {"cleanup.policy": "compact"})
        yield from (ask(offset) for offset in [3, 1, 7, -2])
        yield from (side.fetch(topic, 12, FetchOffset=offset) for offset in [2, 3])
        yield from [ask(-1), ask(0, partition=1), ask(0, partition=7), ask(0, name + "-compact")]

    same(21, script)


@pytest.mark.parametrize(("key", "api"), [(33, "AlterConfigs"), (44, "IncrementalAlterConfigs")])
def test_alter_configs(same, key, api):
    def script(side, name, version):
        def resource(*changes, kind=2, name=name):
            configs = [{"Name": key, "ConfigOperation": operation, "Value": value} for key, operation, value in changes]
            return {"ResourceType": kind, "ResourceName": name, "Configs": configs}

        def own_settings():
            described = side.ask("DescribeConfigs", 4, Resources=[resource() | {"ConfigurationKeys": None}])
            return {it["Name"]: it["Value"] for it in described["Results"][0]["Configs"] if it["ConfigSource"] == 1}

        side.create(name, {"segment.ms": "9000"})
        for resources in [
            [resource(("nothing", 0, "1"))],
            [resource(("retention.ms", 0, "-5"))],
            [resource(("retention.ms", 2, "5"))],
            [resource(("retention.ms", 0, "5"), ("retention.ms", 0, "6"))],
            [resource(("min.compaction.lag.ms", 0, "10"), ("max.compaction.lag.ms", 0, "5"))],
            # Kafka never answers this in the older request.
            [resource(), resource()] if key == 44 else [resource(("retention.ms", 0, "x"))],
            [resource(name="absent"), resource(name="")],
            [resource(kind=4, name="2"), resource(kind=4, name="x")],
            [resource(("log.retention.hours", 0, "5"), kind=4, name="1")],
            [resource(("log.retention.ms", 0, "soon"), kind=4, name="1")],
            [resource(("min.insync.replicas", 0, "1"), kind=4, name="1")],
            [resource(kind=4, name="") if key == 33 else resource(("min.insync.replicas", 1, None), kind=4, name="")],
        ]:
            yield side.ask(api, version, Resources=resources)
        yield side.ask(api, version, Resources=[resource(("flush.ms", 0, "5"))], ValidateOnly=True)
        changes = [("cleanup.policy", 2, "compact"), ("min.cleanable.dirty.ratio", 0, " 0.010")]
        yield side.ask(api, version, Resources=[resource(*changes)])
        yield until(lambda: "cleanup.policy" in (found := own_settings()) and found, "the change")

    same(key, script)


def test_describe_log_dirs(same):
    def script(side, name, version):
        side.fill(name)
        topics = [{"Topic": name, "Partitions": [0, 7]}, {"Topic": "absent", "Partitions": [0]}]
        yield side.ask("DescribeLogDirs", version, Topics=topics)

    same(35, script)


def test_create_partitions(same):
    def script(side, name, version):
        side.create(name)
        for topics in [
            [{"Name": name, "Count": 2}, {"Name": "absent", "Count": 2}],
            [{"Name": name, "Count": 1}],
            [{"Name": name, "Count": 3}] * 2,
            [{"Name": name, "Count": 4, "Assignments": [{"BrokerIds": [1, 2, 3]}]}],
            [{"Name": name, "Count": 3, "Assignments": [{"BrokerIds": [1, 2]}]}],
            [{"Name": name, "Count": 3}],
        ]:
            topics = [{"Assignments": None} | topic for topic in topics]
            yield side.ask("CreatePartitions", version, Topics=topics, TimeoutMs=9000)

    same(37, script)


def test_reassignments_and_elections(same):
    def script(side, name, version):
        def move(replicas, topic=name, partition=0, **more):
            topics = [{"Name": topic, "Partitions": [{"PartitionIndex": partition, "Replicas": replicas}]}]
            return side.ask("AlterPartitionReassignments", version, Topics=topics, **more)

        side.create(name)
        yield from [move(None), move([]), move([1, 1]), move([9]), move([1], "absent"), move([1], partition=7)]
        if version >= 1:
            yield move([1], AllowReplicationFactorChange=False)
        yield move([3, 2, 1])
        asked = [{"Topic": name, "Partitions": [0, 1, 7]}, {"Topic": "absent", "Partitions": [0]}]
        for election_version, kind in [(2, 1), (version, 0), (2, 0)]:
            yield side.ask("ElectLeaders", election_version, ElectionType=kind, TopicPartitions=asked)

    same(45, script)


def test_describe_producers(same):
    def script(side, name, version):
        side.produce(side.create(name), batch([(b"k", b"v")] * 2, producer=(4000, 3, 0)))
        topics = [{"Name": name, "PartitionIndexes": [0, 1, 7]}, {"Name": "absent", "PartitionIndexes": [0]}]
        yield side.ask("DescribeProducers", version, Topics=topics)

    same(61, script)


def test_the_probes_of_kafka_uis(same):
    anything = {"ResourceTypeFilter": 1, "PatternTypeFilter": 1, "Operation": 1, "PermissionType": 1}
    same(29, lambda side, _, version: [side.ask("DescribeAcls", version, **anything)])
    same(48, lambda side, _, version: [side.ask("DescribeClientQuotas", version)])


def test_alter_replica_log_dirs(same):
    def script(side, name, version):
        side.create(name)
        own = side.ask("DescribeLogDirs", 4, Topics=[])["Results"][0]["LogDir"]
        for path in [own, "/nowhere"]:
            dirs = [{"Path": path, "Topics": [{"Name": name, "Partitions": [0]}]}]
            yield side.ask("AlterReplicaLogDirs", version, Dirs=dirs)

    same(34, script)
