"""Share groups (KIP-932) get the same answers as from Apache Kafka."""

import base64

import pytest

from harness.batch import batch
from harness.common import until
from harness.wire import Connection
from sides import NO_SUCH_ID, errors
from test_consumer_protocol import configure, settings_of
from test_group_protocol import Group

HEARTBEAT, DESCRIBE, FETCH, ACKNOWLEDGE = 76, 77, 78, 79
GAP, ACCEPT, RELEASE, REJECT, RENEW = range(5)


class Queue(Group):
    """A share group that reads partition 0 of its topic from the start. Member "a" has joined and is assigned."""

    def __init__(self, side, name, version=2, batches=(), join=True, **settings):
        super().__init__(side, name)
        self.version, self.epochs = version, {}
        usual = {"share.assignment.interval.ms": "0", "share.auto.offset.reset": "earliest"}
        configure(side, name, usual | {key.replace("_", "."): value for key, value in settings.items()})
        for connection in side.to.values():
            until(lambda c=connection: settings_of(c, name, [*usual][:1])["Configs"][0]["Value"] == "0", "settings")
        for size in batches:
            side.produce(self.topic, batch([(None, b"job")] * size))
        if join:
            until(lambda: self.enter("a")["Assignment"]["TopicPartitions"], "an assignment", every=0.1)

    def beat(self, member, epoch, **fields):
        return self.ask("ShareGroupHeartbeat", 1, **({"MemberId": member, "MemberEpoch": epoch} | fields))

    def enter(self, member, **fields):
        return self.beat(member, 0, **({"SubscribedTopicNames": [self.name]} | fields))

    def describe(self):
        return self.ask("ShareGroupDescribe", 1, GroupIds=[self.name], IncludeAuthorizedOperations=True)

    def in_session(self, api, member, acks, fields, connection=None):
        epoch = fields.pop("ShareSessionEpoch", self.epochs.get(member, 0))
        batches = [{"FirstOffset": first, "LastOffset": last, "AcknowledgeTypes": types} for first, last, types in acks]
        partition = {"PartitionIndex": fields.pop("partition", 0), "AcknowledgementBatches": batches}
        topics = [{"TopicId": fields.pop("topic_id", self.topic["TopicId"]), "Partitions": [partition]}]
        usual = {"GroupId": self.name, "MemberId": member, "ShareSessionEpoch": epoch, "Topics": topics}
        answer = (connection or self.side.to[1]).ask(api, self.version, **(usual | fields))
        if not answer["ErrorCode"]:
            self.epochs[member] = epoch + 1
        return answer

    def fetch(self, member, *acks, wait=3000, connection=None, **fields):
        usual = {"MaxWaitMs": wait, "MinBytes": 1, "MaxRecords": 100, "BatchSize": 100}
        return self.in_session("ShareFetch", member, acks, usual | fields, connection)

    def acknowledge(self, member, *acks, **fields):
        return self.in_session("ShareAcknowledge", member, acks, fields)

    def offsets(self, version=1, topics=None):
        return self.ask("DescribeShareGroupOffsets", version, Groups=[{"GroupId": self.name, "Topics": topics}])


def acquired(answer):
    ranges = [it for topic in answer["Responses"] for data in topic["Partitions"] for it in data["AcquiredRecords"]]
    return [(it["FirstOffset"], it["LastOffset"], it["DeliveryCount"]) for it in ranges]


def test_heartbeats_that_are_refused(same):
    def script(side, name, version):
        group = Queue(side, name, join=False)
        yield from (group.beat("a", epoch) for epoch in [5, -1, -2])
        for wrong in [{"GroupId": ""}, {"MemberId": ""}, {"RackId": " "}, {"SubscribedTopicNames": []}]:
            yield group.enter("a", **wrong)
        yield group.describe()
        yield group.other.ask("ShareGroupHeartbeat", 1, GroupId=name, MemberId="a", MemberEpoch=1)
        yield group.enter("a", SubscribedTopicNames=["missing"])
        yield from (group.beat(*who) for who in [("b", 2), ("b", -1), ("a", 3), ("a", 1), ("a", 2)])

    same(HEARTBEAT, script)


def test_partitions_are_assigned_once_they_have_a_state_and_shared_when_few(same):
    def script(side, name, version):
        group = Queue(side, name, join=False)
        yield group.enter("a", RackId="here")
        yield until(lambda: (it := group.beat("a", 2))["Assignment"] and it, "an assignment", every=0.1)
        yield group.describe()
        yield [len(group.enter(member)["Assignment"]["TopicPartitions"][0]["Partitions"]) for member in "bcd"]
        yield from (group.beat(member, -1) for member in "abcd")
        yield group.describe()
        yield [it for it in group.coordinator.ask("ListGroups", 5)["Groups"] if it["GroupId"] == name]

    same(DESCRIBE, script)


def test_types_of_group_do_not_mix(same):
    def script(side, name, version):
        group = Queue(side, name)
        yield group.join(5)
        yield group.commit(9)
        yield group.ask("OffsetFetch", 7, Topics=None)
        yield group.ask("OffsetDelete", 0, Topics=[{"Name": name, "Partitions": [{"PartitionIndex": 0}]}])
        yield group.ask("Heartbeat", 4, MemberId="a")
        yield group.leave(5, "a")
        joining = {"MemberId": "x", "RebalanceTimeoutMs": 1, "SubscribedTopicNames": [], "TopicPartitions": []}
        yield group.ask("ConsumerGroupHeartbeat", 1, **joining)
        yield group.ask("ConsumerGroupDescribe", 1, GroupIds=[name])
        yield group.ask("DescribeGroups", 6, Groups=[name])
        other = Queue(side, f"{name}-classic", join=False)
        other.commit(9)
        yield other.enter("a")
        yield other.describe()

    same(HEARTBEAT, script)


@pytest.mark.slow
def test_sessions(same):
    def script(side, name, version):
        group = Queue(side, name, version, [2])
        yield group.fetch("a", ShareSessionEpoch=1)
        yield group.fetch("a", ShareSessionEpoch=-1)
        yield group.fetch("a", (0, 0, [ACCEPT]))
        yield from (group.fetch(member) for member in ["", "x" * 37])
        yield group.acknowledge("a", ShareSessionEpoch=0)
        yield group.fetch("a")
        yield group.fetch("a", ShareSessionEpoch=7)
        yield group.fetch("a", wait=50, Topics=[])
        yield group.fetch("a", wait=50, topic_id=NO_SUCH_ID)
        yield group.fetch("b", wait=50, partition=1)
        yield group.fetch("c", wait=50, partition=9)
        yield group.fetch("a", (0, 0, [ACCEPT]), ShareSessionEpoch=-1)
        yield group.fetch("a", ShareSessionEpoch=1)
        yield group.fetch("d")
        yield errors(group.fetch("e", GroupId=f"{name}-never-joined"))

    same(FETCH, script)


@pytest.mark.slow
def test_a_member_that_disconnects_releases_its_records(same):
    def script(side, name, version):
        group = Queue(side, name, version, [3])
        host, port = side.to[1].socket.getpeername()
        with Connection(f"{host}:{port}") as own:
            yield acquired(group.fetch("a", connection=own))
            yield acquired(group.fetch("b", wait=50))
        yield acquired(group.fetch("b"))

    same(FETCH, script, lowest=2)


@pytest.mark.slow
def test_how_many_records_are_acquired(same):
    def script(side, name, version):
        group = Queue(side, name, version, [4] * 6 + [60, 60, 5], share_partition_max_record_locks="100")
        yield group.fetch("a", MaxRecords=5)
        yield group.fetch("a", MaxRecords=10, BatchSize=5)
        yield group.fetch("b", MaxRecords=3, ShareAcquireMode=1)
        yield group.fetch("a", MaxRecords=1)
        yield group.fetch("a", MaxRecords=500)
        yield group.fetch("a", wait=50)
        yield group.acknowledge("a", (0, 7, [RELEASE]))
        yield group.fetch("b")

    same(FETCH, script)


@pytest.mark.slow
def test_acknowledgements(same):
    def script(side, name, version):
        group = Queue(side, name, version, [4, 4])
        yield acquired(group.fetch("a", MaxRecords=4))
        yield acquired(group.fetch("b", MaxRecords=4))
        for wrong in [
            [(1, 0, [ACCEPT])],
            [(2, 3, [ACCEPT]), (0, 1, [ACCEPT])],
            [(0, 2, [ACCEPT, ACCEPT])],
            [(0, 0, [])],
            [(0, 0, [9])],
            [(0, 0, [RENEW])],
            [(4, 7, [ACCEPT])],
            [(0, 3, [ACCEPT]), (4, 7, [ACCEPT])],
            [(8, 9, [ACCEPT])],
            [(6, 9, [ACCEPT])],
        ]:
            yield group.acknowledge("a", *wrong)
        yield group.acknowledge("a", (0, 0, [ACCEPT]), topic_id=NO_SUCH_ID)
        yield group.acknowledge("a", (0, 0, [ACCEPT]), partition=1)
        yield group.acknowledge("a", (0, 3, [RENEW]), IsRenewAck=True)
        yield group.acknowledge("a", (0, 3, [ACCEPT, RELEASE, REJECT, GAP]))
        yield group.offsets()
        yield group.acknowledge("a", (0, 0, [ACCEPT]))
        yield group.acknowledge("a", (1, 1, [ACCEPT]))
        # Kafka at times answers this one before it finds the record that was released.
        yield errors(answer := group.fetch("b", (4, 7, [ACCEPT])))
        yield acquired(answer) or until(lambda: acquired(group.fetch("b")), "the released record")
        yield group.offsets()
        yield group.fetch("b", (1, 1, [RENEW]), wait=0, IsRenewAck=True, MinBytes=0, MaxBytes=0, MaxRecords=0)
        yield group.fetch("b", (1, 1, [RENEW]), wait=50, IsRenewAck=True)

    same(ACKNOWLEDGE, script)


@pytest.mark.slow
def test_late_retries_shrink_and_then_the_records_are_archived(same):
    def script(side, name, version):
        group = Queue(side, name, version, [8, 2])
        while got := acquired(group.fetch("a", wait=500, MaxRecords=8)):
            yield got
            group.acknowledge("a", *[(first, last, [RELEASE]) for first, last, _ in got])
        yield group.offsets()

    same(FETCH, script, lowest=2)


def test_offsets_are_described_altered_and_deleted(same):
    def script(side, name, version):
        group = Queue(side, name, batches=[5, 5])
        # Kafka never answers if asked about a partition that an existing topic lacks.
        named = [{"TopicName": topic, "Partitions": [0, 1]} for topic in [name, "missing"]]
        starts = [{"PartitionIndex": number, "StartOffset": 7} for number in [0, 9]]

        def alter(**fields):
            topics = [{"TopicName": topic, "Partitions": starts} for topic in [name, "missing"]]
            return group.ask("AlterShareGroupOffsets", 0, Topics=topics, **fields)

        def delete():
            return group.ask("DeleteShareGroupOffsets", 0, Topics=[{"TopicName": it} for it in [name, "missing"]])

        yield from [group.offsets(version), group.offsets(version, named), alter(), delete()]
        yield group.ask("DeleteGroups", 2, GroupsNames=[name])
        group.beat("a", -1)
        yield from [alter(), group.offsets(version), alter(GroupId="")]
        yield acquired(group.fetch("a"))
        group.fetch("a", ShareSessionEpoch=-1)
        yield from [delete(), delete(), group.offsets(version)]
        yield group.ask("DeleteGroups", 2, GroupsNames=[name])
        yield from [group.describe(), group.offsets(version), delete()]
        yield from [alter(), group.describe(), group.offsets(version)]

    same(90, script)


@pytest.mark.slow
def test_a_reset_is_unseen_by_a_leader_with_an_open_session_until_it_stores_something(same):
    def script(side, name, version):
        group = Queue(side, name, batches=[2, 2, 2, 2])
        yield acquired(group.fetch("a", MaxRecords=2))
        yield group.acknowledge("a", (0, 1, [ACCEPT]))
        group.beat("a", -1)
        topics = [{"TopicName": name, "Partitions": [{"PartitionIndex": 0, "StartOffset": 6}]}]
        yield group.ask("AlterShareGroupOffsets", 0, Topics=topics)
        until(lambda: group.enter("b")["Assignment"]["TopicPartitions"], "an assignment", every=0.1)
        assert acquired(group.fetch("b", MaxRecords=2)) == [(2, 3, 1)]
        yield errors(group.acknowledge("b", (2, 3, [ACCEPT])))
        assert until(lambda: acquired(group.fetch("b", MaxRecords=2)), "records") == [(6, 7, 1)]
        yield group.offsets()

    same(91, script)


def test_the_share_coordinator(same):
    def script(side, name, version):
        topic_id = Queue(side, f"{name}-other").topic["TopicId"]
        key = f"{name}:{base64.urlsafe_b64encode(topic_id).decode().rstrip('=')}:0"
        for asked, keys in [(6, ["no key"]), (5, [key])]:
            yield side.ask("FindCoordinator", asked, KeyType=2, CoordinatorKeys=keys)["Coordinators"][0]["ErrorCode"]
        found = side.ask("FindCoordinator", 6, KeyType=2, CoordinatorKeys=[key])["Coordinators"][0]["NodeId"]

        def ask(verb, version=0, to=found, suffix="", **fields):
            topics = [{"TopicId": topic_id, "Partitions": [{"Partition": 0} | fields]}]
            answer = side.to[to].ask(f"{verb}ShareGroupState{suffix}", version, GroupId=name, Topics=topics)
            return answer if to == found else errors(answer)

        def write(start, *batches, **fields):
            names = ["FirstOffset", "LastOffset", "DeliveryState", "DeliveryCount"]
            batches = [dict(zip(names, it, strict=True)) for it in batches]
            usual = {"StateEpoch": 3, "LeaderEpoch": 2, "DeliveryCompleteCount": 4}
            return ask("Write", version, StartOffset=start, StateBatches=batches, **(usual | fields))

        until(lambda: not errors(ask("Read", suffix="Summary")), "the share coordinator")
        yield from [ask("Read"), write(0), ask("Read", version, suffix="Summary"), ask("Delete")]
        yield ask("Initialize", to=found % 3 + 1)
        yield from [ask("Initialize", StateEpoch=3, StartOffset=5), ask("Initialize", StateEpoch=2)]
        yield from [ask("Read", LeaderEpoch=2), ask("Read", LeaderEpoch=1)]
        yield from [write(5, (5, 20, 0, 1)), write(6, (4, 7, 2, 1), (10, 12, 0, 2), (15, 15, 4, 1))]
        yield from [write(6, LeaderEpoch=1), write(6, StateEpoch=2)]
        yield from [ask("Read", LeaderEpoch=2), ask("Read", version, suffix="Summary")]
        yield from [ask("Delete"), ask("Read")]

    same(85, script)
