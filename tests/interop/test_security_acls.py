"""Every request, at every version: with no rights, with each one missing, and with just enough."""

import re

import pytest

from harness.batch import TIMESTAMP, batch
from harness.common import until
from harness.wire import schema
from secured import (
    ACTION,
    ALL,
    ALTER,
    ALTER_CONFIGS,
    ANY,
    CLUSTER,
    CREATE,
    CREATE_TOKENS,
    DELETE,
    DENY,
    DESCRIBE,
    DESCRIBE_CONFIGS,
    GROUP,
    IDEMPOTENT,
    PREFIXED,
    READ,
    TOPIC,
    TRANSACTION,
    USER,
    WRITE,
    acl,
    assert_same,
)
from sides import NO_SUCH_ID, errors, new_topic

pytestmark = pytest.mark.slow

DENIALS = {29, 30, 31, 53, 65}
# They are part of logging in, which test_security_logins.py compares.
OF_LOGIN = {"SaslHandshake", "SaslAuthenticate"}
ID = "a" * 22


def topic(operation, name="seen"):
    return (TOPIC, name, operation)


def group(operation, name="crew"):
    return (GROUP, name, operation)


def cluster(operation):
    return (CLUSTER, "kafka-cluster", operation)


def transaction(operation):
    return (TRANSACTION, "pay", operation)


def requests(seen):
    """By name, with an optional variant: the rights that it needs, and its fields. None changes much."""
    seen = seen | {"TopicName": "seen"}
    absent = {"Name": "absent", "Topic": "absent", "TopicName": "absent"}
    partition = {"PartitionIndex": 0, "Partition": 0, "Index": 0, "CurrentLeaderEpoch": -1}

    def topics(**fields):
        return {"Topics": [seen | {"Partitions": [partition | fields], "PartitionIndexes": [0]}]}

    def numbers():
        return [seen | {"Partitions": [0], "PartitionIndexes": [0]}]

    def configs(kind, name):
        return {
            "Resources": [{"ResourceType": kind, "ResourceName": name, "ConfigurationKeys": ["no.such"]}],
            "ValidateOnly": True,
        }

    member = {"GroupId": "crew", "MemberId": ID, "MemberEpoch": 7, "GenerationId": 7, "GenerationIdOrMemberEpoch": 7}
    producer = {"TransactionalId": "pay", "ProducerId": 9, "ProducerEpoch": 0}
    write = {"Acks": -1, "TimeoutMs": 9000, "TransactionalId": None}
    write["TopicData"] = [seen | {"PartitionData": [{"Index": 7, "Records": batch([(b"k", b"v")], TIMESTAMP)}]}]
    transactional = batch([(b"k", b"v")], TIMESTAMP, producer=(9, 0, 0), attributes=16)
    in_transaction = {
        "TransactionalId": "pay",
        "TopicData": [seen | {"PartitionData": [{"Index": 7, "Records": transactional}]}],
    }
    described = {"Groups": ["crew"], "GroupIds": ["crew"], "IncludeAuthorizedOperations": True}
    topology = {"Epoch": 0, "Subtopologies": [{"SubtopologyId": "0", "SourceTopics": ["seen"]}]}
    share = member | {"ShareSessionEpoch": 5} | topics()
    state = {"GroupId": "crew", "Topics": [{"TopicId": NO_SUCH_ID, "Partitions": [{"Partition": 0}]}]}
    quorum = [{"TopicName": "absent", "Partitions": [partition]}]
    voter = {"VoterId": 9, "VoterDirectoryId": NO_SUCH_ID, "ClusterId": "other", "TimeoutMs": 100}
    none = ANY | {"PrincipalFilter": "User:nobody"}
    return {
        "ApiVersions": ([], {"ClientSoftwareName": "test", "ClientSoftwareVersion": "1"}),
        "Produce": ([topic(WRITE)], write),
        "Produce in a transaction": ([transaction(WRITE), topic(WRITE)], write | in_transaction),
        "Fetch": ([topic(READ)], {"ReplicaId": -1} | topics(PartitionMaxBytes=1000)),
        "ListOffsets": ([topic(DESCRIBE)], {"ReplicaId": -1} | topics(Timestamp=-2)),
        "Metadata": (
            [topic(DESCRIBE)],
            {
                "Topics": [{"Name": "seen"}],
                "IncludeTopicAuthorizedOperations": True,
                "IncludeClusterAuthorizedOperations": True,
            },
        ),
        "DescribeTopicPartitions": ([topic(DESCRIBE)], {"Topics": [seen], "Cursor": None}),
        "OffsetForLeaderEpoch": ([topic(DESCRIBE)], topics()),
        "DescribeProducers": ([topic(READ)], topics()),
        "CreateTopics": (
            [topic(CREATE, "absent")],
            {"Topics": [new_topic("absent")], "validateOnly": True, "timeoutMs": 9000},
        ),
        "CreateTopics on the cluster": (
            [cluster(CREATE)],
            {"Topics": [new_topic("absent")], "validateOnly": True, "timeoutMs": 9000},
        ),
        "DeleteTopics": ([topic(DELETE, "absent")], {"Topics": [absent], "TopicNames": ["absent"], "TimeoutMs": 9000}),
        "DeleteRecords": ([topic(DELETE)], topics(Offset=0) | {"TimeoutMs": 9000}),
        "CreatePartitions": (
            [topic(ALTER)],
            {"Topics": [seen | {"Count": 3, "Assignments": None}], "ValidateOnly": True, "TimeoutMs": 9000},
        ),
        "DescribeConfigs": ([topic(DESCRIBE_CONFIGS)], configs(2, "seen")),
        "DescribeConfigs of a broker": ([cluster(DESCRIBE_CONFIGS)], configs(4, "1")),
        "DescribeConfigs of a group": ([group(DESCRIBE_CONFIGS)], configs(32, "crew")),
        "AlterConfigs": ([topic(ALTER_CONFIGS)], configs(2, "seen")),
        "AlterConfigs of a broker": ([cluster(ALTER_CONFIGS)], configs(4, "1")),
        "IncrementalAlterConfigs": ([topic(ALTER_CONFIGS)], configs(2, "seen")),
        "IncrementalAlterConfigs of a broker": ([cluster(ALTER_CONFIGS)], configs(4, "1")),
        "IncrementalAlterConfigs of a group": ([group(ALTER_CONFIGS)], configs(32, "crew")),
        "IncrementalAlterConfigs of a logger": ([cluster(ALTER_CONFIGS)], configs(8, "1")),
        "FindCoordinator": ([group(DESCRIBE)], {"Key": "crew", "CoordinatorKeys": ["crew"]}),
        "JoinGroup": ([group(READ)], member | {"SessionTimeoutMs": 1, "ProtocolType": "consumer"}),
        "SyncGroup": ([group(READ)], member | {"ProtocolType": "consumer", "ProtocolName": "range"}),
        "Heartbeat": ([group(READ)], member),
        "LeaveGroup": ([group(READ)], member | {"Members": [{"MemberId": ID}]}),
        "OffsetCommit": ([group(READ), topic(READ)], member | topics()),
        "OffsetFetch": (
            [group(DESCRIBE), topic(DESCRIBE)],
            {"GroupId": "crew", "Groups": [{"GroupId": "crew"} | topics()]} | topics(),
        ),
        "OffsetDelete": ([group(DELETE)], member | topics()),
        "DescribeGroups": ([group(DESCRIBE)], described),
        "ListGroups": ([], {}),
        "DeleteGroups": ([group(DELETE)], {"GroupsNames": ["crew"]}),
        "ConsumerGroupHeartbeat": ([group(READ), topic(DESCRIBE)], member | {"SubscribedTopicNames": ["seen"]}),
        "ConsumerGroupDescribe": ([group(DESCRIBE)], described),
        "ShareGroupHeartbeat": ([group(READ), topic(DESCRIBE)], member | {"SubscribedTopicNames": ["seen"]}),
        "ShareGroupDescribe": ([group(DESCRIBE)], described),
        "StreamsGroupHeartbeat": ([group(READ), topic(DESCRIBE)], member | {"Topology": topology}),
        "StreamsGroupDescribe": ([group(DESCRIBE)], described),
        "ShareFetch": ([group(READ)], share),
        "ShareAcknowledge": ([group(READ)], share),
        "DescribeShareGroupOffsets": (
            [group(DESCRIBE), topic(DESCRIBE)],
            {"Groups": [{"GroupId": "crew", "Topics": numbers()}]},
        ),
        "AlterShareGroupOffsets": (
            [group(READ, "other"), topic(READ, "absent")],
            {"GroupId": "other", "Topics": [absent | {"Partitions": [partition]}]},
        ),
        "DeleteShareGroupOffsets": ([group(DELETE)], member | topics()),
        "InitProducerId": ([transaction(WRITE)], {"TransactionalId": "pay", "TransactionTimeoutMs": 0}),
        "InitProducerId with no id": ([cluster(IDEMPOTENT)], {"TransactionalId": None}),
        "InitProducerId of a writer": ([topic(WRITE)], {"TransactionalId": None}),
        "AddPartitionsToTxn": (
            [transaction(WRITE), topic(WRITE)],
            {"V3AndBelowTransactionalId": "pay", "V3AndBelowTopics": numbers()},
        ),
        "AddPartitionsToTxn of a broker": ([cluster(ACTION)], {"Transactions": [producer | {"Topics": numbers()}]}),
        "AddOffsetsToTxn": ([transaction(WRITE), group(READ)], producer | member),
        "TxnOffsetCommit": (
            [transaction(WRITE), group(READ), topic(READ, "absent")],
            producer | {"GroupId": "crew", "Topics": [absent | {"Partitions": [partition]}]},
        ),
        "EndTxn": ([transaction(WRITE)], producer),
        "WriteTxnMarkers": (
            [cluster(ALTER)],
            {"Markers": [producer | {"Topics": [absent | {"PartitionIndexes": [0]}]}]},
        ),
        "DescribeTransactions": ([transaction(DESCRIBE)], {"TransactionalIds": ["pay"]}),
        "ListTransactions": ([], {}),
        "DescribeCluster": ([], {"IncludeClusterAuthorizedOperations": True}),
        "UnregisterBroker": ([cluster(ALTER)], {"BrokerId": 77}),
        "DescribeLogDirs": ([cluster(DESCRIBE)], {"Topics": []}),
        "AlterReplicaLogDirs": ([cluster(ALTER)], {"Dirs": [{"Path": "/absent", "Topics": numbers()}]}),
        "DescribeQuorum": ([cluster(DESCRIBE)], {"Topics": quorum}),
        "AddRaftVoter": ([cluster(ALTER)], voter),
        "RemoveRaftVoter": ([cluster(ALTER)], voter),
        "UpdateFeatures": ([cluster(ALTER)], {"timeoutMs": 9000}),
        "ElectLeaders": ([cluster(ALTER)], {"TopicPartitions": numbers(), "TimeoutMs": 9000}),
        "AlterPartitionReassignments": ([cluster(ALTER)], topics(Replicas=None) | {"TimeoutMs": 9000}),
        "ListPartitionReassignments": ([cluster(DESCRIBE)], topics() | {"TimeoutMs": 9000}),
        "ListConfigResources": ([cluster(DESCRIBE_CONFIGS)], {"ResourceTypes": [16]}),
        "DescribeAcls": ([cluster(DESCRIBE)], none),
        "CreateAcls": ([cluster(ALTER)], {"Creations": [acl("idle", TOPIC, "idle", READ)]}),
        "DeleteAcls": ([cluster(ALTER)], {"Filters": [none]}),
        "DescribeClientQuotas": (
            [cluster(DESCRIBE_CONFIGS)],
            {"Components": [{"EntityType": "user", "Match": "nobody"}]},
        ),
        "AlterClientQuotas": (
            [cluster(ALTER_CONFIGS)],
            {"Entries": [{"Entity": [{"EntityType": "user", "EntityName": "a"}]}], "ValidateOnly": True},
        ),
        "DescribeUserScramCredentials": ([cluster(DESCRIBE)], {"Users": [{"Name": "nobody"}]}),
        "AlterUserScramCredentials": ([cluster(ALTER)], {"Deletions": [{"Name": "nobody", "Mechanism": 1}]}),
        "CreateDelegationToken": (
            [(USER, "User:owner", CREATE_TOKENS)],
            {"OwnerPrincipalType": "User", "OwnerPrincipalName": "owner"},
        ),
        "RenewDelegationToken": ([], {"Hmac": b"none"}),
        "ExpireDelegationToken": ([], {"Hmac": b"none"}),
        "DescribeDelegationToken": ([], {"Owners": None}),
        "InitializeShareGroupState": ([cluster(ACTION)], state),
        "ReadShareGroupState": ([cluster(ACTION)], state),
        "WriteShareGroupState": ([cluster(ACTION)], state),
        "DeleteShareGroupState": ([cluster(ACTION)], state),
        "ReadShareGroupStateSummary": ([cluster(ACTION)], state),
    }


CASES = list(requests({}))
VERSIONS = {
    "AddPartitionsToTxn": range(4),
    "AddPartitionsToTxn of a broker": range(4, 9),
    "CreateDelegationToken": range(3, 9),
}
# Of a request that is allowed, other tests compare these.
INCIDENTAL = {
    "ApiKeys",
    "SupportedFeatures",
    "FinalizedFeatures",
    "FinalizedFeaturesEpoch",
    "ProducerId",
    "Configs",
    "IssueTimestampMs",
    "ExpiryTimestampMs",
    "MaxTimestampMs",
    "TokenId",
    "Hmac",
}


def users(case, needs):
    """Each with its rights."""
    name = re.sub(r"\W", "-", case)
    lacking = {f"{name}-lacks-{place}": [it for it in needs if it != right] for place, right in enumerate(needs)}
    return {f"{name}-none": [], f"{name}-enough": needs} | (lacking if len(needs) > 1 else {})


def codes(value):
    if isinstance(value, dict):
        return {
            code
            for key, item in value.items()
            for code in ([item] if key in ("ErrorCode", "PartitionErrorCode") else codes(item))
        }
    return set().union(*map(codes, value)) if isinstance(value, list) else set()


def essential(value):
    if isinstance(value, dict):
        # Java's client makes the same of no message. Kafka's may be a dump of its own objects.
        if value.get("ErrorCode") == 31:
            value = value | {"ErrorMessage": None, "Topics": None}
        return {key: essential(item) for key, item in value.items() if key not in INCIDENTAL}
    if isinstance(value, str):
        return re.sub('cluster id ".*"', "cluster id", value)
    return list(map(essential, value)) if isinstance(value, list) else value


def coordinator(side, key, kind):
    def find():
        found = side.ask("FindCoordinator", 6, CoordinatorKeys=[key], KeyType=kind)["Coordinators"][0]
        return not found["ErrorCode"] and found["NodeId"]

    return until(find, "a coordinator")


@pytest.fixture(scope="module")
def sides(secured_pair):
    for side in secured_pair:
        side.seen = side.create("seen")
        side.requests = requests(side.seen)
        wanted = {
            user: rights for case, (needs, _) in side.requests.items() for user, rights in users(case, needs).items()
        }
        side.grant(*(acl(user, *right) for user, rights in wanted.items() for right in rights))
        side.of_groups, side.of_transactions = coordinator(side, "crew", 0), coordinator(side, "pay", 1)
        side.of_shares = coordinator(side, "crew:AQIDBAUGBwgJCgsMDQ4PEA:0", 2)
        for broker, api, fields in [
            (side.of_transactions, "InitProducerId", {"TransactionalId": None}),
            (side.of_groups, "DescribeGroups", {"Groups": ["crew"]}),
            (side.of_transactions, "DescribeTransactions", {"TransactionalIds": ["pay"]}),
            (side.of_shares, "ReadShareGroupStateSummary", side.requests["ReadShareGroupState"][1]),
        ]:
            until(
                lambda it=side.to[broker], api=api, fields=fields: not codes(it.ask(api, 0, **fields)) & {14, 15, 16},
                "it to load",
            )
    return secured_pair


def served(side):
    return {it["ApiKey"]: range(it["MinVersion"], it["MaxVersion"] + 1) for it in side.ask("ApiVersions", 0)["ApiKeys"]}


def broker_for(side, api):
    if "ShareGroupState" in api:
        return side.of_shares
    if re.search("Group|Heartbeat|Offset(Commit|Fetch|Delete)", api):
        return side.of_groups
    return side.of_transactions if re.search("Txn$|Transactions|InitProducerId", api) else 1


def test_no_request_is_left_out(sides):
    assert {schema(f"{it.split()[0]}Request")["apiKey"] for it in {*CASES, *OF_LOGIN}} == set(served(sides[1]))


@pytest.mark.parametrize("case", CASES)
def test_a_request_needs_the_rights_that_it_needs_in_kafka(sides, case):
    api = case.split()[0]
    known = schema(f"{api}Request")
    lowest = int(known["validVersions"].split("-")[0])
    versions = [it for it in served(sides[1])[known["apiKey"]] if it >= lowest and it in VERSIONS.get(case, [it])]

    def script(side):
        needs, fields = side.requests[case]
        for user, rights in users(case, needs).items():
            with side.as_user(user, broker_for(side, api)) as connection:
                for version in versions:
                    answer = connection.ask(api, version, **fields)
                    if api != "DescribeLogDirs" or "ErrorCode" in answer:
                        assert bool(codes(answer) & DENIALS) == (rights != needs), (user, version, answer)
                    yield f"{user} v{version}", essential(answer)

    assert_same(sides, script)


def test_lists_leave_out_what_is_hidden(sides):
    def script(side):
        for name in ("list-a", "list-b"):
            offsets = [{"Name": it, "Partitions": [{"CommittedOffset": 1}]} for it in ("list-a", "list-b")]
            side.create(name)
        for name in ("list-a", "list-b"):
            assert not errors(side.to[side.of_groups].ask("OffsetCommit", 8, GroupId=name, Topics=offsets))
            begin = {"TransactionalId": name, "TransactionTimeoutMs": 9000}
            assert not errors(side.to[side.of_transactions].ask("InitProducerId", 4, **begin))
        side.grant(*(acl("lister", kind, "list-a", ALL) for kind in (TOPIC, GROUP, TRANSACTION)))
        with side.as_user("lister", side.of_groups) as user:
            yield "topics", user.ask("Metadata", 12, Topics=None, IncludeTopicAuthorizedOperations=True)
            yield "by id", user.ask("Metadata", 12, Topics=[{"TopicId": side.seen["TopicId"], "Name": None}])
            yield "pages", user.ask("DescribeTopicPartitions", 0, Topics=[], Cursor=None)
            yield "groups", user.ask("ListGroups", 5)
            for version in (7, 9, 10):
                yield (
                    f"offsets v{version}",
                    user.ask(
                        "OffsetFetch",
                        version,
                        GroupId="list-a",
                        Topics=None,
                        Groups=[{"GroupId": "list-a", "Topics": None}],
                    ),
                )
            yield "offset deletion", user.ask("OffsetDelete", 0, GroupId="list-a", Topics=offsets)
            yield (
                "deletion by id",
                user.ask("DeleteTopics", 6, Topics=[{"TopicId": side.seen["TopicId"], "Name": None}], TimeoutMs=9000),
            )
        with side.as_user("lister", side.of_transactions) as user:
            yield "transactions", essential(user.ask("ListTransactions", 1))

    ours = assert_same(sides, script)
    assert [it["Name"] for it in ours["topics"]["Topics"]] == ["list-a"]


def test_a_topic_is_created_by_use_only_for_whoever_may_create_it(sides):
    def script(side):
        side.grant(
            acl("looker", TOPIC, "auto", DESCRIBE),
            acl("maker", TOPIC, "auto", DESCRIBE),
            acl("maker", TOPIC, "auto", CREATE),
        )
        for user in ("stranger", "looker", "maker"):
            with side.as_user(user) as connection:
                yield (
                    user,
                    codes(connection.ask("Metadata", 12, Topics=[{"Name": "auto"}], AllowAutoTopicCreation=True))
                    & DENIALS,
                )
        until(
            lambda: not errors(side.ask("Metadata", 12, Topics=[{"Name": "auto"}], AllowAutoTopicCreation=False)), "it"
        )

    assert assert_same(sides, script) == {"stranger": {29}, "looker": {29}, "maker": set()}


def test_a_share_session_reads_only_what_it_may(sides):
    def script(side):
        side.grant(acl("sharer", GROUP, "sharers", READ))
        fields = {"GroupId": "sharers", "MemberId": ID, "MaxRecords": 1, "BatchSize": 1}
        fields["Topics"] = [side.seen | {"Partitions": [{"AcknowledgementBatches": []}]}]
        acknowledged = [side.seen | {"Partitions": [{"AcknowledgementBatches": [{"AcknowledgeTypes": [1]}]}]}]
        with side.as_user("sharer") as user:
            yield "open", user.ask("ShareFetch", 1, **fields)
            yield "again", user.ask("ShareFetch", 1, **fields | {"ShareSessionEpoch": 1, "Topics": []})
            yield (
                "acknowledge",
                user.ask("ShareAcknowledge", 1, **fields | {"ShareSessionEpoch": 2, "Topics": acknowledged}),
            )

    assert_same(sides, script)


def test_a_fetch_session_loses_a_topic_with_its_right(sides):
    def script(side):
        right = acl("session", TOPIC, "seen", READ)
        side.grant(right)
        with side.as_user("session") as user:
            opened = user.ask("Fetch", 12, **side.requests["Fetch"][1], SessionEpoch=0)
            side.ask("DeleteAcls", 3, Filters=[ANY | {"PrincipalFilter": "User:session"}])
            side.settle()
            yield "next", user.ask("Fetch", 12, ReplicaId=-1, SessionId=opened["SessionId"], SessionEpoch=1)

    assert 29 in codes(assert_same(sides, script))


def test_which_acls_apply(sides):
    grants = {
        "prefix": [(TOPIC, "se", READ, PREFIXED)],
        "wildcard": [(TOPIC, "*", WRITE)],
        "starred": [(TOPIC, "se*", ALL), (TOPIC, "*", ALL, PREFIXED)],
        "denied-read": [(TOPIC, "seen", ALL), (TOPIC, "s", READ, PREFIXED, DENY)],
        "denied-describe": [(TOPIC, "seen", READ), (TOPIC, "seen", DESCRIBE, 3, DENY)],
        "root": [(TOPIC, "seen", ALL, 3, DENY)],
        "by-address": [(TOPIC, "seen", ALTER, 3, 3, "127.0.0.1")],
        "by-name": [(TOPIC, "seen", ALL, 3, 3, "localhost")],
        "creator": [(TOPIC, "seen", CREATE)],
        "configurer": [(TOPIC, "seen", ALTER_CONFIGS), (TOPIC, "seen", DESCRIBE)],
    }

    def script(side):
        side.grant(*(acl(user, *it) for user, rights in grants.items() for it in rights))
        for user in [*grants, "Prefix"]:
            with side.as_user(user) as connection:
                for api in ("Metadata", "Fetch"):
                    yield f"{user} {api}", connection.ask(api, 10, **side.requests[api][1])

    assert_same(sides, script)


def test_acls_are_created_found_and_deleted(sides):
    mine = ANY | {"PrincipalFilter": "User:kept"}
    good = [acl("kept", TOPIC, *it) for it in [("ab", READ), ("ab", READ), ("a", ALL, PREFIXED), ("*", WRITE, 3, DENY)]]
    bad = [acl("kept", TOPIC, "", READ), acl("kept", CLUSTER, "other", ALTER), good[0] | {"Principal": "kept"}]
    filters = [{}, {"ResourceNameFilter": "ab"}, {"ResourceNameFilter": "ab", "PatternTypeFilter": 2}]
    filters += [
        {"ResourceNameFilter": "a", "PatternTypeFilter": 3},
        {"Operation": READ},
        {"PermissionType": DENY},
        {"HostFilter": "::1"},
    ]

    def script(side):
        yield "good", side.ask("CreateAcls", 3, Creations=good)
        for number, it in enumerate([*bad, acl("kept", TOPIC, "a", 1), acl("kept", TOPIC, "a", READ, 2)]):
            answer = side.ask("CreateAcls", 3, Creations=[it])
            yield f"bad {number}", answer if number < len(bad) else codes(answer)
        side.settle()
        for number, it in enumerate(filters):
            yield f"filter {number}", side.ask("DescribeAcls", 3, **mine | it)
        yield "deleted", side.ask("DeleteAcls", 3, Filters=[mine | filters[2], mine | filters[1], mine | filters[6]])

    assert_same(sides, script)
