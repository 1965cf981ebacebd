"""Fetch sessions, settings, features, and requests that few clients send, compared with Apache Kafka."""

import struct
import time

from crc32c import crc32c

from harness.batch import GZIP, batch
from harness.common import until
from sides import NO_SUCH_ID, errors
from test_group_protocol import Group

TOPIC, BROKER, LOGGER, CLIENT_METRICS, GROUP = 2, 4, 8, 16, 32


def describe(side, kind, name, keys=None):
    resources = [{"ResourceType": kind, "ResourceName": name, "ConfigurationKeys": keys}]
    return side.ask("DescribeConfigs", 4, Resources=resources, IncludeSynonyms=True)["Results"][0]


def alter(side, kind, name, settings, operation=0, **fields):
    configs = [{"Name": key, "Value": value, "ConfigOperation": operation} for key, value in settings.items()]
    resources = [{"ResourceType": kind, "ResourceName": name, "Configs": configs}]
    return side.ask("IncrementalAlterConfigs", 1, Resources=resources, **fields)


def test_every_request_and_version_is_served(sides):
    theirs, ours = ({it.pop("ApiKey"): it for it in side.ask("ApiVersions", 0)["ApiKeys"]} for side in sides)
    assert ours == theirs


def test_unregister_an_unknown_broker(same):
    same(64, lambda side, name, version: (side.ask("UnregisterBroker", version, BrokerId=id) for id in [77, -1]))


def test_fetch_sessions(same):
    def script(side, name, version):
        topic = side.fill(name)

        def fetch(session, epoch, *offsets, version=version, **fields):
            partitions = [{"FetchOffset": offset, "PartitionMaxBytes": 1 << 20} for offset in offsets]
            topics = [topic | {"Partitions": partitions}] if offsets else []
            return side.ask(
                "Fetch", version, ReplicaId=-1, SessionId=session, SessionEpoch=epoch, Topics=topics, **fields
            )

        yield from [fetch(0, 0), fetch(12345, 1), (opened := fetch(0, 0, 4))]
        id = opened["SessionId"]
        yield from [fetch(id, 1), fetch(id, 2, 6), fetch(id, 3), fetch(id, 3)]
        yield fetch(id, 4, version=12 if version > 12 else 13)
        side.produce(topic, batch([(None, b"new")]))
        yield from [fetch(id, 4), fetch(id, 5, 99), fetch(id, 6), fetch(id, 7, 7), fetch(id, 8)]
        yield fetch(id, 9, ForgottenTopicsData=[topic | {"Partitions": [0]}])
        yield fetch(id, 10)
        id = fetch(0, 0, 7)["SessionId"]
        yield from [fetch(id, -1, 7), fetch(id, 1)]

    same(1, script, lowest=7)


def test_a_fetch_waits_if_its_partition_limit_is_below_its_min_bytes(same):
    def script(side, name, version):
        topic = side.create(name)
        for _ in range(6):
            side.produce(topic, batch([(None, bytes(430))]))
        for min_bytes, limit, wait_ms in [(2000, 1000, 300), (900, 990, 20_000), (2000, 1 << 20, 20_000)]:
            began = time.monotonic()
            side.fetch(topic, version, {"MinBytes": min_bytes, "MaxWaitMs": wait_ms}, PartitionMaxBytes=limit)
            yield time.monotonic() - began >= wait_ms / 1000 - 0.01

    same(1, script, lowest=18)


def test_bytes_after_a_gzip_member(same):
    def script(side, name, version):
        topic, plain = side.create(name), batch([(None, b"value")], attributes=GZIP)
        for tail in [bytes(1), bytes(100), b"\x1f\x8b", b"not gzip at all, and longer than a header"]:
            covered = plain[21:] + tail
            yield side.produce(topic, struct.pack(">qiibI", 0, len(covered) + 9, -1, 2, crc32c(covered)) + covered)

    same(0, script, lowest=13)


def test_text_that_is_not_utf_8_and_tags_that_are_not_known(same):
    def script(side, name, version):
        group = Group(side, name)
        yield group.commit(version, metadata=b"a\xff\xfeb", tags=b"\x02\x80\x01\x01x\xff\xff\x03\x00")
        yield group.ask("OffsetFetch", 7, Topics=None)
        yield side.ask("FindCoordinator", 4, CoordinatorKeys=[b"\xc3(", b"\xe2\x82"])
        yield group.join(5, MemberId=b"\xff")

    same(8, script, lowest=7)


def test_large_requests(same):
    def script(side, name, version):
        group = Group(side, name)
        asked = [{"Name": name, "PartitionIndexes": list(range(70_000))}]
        yield len(group.ask("OffsetFetch", 7, Topics=asked)["Topics"][0]["Partitions"])
        names = [{"Name": f"{number:0200}"} for number in range(6000)]
        yield len(side.ask("Metadata", 12, Topics=names, AllowAutoTopicCreation=False)["Topics"])
        offsets = [{"PartitionIndex": number, "CommittedMetadata": "m" * 4000} for number in range(500)]
        yield group.ask("OffsetCommit", 9, Topics=[{"Name": name, "Partitions": offsets}])

    same(8, script, lowest=10)


def test_offsets_by_topic_id(same):
    def script(side, name, version):
        group = Group(side, name)
        unknown = {"TopicId": NO_SUCH_ID, "Partitions": [{"PartitionIndex": 0}], "PartitionIndexes": [0]}
        yield from [group.commit(version), group.ask("OffsetCommit", version, Topics=[unknown])]
        for topics in [None, [unknown, group.topic | {"PartitionIndexes": [0, 1]}]]:
            yield group.ask("OffsetFetch", version, Groups=[{"GroupId": name, "Topics": topics}])

    same(8, script, lowest=10)


def test_every_broker_setting_is_described(sides):
    theirs, ours = ({it["Name"]: it for it in describe(side, BROKER, "1")["Configs"]} for side in sides)
    assert ours.keys() == theirs.keys()
    placing = ["listeners", "advertised.listeners", "log.dirs", "controller.quorum.voters", "process.roles"]
    placing += ["listener.security.protocol.map", "broker.id"]
    production = ["default.replication.factor", "min.insync.replicas"]
    for name, setting in theirs.items():
        fields = ["ConfigType", "ReadOnly", "IsSensitive"] + ["Value", "ConfigSource"] * (
            name not in placing + production
        )
        assert {key: ours[name][key] for key in fields} == {key: setting[key] for key in fields}, name
    assert ours["listeners"]["Value"].startswith("PLAINTEXT://") and ours["log.dirs"]["Value"].endswith("broker-1")


def test_broker_settings_are_checked(same):
    def script(side, name, version):
        for broker, settings in [
            ("1", {"num.io.threads": "9"}),
            ("", {"log.cleaner.threads": "2"}),
            ("1", {"num.io.threads": "many"}),
            ("1", {"socket.send.buffer.bytes": "1"}),
            ("1", {"ssl.keystore.type": "PEM"}),
            ("", {"listener.name.plaintext.ssl.keystore.type": "PEM"}),
            ("", {"sasl.kerberos.service.name": "kafka"}),
        ]:
            yield alter(side, BROKER, broker, settings, ValidateOnly=True)

    same(44, script, lowest=1)


def test_group_settings(same):
    def script(side, name, version):
        yield describe(side, GROUP, name)
        for key, value in [
            ("share.auto.offset.reset", "none"),
            ("share.auto.offset.reset", "by_duration:PT1H"),
            ("share.isolation.level", "all"),
            ("share.delivery.count.limit", "1"),
            ("share.delivery.count.limit", "11"),
            ("share.record.lock.duration.ms", "2000"),
            ("share.partition.max.record.locks", "5000"),
            ("streams.num.standby.replicas", "3"),
            ("streams.session.timeout.ms", "1000"),
        ]:
            yield alter(side, GROUP, name, {key: value}, ValidateOnly=True)

    same(32, script, lowest=4)


def test_loggers(same):
    def script(side, name, version):
        logger = "kafka.request.logger"
        yield from (describe(side, LOGGER, broker) for broker in ["", "2", "x"])
        for settings, operation in [
            ({"nobody": "INFO"}, 0),
            ({"root": "LOUD"}, 0),
            ({"root": ""}, 1),
            ({"root": ""}, 2),
        ]:
            yield alter(side, LOGGER, "1", settings, operation)
        yield alter(side, LOGGER, "2", {"root": "INFO"})
        yield alter(side, LOGGER, "1", {logger: "ERROR"})
        yield describe(side, LOGGER, "1", [logger])

    same(32, script, lowest=4)


def test_subscriptions_to_the_metrics_of_clients(same):
    def script(side, name, version):
        for wrong in [{"colour": "red"}, {"interval.ms": "5"}, {"match": "client_id"}, {"match": "colour=red"}]:
            yield alter(side, CLIENT_METRICS, name, wrong)
        yield from [alter(side, CLIENT_METRICS, "", {"metrics": "*"}), describe(side, CLIENT_METRICS, "")]
        yield alter(side, CLIENT_METRICS, name, {"interval.ms": "1000", "match": "client_id=a.*"})
        alter(side, GROUP, name, {"share.isolation.level": "read_committed"})
        side.create(name)
        yield describe(side, CLIENT_METRICS, name)
        for kinds in [[], [TOPIC], [LOGGER, BROKER], [GROUP, 99]]:
            listed = side.ask("ListConfigResources", version, ResourceTypes=kinds)
            yield listed["ErrorCode"]
            yield [it for it in listed["ConfigResources"] if it["ResourceName"] in [name, "1"]]

    same(74, script)


def test_features(same):
    def script(side, name, version):
        def update(feature, level, kind):
            asked = {"Feature": feature, "MaxVersionLevel": level, "UpgradeType": kind, "AllowDowngrade": kind > 1}
            return side.ask("UpdateFeatures", version, FeatureUpdates=[asked])

        def levels():
            answer = side.ask("ApiVersions", 4, ClientSoftwareName="test", ClientSoftwareVersion="1")
            return {it["Name"]: it["MaxVersionLevel"] for it in answer["FinalizedFeatures"]}

        yield from [
            levels(),
            update("share.version", 1, 1),
            update("share.version", 0, 1),
            update("group.version", -1, 2),
        ]
        yield from (update(*wrong)["ErrorCode"] for wrong in [("share.version", 2, 1), ("no.such", 1, 1)])
        yield update("streams.version", 0, 2)
        if version == 0:
            # Kafka ignores its AllowDowngrade.
            return
        until(lambda: "streams.version" not in levels(), "the feature to go")
        yield errors(side.ask("StreamsGroupDescribe", 0, GroupIds=[name]))
        yield update("streams.version", 1, 1)
        until(lambda: "streams.version" in levels(), "the feature to come back")

    same(57, script)


def test_the_voters_are_fixed(same):
    def script(side, name, version):
        voter = {"ClusterId": None, "VoterId": 9, "VoterDirectoryId": NO_SUCH_ID}
        listeners = [{"Name": "CONTROLLER", "Host": "localhost", "Port": 1}]
        yield side.ask("AddRaftVoter", version, TimeoutMs=5000, Listeners=listeners, **voter)
        yield side.ask("RemoveRaftVoter", 0, **voter)
        yield side.ask("RemoveRaftVoter", 0, **(voter | {"ClusterId": "other"}))["ErrorCode"]

    same(80, script)
