"""The requests of consumer groups, at every version, get the same answers as from Apache Kafka."""

import struct

from harness.common import until


class Group:
    """A group of one member, which subscribes to the topic of the group's name."""

    def __init__(self, side, name):
        self.name, self.side = name, side
        self.topic = side.create(name)
        found = until(
            lambda: (it := side.ask("FindCoordinator", 3, Key=name))["ErrorCode"] == 0 and it, "a coordinator"
        )
        self.coordinator = side.to[found["NodeId"]]
        self.other = side.to[found["NodeId"] % 3 + 1]
        until(lambda: self.ask("OffsetFetch", 7, Topics=None)["ErrorCode"] == 0, "the groups to load")
        self.me = {}

    def ask(self, api, version, **fields):
        return self.coordinator.ask(api, version, **({"GroupId": self.name} | fields))

    def join(self, version, **fields):
        subscription = struct.pack(f">hih{len(self.name)}si", 0, 1, len(self.name), self.name.encode(), -1)
        usual = {"SessionTimeoutMs": 30_000, "RebalanceTimeoutMs": 30_000, "ProtocolType": "consumer"}
        protocols = {"Protocols": [{"Name": "range", "Metadata": subscription}]}
        return self.ask("JoinGroup", version, **(usual | protocols | fields))

    def joined(self):
        answer = self.join(3)
        self.me = {"MemberId": answer["MemberId"], "GenerationId": 1, "GenerationIdOrMemberEpoch": 1}
        return self

    def sync(self, version, **fields):
        assignments = [{"MemberId": self.me["MemberId"], "Assignment": b"mine"}]
        usual = {"ProtocolType": "consumer", "ProtocolName": "range", "Assignments": assignments}
        return self.ask("SyncGroup", version, **(self.me | usual | fields))

    def stable(self):
        assert self.joined().sync(3)["ErrorCode"] == 0
        return self

    def commit(self, version, partition=0, metadata="note", **fields):
        offset = {"PartitionIndex": partition, "CommittedOffset": 5, "CommittedLeaderEpoch": 0}
        topics = [self.topic | {"Partitions": [offset | {"CommittedMetadata": metadata}]}]
        return self.ask("OffsetCommit", version, Topics=topics, **fields)

    def leave(self, version, member):
        return self.ask("LeaveGroup", version, MemberId=member, Members=[{"MemberId": member}])


def test_find_coordinator(same):
    def script(side, name, version):
        Group(side, name)
        yield side.ask("FindCoordinator", version, Key=name, CoordinatorKeys=[name, ""])

    same(10, script)


def test_join_group(same):
    def script(side, name, version):
        group = Group(side, name)
        for wrong in [{"GroupId": ""}, {"SessionTimeoutMs": 10}, {"MemberId": "nobody"}, {"Protocols": []}]:
            yield group.join(version, **wrong)
        yield (first := group.join(version))
        yield group.join(version, MemberId=first["MemberId"])
        yield group.join(version, ProtocolType="connect")
        yield group.join(version, MemberId="nobody")

    same(11, script)


def test_a_static_member_comes_back(same):
    def script(side, name, version):
        group = Group(side, name)
        yield (first := group.join(version, GroupInstanceId="host"))
        group.me = {"MemberId": first["MemberId"], "GenerationId": 1, "GroupInstanceId": "host"}
        yield group.sync(3)
        yield group.join(version, GroupInstanceId="host")
        yield group.ask("Heartbeat", 4, **group.me)
        yield group.ask("LeaveGroup", 5, Members=[{"GroupInstanceId": "host"}, {"GroupInstanceId": "other"}])

    same(11, script, lowest=8)


def test_sync_group(same):
    def script(side, name, version):
        group = Group(side, name).joined()
        for fields in [{"MemberId": "nobody"}, {"GenerationId": 7}, {"GroupId": ""}, {"ProtocolName": "other"}, {}, {}]:
            yield group.sync(version, **fields)

    same(14, script)


def test_heartbeat(same):
    def script(side, name, version):
        group = Group(side, name).stable()
        for fields in [{}, {"MemberId": "nobody"}, {"GenerationId": 7}, {"GroupId": ""}]:
            yield group.ask("Heartbeat", version, **(group.me | fields))
        yield group.other.ask("Heartbeat", version, GroupId=name, **group.me)

    same(12, script)


def test_leave_group(same):
    def script(side, name, version):
        group = Group(side, name)
        yield group.leave(version, "nobody")
        for member in ["nobody", group.stable().me["MemberId"]]:
            yield group.leave(version, member)

    same(13, script)


def test_offset_commit(same):
    def script(side, name, version):
        group = Group(side, name)
        yield group.commit(version, GenerationIdOrMemberEpoch=3)
        yield from [group.commit(version), group.commit(version, 7), group.commit(version, metadata="x" * 5000)]
        yield group.joined().commit(version, **group.me)
        group.sync(3)
        for fields in [{}, group.me, group.me | {"GenerationIdOrMemberEpoch": 7}]:
            yield group.commit(version, **fields)

    same(8, script)


def test_offset_fetch(same):
    def script(side, name, version):
        def fetch(connection, topics):
            groups = [{"GroupId": name, "Topics": topics}]
            return connection.ask("OffsetFetch", version, GroupId=name, Topics=topics, Groups=groups)

        group = Group(side, name)
        listed = [{"Name": name, "PartitionIndexes": [0, 1]}, {"Name": "absent", "PartitionIndexes": [0]}]
        yield fetch(group.coordinator, listed)
        group.commit(8)
        yield from [fetch(group.coordinator, listed), fetch(group.other, listed)]
        if version >= 2:
            yield fetch(group.coordinator, None)

    same(9, script)


def test_describe_groups(same):
    def script(side, name, version):
        def describe(connection):
            return connection.ask("DescribeGroups", version, Groups=[name], IncludeAuthorizedOperations=True)

        group = Group(side, name)
        yield from [describe(group.coordinator), describe(group.other)]
        yield describe(group.stable().coordinator)
        group.leave(3, group.me["MemberId"])
        yield until(lambda: (it := describe(group.coordinator))["Groups"][0]["GroupState"] == "Empty" and it, "leaving")

    same(15, script)


def test_list_groups(same):
    def script(side, name, version):
        group = Group(side, name).stable()
        for filters in [{}, {"StatesFilter": ["stable"]}, {"StatesFilter": ["Empty"]}, {"TypesFilter": ["consumer"]}]:
            yield [it for it in group.ask("ListGroups", version, **filters)["Groups"] if it["GroupId"] == name]

    same(16, script)


def test_deleting_offsets_and_groups(same):
    def script(side, name, version):
        def delete_both():
            topics = [{"Name": name, "Partitions": [{"PartitionIndex": 0}, {"PartitionIndex": 7}]}]
            return [group.ask("OffsetDelete", 0, Topics=topics), group.ask("DeleteGroups", version, GroupsNames=[name])]

        group = Group(side, name)
        yield from delete_both()
        group.stable().commit(8, **group.me)
        yield from delete_both()
        group.leave(3, group.me["MemberId"])
        yield from delete_both()
        yield group.ask("OffsetFetch", 7, Topics=None)

    same(42, script)
