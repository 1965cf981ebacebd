"""Streams groups (KIP-1071) get the same answers as from Apache Kafka."""

import pytest

from harness.common import until
from test_consumer_protocol import configure, settings_of
from test_group_protocol import Group

pytestmark = pytest.mark.slow

HEARTBEAT, DESCRIBE = 88, 89


class Application(Group):
    """It reads the group's topic. With `stateful`, it repartitions that into a subtopology with a store."""

    def __init__(self, side, name, stateful=False, standbys=0):
        super().__init__(side, name)
        waits = dict.fromkeys(["streams.assignment.interval.ms", "streams.initial.rebalance.delay.ms"], "0")
        configure(side, name, waits | {"streams.num.standby.replicas": str(standbys)})
        until(lambda: settings_of(self.coordinator, name, [*waits])["Configs"][0]["Value"] == "0", "the settings")
        self.subtopologies = [{"SubtopologyId": "0", "SourceTopics": [name]}]
        if stateful:
            self.subtopologies[0]["RepartitionSinkTopics"] = [f"{name}-repartition"]
            store = {"Name": f"{name}-changelog", "TopicConfigs": [{"Key": "cleanup.policy", "Value": "compact"}]}
            inputs = [{"Name": f"{name}-repartition"}]
            self.subtopologies += [
                {"SubtopologyId": "1", "RepartitionSourceTopics": inputs, "StateChangelogTopics": [store]}
            ]

    def beat(self, member, epoch, owns=None, **fields):
        owned = {} if owns is None else {"ActiveTasks": owns, "StandbyTasks": [], "WarmupTasks": []}
        usual = {"MemberId": member, "MemberEpoch": epoch, "EndpointInformationEpoch": -1}
        answer = self.ask("StreamsGroupHeartbeat", 0, **(usual | owned | fields))
        # Members only compare it with the last.
        return answer | {"EndpointInformationEpoch": None}

    def enter(self, member, subtopologies=None, **fields):
        topology = {"Subtopologies": subtopologies or self.subtopologies}
        usual = {"RebalanceTimeoutMs": 30_000, "ProcessId": member, "Topology": topology, "ClientTags": []}
        return self.beat(member, 0, [], **(usual | fields))

    def describe(self):
        return self.ask("StreamsGroupDescribe", 0, GroupIds=[self.name], IncludeAuthorizedOperations=True)


def tasks(*partitions, subtopology="0"):
    return [{"SubtopologyId": subtopology, "Partitions": list(partitions)}]


def counted(answer):
    """Which of two equal members gets which task is not fixed."""
    lists = {key: answer[key] for key in ["ActiveTasks", "StandbyTasks"]}
    return answer | {key: ids and sum(len(it["Partitions"]) for it in ids) for key, ids in lists.items()}


def test_heartbeats_that_are_refused(same):
    def script(side, name, version):
        group = Application(side, name)
        yield from (group.beat("a", epoch) for epoch in [5, -1, -2, -3])
        for wrong in [
            {"GroupId": ""},
            {"MemberId": ""},
            {"InstanceId": "static"},
            {"RebalanceTimeoutMs": -1},
            {"ActiveTasks": tasks(0)},
            {"StandbyTasks": None},
            {"Topology": None},
            {"TaskOffsets": []},
        ]:
            yield group.enter("a", **wrong)
        for wrong in [
            {"SourceTopics": ["__consumer_offsets"]},
            {"SourceTopics": ["a b"]},
            {"SourceTopics": []},
            {"SourceTopicRegex": ["a.*"]},
            {"StateChangelogTopics": [{"Name": "store", "Partitions": 3}]},
            {"RepartitionSourceTopics": [{"Name": "never-written"}]},
        ]:
            yield group.enter("a", [group.subtopologies[0] | wrong])
        yield group.describe()
        yield group.enter("a")
        yield from (group.beat(*who) for who in [("b", 2), ("b", -1), ("a", 3), ("a", 1)])
        yield from (group.beat("a", 2, owns) for owns in [tasks(7), tasks(0, subtopology="9")])
        yield group.beat("a", 2, ActiveTasks=[])
        yield group.enter("b", [{"SubtopologyId": "other", "SourceTopics": [name]}])
        yield group.join(5)
        yield group.ask("ShareGroupHeartbeat", 1, MemberId="x", SubscribedTopicNames=[name])

    same(HEARTBEAT, script)


def test_topics_that_are_missing_or_do_not_match(same):
    def script(side, name, version):
        group = Application(side, name)
        yield group.enter("a", [{"SubtopologyId": "0", "SourceTopics": [name, "missing"]}])
        yield group.describe()
        joined = Application(side, f"{name}-joined")
        inputs = [{"Name": f"{name}-three", "Partitions": 3}]
        join = {
            "RepartitionSourceTopics": inputs,
            "CopartitionGroups": [{"SourceTopics": [0], "RepartitionSourceTopics": [0]}],
        }
        yield joined.enter("a", [joined.subtopologies[0] | join])

    same(HEARTBEAT, script)


def test_internal_topics_are_created_and_then_the_tasks_are_assigned(same):
    def script(side, name, version):
        group = Application(side, name, stateful=True, standbys=1)
        tags = [{"Key": "k", "Value": "v"}]
        first = group.enter("a", UserEndpoint={"Host": "here", "Port": 80}, RackId="r", ClientTags=tags)
        # Kafka names the missing topics in the order of their hashes.
        yield first | {"Status": [sorted(it["StatusDetail"].replace(",", "").split()) for it in first["Status"]]}
        ready = until(lambda: (it := group.enter("a"))["ActiveTasks"] and it, "tasks", every=0.2)
        yield ready | {"MemberEpoch": None}
        described = group.describe()["Groups"][0]
        yield from [described["Topology"], described["GroupState"], described["Members"][0] | {"MemberEpoch": None}]
        resources = [{"ResourceType": 2, "ResourceName": f"{name}-changelog", "ConfigurationKeys": ["cleanup.policy"]}]
        yield group.coordinator.ask("DescribeConfigs", 4, Resources=resources)
        yield counted(group.enter("b")) | {"MemberEpoch": None, "PartitionsByUserEndpoint": None}

    same(DESCRIBE, script)


def test_a_task_is_given_up_before_it_is_given_out(same):
    def script(side, name, version):
        group = Application(side, name)
        yield group.enter("a")
        yield group.describe()
        yield group.commit(9, MemberId="a", GenerationIdOrMemberEpoch=2)
        yield group.enter("b")
        yield counted(smaller := group.beat("a", 2, tasks(0, 1)))
        yield group.beat("b", 3)
        yield group.beat("a", 2, smaller["ActiveTasks"])
        yield counted(got := group.beat("b", 3))
        yield group.describe()["Groups"][0]["GroupState"]
        for member, answer in [("a", smaller), ("b", got)]:
            partition = answer["ActiveTasks"][0]["Partitions"][0]
            for epoch in [2, 3, 4]:
                committed = group.commit(9, partition, MemberId=member, GenerationIdOrMemberEpoch=epoch)
                yield committed["Topics"][0]["Partitions"][0]["ErrorCode"]
        yield group.beat("b", -1, ShutdownApplication=True)
        yield group.beat("a", 3)
        yield group.ask("DeleteGroups", 2, GroupsNames=[name])
        yield group.beat("a", -1)
        yield group.describe()
        yield [it for it in group.coordinator.ask("ListGroups", 5)["Groups"] if it["GroupId"] == name]
        yield group.ask("DeleteGroups", 2, GroupsNames=[name])
        yield group.describe()

    same(HEARTBEAT, script)
