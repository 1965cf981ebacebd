"""Where a consumer reads from, and how long its offsets last."""

from harness.batch import batch
from harness.common import run, until
from harness.tercet import Tercet
from harness.wire import Connection

SELECTOR = "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector"


def test_a_consumer_is_sent_to_the_follower_in_its_rack():
    with Tercet("--topic", "orders", "--set", "broker.rack=rack-{id}", "--set", SELECTOR) as tercet:
        topic = {"Name": "orders", "Topic": "orders"}

        def fetch(broker, rack):
            with Connection(tercet.brokers[broker - 1].address) as connection:
                topics = [topic | {"Partitions": [{"PartitionMaxBytes": 9000}]}]
                answer = connection.ask("Fetch", 11, ReplicaId=-1, RackId=rack, Topics=topics)
            found = answer["Responses"][0]["Partitions"][0]
            return found["PreferredReadReplica"], bool(found["Records"])

        with Connection(tercet.brokers[0].address) as leader:
            data = [topic | {"PartitionData": [{"Records": batch([(None, b"near")])}]}]
            leader.ask("Produce", 9, Acks=-1, TimeoutMs=9000, TopicData=data)
        assert [fetch(1, rack) for rack in ["rack-1", "rack-3", "elsewhere"]] == [(-1, True), (3, False), (-1, True)]
        until(lambda: fetch(3, "rack-3") == (-1, True), "the follower to serve the record")
        read = run("kcat", "-C", "-b", tercet.bootstrap, "-t", "orders", "-c", 1, "-X", "client.rack=rack-3")
        assert read.stdout == b"near\n"


def test_offsets_outlast_a_restart_and_go_with_their_topic_or_their_retention(tercet):
    def committed():
        described = tercet.run("consumer-groups", "--describe", "--group", "readers", check=False).stdout.decode()
        return sorted(line.split()[1] for line in described.splitlines() if line.startswith("readers "))

    for topic in ["kept", "deleted"]:
        tercet.run("load", topic, "--count", 3)
        tercet.run("console-consumer", "--topic", topic, "--group", "readers", "--from-beginning", "--max-messages", 3)
    for broker in tercet.brokers:
        tercet.run("kill", broker.id)
    tercet.run("heal")
    tercet.run("wait", "healthy")
    assert committed() == ["deleted", "kept"]

    tercet.run("topics", "--delete", "--topic", "deleted")
    tercet.run("warp", "6d")
    assert committed() == ["kept"]
    tercet.run("warp", "2d")
    assert committed() == []
    assert tercet.run("consumer-groups", "--list").stdout == b""
