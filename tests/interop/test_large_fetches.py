"""Large fetches go from the files to the socket, and must arrive as they were stored."""

import os
import socket

import pytest

from bench import load
from harness.common import until
from harness.tercet import Tercet
from harness.wire import Connection, frame

NOT_LEADER_OR_FOLLOWER = 6


def fill(cluster, topic, partition, sizes):
    """Returns the partition's file."""
    leader = cluster.brokers[0]
    load.await_write(leader, topic, partition)
    load.send(leader, topic, (load.write(topic, partition, [(None, os.urandom(size))]) for size in sizes))
    return next((leader.log_dir / f"{topic}-{partition}").glob("*.log")).read_bytes()


def asking_for(connection, wanted):
    topics = connection.ask("Metadata", 12, Topics=[{"Name": name} for name in wanted])["Topics"]
    ids = {it["Name"]: it["TopicId"] for it in topics}
    return {
        "Topics": [
            {
                "Topic": name,
                "TopicId": ids[name],
                "Partitions": [{"Partition": number, "PartitionMaxBytes": 1 << 20} for number in range(count)],
            }
            for name, count in wanted.items()
        ]
    }


def records(answer):
    return [it["ErrorCode"] or it["Records"] for topic in answer["Responses"] for it in topic["Partitions"]]


def test_large_and_small_partitions_share_an_answer_in_every_version_and_under_faults():
    with Tercet() as cluster, Connection(cluster.brokers[0].address) as connection:
        for topic in "ab":
            cluster.run("topics", "--create", "--topic", topic, "--replica-assignment", "1:2,1:2")
        shapes = {("a", 0): [90_000] * 9, ("a", 1): [10], ("b", 0): [300] * 400, ("b", 1): [40_000, 5, 70_000]}
        stored = [fill(cluster, *place, sizes) for place, sizes in shapes.items()]
        asked = asking_for(connection, {"a": 2, "b": 2})
        for version in range(4, 19):
            assert records(connection.ask("Fetch", version, **asked)) == stored, version

        cluster.run("rule", "--api", "Fetch", "--topic", "a", "--error", "NOT_LEADER_OR_FOLLOWER", "--times", 1)
        assert records(connection.ask("Fetch", 17, **asked)) == stored[2:] + [NOT_LEADER_OR_FOLLOWER] * 2
        cluster.run("slow", "broker-1", "clients", "--latency", "1ms")
        assert records(connection.ask("Fetch", 17, **asked)) == stored


def test_a_power_cut_does_not_change_what_a_client_has_been_sent():
    with Tercet() as cluster, Connection(cluster.brokers[0].address) as connection:
        cluster.run("topics", "--create", "--topic", "t", "--replica-assignment", "1", "--config", "flush.messages=3")
        stored = fill(cluster, "t", 0, [20_000, 20_000, 5_000])
        connection.socket.sendall(frame("Fetch", 12, asking_for(connection, {"t": 1})))
        until(lambda: len(connection.socket.recv(1 << 20, socket.MSG_PEEK)) > len(stored), "the whole answer")
        cluster.run("powercut", "broker-1")
        left = next((cluster.brokers[0].log_dir / "t-0").glob("*.log")).read_bytes()
        assert 40_000 < len(left) < len(stored) and stored.startswith(left)
        assert records(connection.receive("Fetch", 12)) == [stored]


@pytest.mark.parametrize(
    ("fault", "batches"), [("isolate", 2), ("kill", 2), pytest.param("isolate", 600, marks=pytest.mark.slow)]
)
def test_an_unclean_election_does_not_change_an_answer_that_is_under_way(fault, batches):
    with Tercet() as cluster, Connection(cluster.brokers[0].address) as connection:
        old, new = cluster.brokers[:2]
        load.create([old, new], "t", 1, {"min.insync.replicas": 1, "unclean.leader.election.enable": "true"})
        cluster.run("stall", new.id)
        stored = fill(cluster, "t", 0, [20_000] * batches)
        connection.socket.sendall(load.fetch("t", 0, 0, 40 << 20))
        until(lambda: len(connection.socket.recv(1 << 20, socket.MSG_PEEK)) > 40_000, "the start of the answer")

        cluster.run(fault, old.id)
        load.await_write(new, "t", 0)
        load.send(new, "t", (load.write("t", 0, [(None, os.urandom(20_000))]) for _ in range(batches)))
        cluster.run("heal")
        cluster.run("wait", "isr", "t-0", "--size", 2)

        size, answer = int.from_bytes(connection.socket.recv(4)), b""
        while len(answer) < size and (piece := connection.socket.recv(1 << 20)):
            answer += piece
        arrived = answer[size - len(stored) :]
        assert len(arrived) > 40_000 and stored.startswith(arrived)
        assert (arrived == stored) == (batches == 2)
