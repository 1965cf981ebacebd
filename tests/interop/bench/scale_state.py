"""What the coordinators, the controller and the trace keep, at any size. Times are the cluster's CPU time."""

import contextlib
from collections.abc import Iterator
from itertools import repeat

from harness.common import until
from harness.tercet import Tercet
from harness.wire import Connection, Message, frame

from . import load
from .groups import coordinator
from .process import cpu_s, memory_mib, timed

Figures = Iterator[tuple[str, float]]
WITH_ACLS = [
    "--set=authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "--set=allow.everyone.if.no.acl.found=true",
]
PER_REQUEST = 10
TOPIC, LITERAL, READ, ALLOW = 2, 3, 3, 3


def cpu_to_restart(cluster: Tercet) -> float:
    """Of the nodes, which are all new processes."""
    cluster.run("restart", "all")
    cluster.run("wait", "healthy", "--timeout", "5m")
    return cpu_s(cluster.pids()[1:])


def transactional_ids(cluster: Tercet, count: int) -> Figures:
    with contextlib.ExitStack() as held:
        to = {it.id: held.enter_context(Connection(it.address)) for it in cluster.brokers}

        def init(name: str) -> bool:
            found = to.get(to[1].ask("FindCoordinator", 3, Key=name, KeyType=1)["NodeId"])
            asked: Message = {"TransactionalId": name, "TransactionTimeoutMs": 60_000}
            return found is not None and not found.ask("InitProducerId", 5, **asked)["ErrorCode"]

        until(lambda: all(init(f"first-{number}") for number in range(200)), "the transaction coordinators")
        with timed(cluster.pids()) as cost:
            assert all(init(f"id-{number}") for number in range(count))
    yield "begin, CPU (s)", cost.cpu_s
    yield "memory (MiB)", memory_mib(cluster.pids())
    with timed(cluster.pids()) as cost:
        assert cluster.run("transactions", "list").stdout.count(b"id-") == count
    yield "list, CPU (s)", cost.cpu_s
    yield "restart, CPU (s)", cpu_to_restart(cluster)


def members(cluster: Tercet, count: int) -> Figures:
    """Of one consumer group, with a partition for each, which join one after another."""
    cluster.run("topics", "--create", "--topic", "wide", "--partitions", count, "--replication-factor", 1)
    cluster.run("configs", "--alter", "--group", "g", "--add-config", "consumer.session.timeout.ms=60000")
    joining: Message = {"RebalanceTimeoutMs": 300_000, "SubscribedTopicNames": ["wide"], "TopicPartitions": []}
    epochs, owned = dict.fromkeys(range(count), 0), dict[int, list[Message]]()
    with Connection(coordinator(cluster.brokers, "g")) as connection:

        def heartbeat(number: int) -> None:
            fields = {"TopicPartitions": owned.get(number, [])} if epochs[number] else joining
            member: Message = {"GroupId": "g", "MemberId": str(number), "MemberEpoch": epochs[number]}
            answer = connection.ask("ConsumerGroupHeartbeat", 1, **member, **fields)
            assert not answer["ErrorCode"], answer
            epochs[number] = answer["MemberEpoch"]
            if answer["Assignment"]:
                owned[number] = answer["Assignment"]["TopicPartitions"]

        def round_settles() -> bool:
            for number in range(count):
                heartbeat(number)
            return all([len(it["Partitions"]) for it in owned.get(number, [])] == [1] for number in range(count))

        with timed(cluster.pids()) as cost:
            until(round_settles, "the group to settle", seconds=300, every=0.1)
        yield "join and settle, CPU (s)", cost.cpu_s
        with timed(cluster.pids()) as cost:
            assert all(round_settles() for _ in range(10))
        yield "ten heartbeats each, CPU (s)", cost.cpu_s
    yield "memory (MiB)", memory_mib(cluster.pids())


def classic_members(cluster: Tercet, count: int) -> Figures:
    """Static members of one group, each on a connection of its own."""
    address = coordinator(cluster.brokers, "g")
    with contextlib.ExitStack() as stack:
        connections = {str(number): stack.enter_context(Connection(address)) for number in range(count)}

        def ask_all(api: str, version: int, fields: dict[str, Message]) -> dict[str, Message]:
            for name, it in connections.items():
                it.socket.sendall(frame(api, version, {"GroupId": "g", "GroupInstanceId": name, **fields[name]}))
            answers = {name: it.receive(api, version) for name, it in connections.items()}
            assert not any(it["ErrorCode"] for it in answers.values()), answers
            return answers

        joining: Message = {"SessionTimeoutMs": 60_000, "RebalanceTimeoutMs": 60_000, "ProtocolType": "other"}
        joining["Protocols"] = [{"Name": "range", "Metadata": b""}]
        with timed(cluster.pids()) as cost:
            joined = ask_all("JoinGroup", 5, dict.fromkeys(connections, joining))
            callers = {name: {key: it[key] for key in ["MemberId", "GenerationId"]} for name, it in joined.items()}
            ask_all("SyncGroup", 3, callers)
        yield "join and sync, CPU (s)", cost.cpu_s
        with timed(cluster.pids()) as cost:
            for _ in range(50):
                ask_all("Heartbeat", 3, callers)
        yield "fifty heartbeats each, CPU (s)", cost.cpu_s
        yield "memory (MiB)", memory_mib(cluster.pids())


def acls(cluster: Tercet, count: int) -> Figures:
    load.create(cluster.brokers, "open", 1)
    rule = {"ResourceType": TOPIC, "ResourcePatternType": LITERAL, "Host": "*", "Operation": READ}
    each = [rule | {"ResourceName": f"t{n}", "Principal": f"User:u{n}", "PermissionType": ALLOW} for n in range(count)]
    with Connection(cluster.brokers[0].address) as connection, timed(cluster.pids()) as cost:
        for first in range(0, count, PER_REQUEST):
            results = connection.ask("CreateAcls", 3, Creations=each[first : first + PER_REQUEST])["Results"]
            assert not any(it["ErrorCode"] for it in results), results
    yield "create, CPU (s)", cost.cpu_s
    yield "memory (MiB)", memory_mib(cluster.pids())
    with timed(cluster.pids()) as cost:
        load.latencies_ms(cluster.brokers[0], "open", 2000)
    yield "2,000 writes, CPU (s)", cost.cpu_s
    yield "restart, CPU (s)", cpu_to_restart(cluster)


def users(cluster: Tercet, count: int) -> Figures:
    credential = {"Mechanism": 1, "Iterations": 4096, "Salt": bytes(16), "SaltedPassword": bytes(32)}
    each = [credential | {"Name": f"user-{number}"} for number in range(count)]
    with Connection(cluster.brokers[0].address) as connection, timed(cluster.pids()) as cost:
        for first in range(0, count, PER_REQUEST):
            results = connection.ask("AlterUserScramCredentials", 0, Upsertions=each[first : first + PER_REQUEST])
            assert not any(it["ErrorCode"] for it in results["Results"]), results
    yield "create, CPU (s)", cost.cpu_s
    yield "memory (MiB)", memory_mib(cluster.pids())
    yield "restart, CPU (s)", cpu_to_restart(cluster)


def traced_requests(cluster: Tercet, count: int) -> Figures:
    load.create(cluster.brokers, "traced", 1)
    with timed(cluster.pids()) as cost:
        for _ in range(count // 1000):
            load.send(cluster.brokers[0], "traced", repeat(load.write("traced", 0, [(None, b"x")]), 1000))
            assert cluster.run("trace", "--tail", 1).stdout
    yield "write, and `trace` after each 1,000, CPU (s)", cost.cpu_s
    yield "memory (MiB)", memory_mib(cluster.pids())
