"""Groups of the consumer protocol (KIP-848) get the same answers as from Apache Kafka."""

import re
import struct

import pytest

from both import Both, sorted_lines
from harness.common import until
from test_group_protocol import Group

HEARTBEAT, DESCRIBE = 68, 69
GROUP_RESOURCE = 32


def configure(side, name, settings):
    configs = [{"Name": key, "Value": value} for key, value in settings.items()]
    resources = [{"ResourceType": GROUP_RESOURCE, "ResourceName": name, "Configs": configs}]
    return side.ask("IncrementalAlterConfigs", 1, Resources=resources)


def settings_of(connection, name, keys):
    resources = [{"ResourceType": GROUP_RESOURCE, "ResourceName": name, "ConfigurationKeys": keys}]
    return connection.ask("DescribeConfigs", 4, Resources=resources, IncludeSynonyms=True)["Results"][0]


class Consumers(Group):
    """Its members read a topic of two partitions. Each change gets a new target at once, from the range assignor."""

    def __init__(self, side, name, version=1):
        super().__init__(side, name)
        self.version, interval = version, "consumer.assignment.interval.ms"
        self.topic_id = side.ask("Metadata", 12, Topics=[{"Name": name}])["Topics"][0]["TopicId"]
        configure(side, name, {interval: "0"})
        until(lambda: settings_of(self.coordinator, name, [interval])["Configs"][0]["Value"] == "0", "the setting")

    def beat(self, member, epoch, owns=None, **fields):
        owned = None if owns is None else [{"TopicId": self.topic_id, "Partitions": owns}] * bool(owns)
        usual = {"MemberId": member, "MemberEpoch": epoch, "TopicPartitions": owned}
        return self.ask("ConsumerGroupHeartbeat", self.version, **(usual | fields))

    def enter(self, member, **fields):
        usual = {"RebalanceTimeoutMs": 30_000, "SubscribedTopicNames": [self.name], "ServerAssignor": "range"}
        return self.beat(member, 0, [], **(usual | fields))

    def describe(self, version=1):
        return self.ask("ConsumerGroupDescribe", version, GroupIds=[self.name], IncludeAuthorizedOperations=True)

    def listed(self):
        return [it for it in self.coordinator.ask("ListGroups", 5)["Groups"] if it["GroupId"] == self.name]

    def commit_as(self, member, epoch, partition=0, version=9):
        return self.commit(version, partition, MemberId=member, GenerationIdOrMemberEpoch=epoch)

    def fetch_as(self, member, epoch):
        asked = {"GroupId": self.name, "MemberId": member, "MemberEpoch": epoch, "Topics": None}
        return self.coordinator.ask("OffsetFetch", 9, Groups=[asked])

    def classic_stable(self, user_data=b""):
        name = self.name.encode()
        assignment = struct.pack(f">hih{len(name)}siiii", 0, 1, len(name), name, 2, 0, 1, len(user_data)) + user_data
        self.joined().sync(3, Assignments=[{"MemberId": self.me["MemberId"], "Assignment": assignment}])


def test_heartbeats_that_are_refused(same):
    def script(side, name, version):
        group = Consumers(side, name, version)
        yield from (group.beat("a", epoch) for epoch in [5, -1, -2, -3])
        yield group.beat("", 1)
        for wrong in [
            {"GroupId": ""},
            {"InstanceId": ""},
            {"RackId": " "},
            {"RebalanceTimeoutMs": -1},
            {"SubscribedTopicNames": None},
            {"TopicPartitions": None},
            {"ServerAssignor": "mine"},
        ]:
            yield group.enter("a", **wrong)
        yield group.describe()
        yield group.other.ask("ConsumerGroupHeartbeat", version, GroupId=name, MemberId="a", MemberEpoch=1)
        yield group.enter("a")
        yield from (group.beat(*who) for who in [("b", 2), ("b", -1), ("a", 3), ("a", 1)])
        yield group.beat("a", 2, InstanceId="host")

    same(HEARTBEAT, script)


def test_a_partition_is_given_up_before_it_is_given_out(same):
    def script(side, name, version):
        group = Consumers(side, name)
        steps = [
            lambda: group.enter("a", RackId="here"),
            lambda: group.beat("a", 2, [0, 1]),
            lambda: group.enter("b"),
            lambda: group.beat("a", 2),
            lambda: group.beat("a", 2),
            lambda: group.beat("b", 3),
            lambda: group.beat("a", 2, [0, 1]),
            lambda: group.beat("a", 2, [0]),
            lambda: group.beat("a", 2),
            lambda: group.beat("a", 2, [0]),
            lambda: group.beat("b", 3),
            lambda: group.enter("b"),
            lambda: group.beat("a", 3, SubscribedTopicNames=["missing"]),
            lambda: group.beat("a", 3, []),
            lambda: group.beat("b", 3),
            lambda: group.beat("a", -1),
            lambda: group.beat("b", -1),
            lambda: group.enter("c"),
        ]
        for step in steps:
            yield step()
            yield group.describe(version)

    same(DESCRIBE, script)


def test_a_static_member_is_succeeded_only_once_it_has_left(same):
    def script(side, name, version):
        group = Consumers(side, name, version)
        yield group.enter("a", InstanceId="host")
        yield group.enter("b", InstanceId="host")
        yield group.beat("b", 2, InstanceId="host")
        yield group.beat("a", -2, InstanceId="host")
        yield group.describe()
        yield group.enter("b", InstanceId="host")
        yield group.beat("a", 2, InstanceId="host")
        yield group.describe()
        yield group.ask("LeaveGroup", 5, Members=[{"GroupInstanceId": "host"}, {"MemberId": "nobody"}])
        yield group.describe()

    same(HEARTBEAT, script)


def test_a_regex_matches_whole_names(same):
    def script(side, name, version):
        group = Consumers(side, name, version)
        side.create(f"{name}-too")
        for wrong in ["a(", "(?=a)", r"(a)\1", "a)(b"]:
            yield group.enter("a", SubscribedTopicRegex=wrong)["ErrorCode"]
        yield group.enter("a", SubscribedTopicNames=[], SubscribedTopicRegex=name.replace("-", "."))
        until(lambda: group.describe()["Groups"][0]["GroupEpoch"] == 3, "the regex to be resolved")
        yield group.beat("a", 2)
        yield group.describe()
        yield group.beat("a", 3, SubscribedTopicRegex="")
        yield group.describe()

    same(HEARTBEAT, script, lowest=1)


def test_who_may_commit_and_delete(same):
    def script(side, name, version):
        group = Consumers(side, name, version)
        delete_offset = {"Topics": [{"Name": name, "Partitions": [{"PartitionIndex": 0}]}]}
        group.enter("a")
        group.enter("b")
        group.beat("a", 2)
        group.beat("a", 2, [0])
        for who in [
            ("a", 3, 1),
            ("a", 2, 0),
            ("a", 2, 1),
            ("a", 1, 0),
            ("a", 4, 0),
            ("a", 3, 0, 8),
            ("", -1),
            ("c", 3),
        ]:
            yield group.commit_as(*who)
        yield from (group.fetch_as(*who) for who in [("a", 3), ("a", 2), ("c", 3), (None, -1)])
        yield from (group.ask("DescribeGroups", it, Groups=[name]) for it in [5, 6])
        yield group.ask("Heartbeat", 4, MemberId="a", GenerationId=3)
        yield group.ask("OffsetDelete", 0, **delete_offset)
        yield group.ask("DeleteGroups", 2, GroupsNames=[name])
        group.beat("a", -1)
        group.beat("b", -1)
        yield group.commit_as("", -1)
        yield group.listed()
        yield group.ask("DeleteGroups", 2, GroupsNames=[name])
        yield from [group.listed(), group.describe(), group.fetch_as(None, -1)]

    same(HEARTBEAT, script, lowest=1)


def test_an_empty_group_takes_the_type_of_its_next_member(same):
    def script(side, name, version):
        group = Consumers(side, name, version)
        group.commit_as("", -1)
        yield from [group.describe(), group.beat("a", 1)]
        yield group.enter("a")
        yield group.beat("a", -1)
        yield group.join(3)
        yield from [group.listed(), group.fetch_as(None, -1)]

    same(HEARTBEAT, script, lowest=1)


def test_a_live_group_is_upgraded_and_downgraded(same):
    def script(side, name, version):
        group = Consumers(side, name, version)
        group.classic_stable()
        me = group.me["MemberId"]
        yield group.enter("zzz")
        yield group.describe()
        yield group.ask("Heartbeat", 4, **group.me)
        yield group.sync(5)
        yield group.join(5, MemberId=me, ProtocolType="connect")
        yield group.join(5, MemberId=me)
        yield group.commit_as(me, 1, 1)
        group.me["GenerationId"] = 2
        yield group.sync(5, ProtocolName="other")
        yield group.sync(5)
        yield group.ask("Heartbeat", 4, **group.me)
        yield group.beat("zzz", 2)
        yield group.describe()
        yield group.beat("zzz", -1)
        yield group.listed()
        yield group.ask("Heartbeat", 4, **group.me)
        yield group.join(5, MemberId=me)

    same(HEARTBEAT, script, lowest=1)


def test_an_assignors_own_data_prevents_an_upgrade(same):
    def script(side, name, version):
        group = Consumers(side, name, version)
        group.classic_stable(user_data=b"mine")
        yield group.enter("a")
        yield group.ask("Heartbeat", 4, **group.me)

    same(HEARTBEAT, script, lowest=1)


def test_a_group_has_settings_of_its_own(same):
    def script(side, name, version):
        group, keys = Consumers(side, name, version), ["consumer.session.timeout.ms", "consumer.heartbeat.interval.ms"]
        for wrong in [{"nope": "1"}, {keys[0]: "1"}, {keys[0]: "60001"}, {keys[1]: "soon"}, {keys[1]: "0"}]:
            yield configure(side, name, wrong)
        yield configure(side, "", {keys[1]: "7000"})
        yield settings_of(group.coordinator, "", keys)
        yield configure(side, name, {keys[1]: "7000"})
        until(lambda: settings_of(group.coordinator, name, keys[1:])["Configs"][0]["Value"] == "7000", "the setting")
        yield settings_of(group.coordinator, name, keys)
        yield group.enter("a")

    same(HEARTBEAT, script, lowest=1)


def test_a_member_id_that_no_record_has_room_for_is_refused(sides):
    group, too_long = Consumers(sides[1], "long-ids"), "x" * 40_000
    group.enter("a")
    assert [group.join(6, MemberId=too_long)["ErrorCode"], group.enter(too_long)["ErrorCode"]] == [42, 42]


def test_kafkas_decoder_reads_the_same_records(sides, clusters, java):
    def records(side, cluster):
        group = Consumers(side, "stored")
        group.classic_stable()
        group.enter("zzz", InstanceId="host", RackId="here")
        group.join(5, MemberId=group.me["MemberId"])
        group.beat("zzz", 2, SubscribedTopicRegex="stored")
        until(lambda: '"regularExpression":"stored"' in dump(cluster), "the regex")
        lines = [line.partition(" key: ")[2] for line in dump(cluster).splitlines() if '"groupId":"stored"' in line]
        private = r'test-[0-9a-f-]{36}|"(topicId|metadataHash|assignmentTimestamp|timestamp)":[^,}]*|"version":\d+'
        last = {it.partition(" payload: ")[0]: it for it in (re.sub(private, "", line) for line in lines)}
        return sorted(last.values())

    def dump(cluster):
        # The group's name hashes to this partition.
        log = cluster.brokers[0].log_dir / "__consumer_offsets-9" / f"{0:020}.log"
        return java.run("dump-log", "--offsets-decoder", "--files", log).stdout.decode()

    theirs, ours = map(records, sides, clusters)
    assert len(theirs) == 9 and theirs == ours


@pytest.mark.slow
def test_the_tools_show_a_consumer_group_as_kafkas_do(sides, clusters, java, tmp_path):
    for side, cluster in zip(sides, clusters, strict=True):
        both = Both(java, tmp_path, cluster)
        group = Consumers(side, both.topic)
        group.classic_stable()
        group.enter("zzz")
        both.agree(
            """
            consumer-groups --describe --group {t}
            consumer-groups --describe --group {t} --members --verbose
            consumer-groups --describe --group {t} --state --verbose
            """,
            normalize=sorted_lines,
        )
        both.agree("configs --alter --group {t} --add-config consumer.session.timeout.ms=50000")
        # Kafka's tool needs ListConfigResources for this, which Tercet does not serve.
        if side is sides[0]:
            both.agree("configs --describe --group {t}\nconfigs --describe --group nothing")
