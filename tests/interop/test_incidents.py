"""Well-known ways to lose, repeat or stall writes, played with librdkafka against live processes."""

import contextlib
import re
import signal
import sys
from http.client import HTTPConnection

import pytest
from confluent_kafka import OFFSET_INVALID, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from harness.apache import Kafka
from harness.common import ROOT, TERCET, until
from harness.wire import Connection

sys.path.append(str(ROOT / "deploy/testkit/python/src"))
from tercet_testkit import Cluster, TercetError  # noqa: E402

TIMED_OUT, NOT_ENOUGH_REPLICAS = "REQUEST_TIMED_OUT", "NOT_ENOUGH_REPLICAS"
HOUR = 3600
QUIET = {"log_level": 0, "reconnect.backoff.max.ms": 200, "retry.backoff.max.ms": 200}
pytestmark = pytest.mark.slow
# For stories in which followers must not leave the ISR by lagging, however slow the machine.
PATIENT_LEADER = {"replica.lag.time.max.ms": 30_000}
MIN_ISR_1 = {"min.insync.replicas": 1}
UNCLEAN = MIN_ISR_1 | {"unclean.leader.election.enable": True}


@pytest.fixture
def start(monkeypatch):
    """Starts a cluster with `orders` on brokers 1, 2 and 3, where offset 0 holds "safe" on all of them."""
    monkeypatch.setenv("TERCET_BIN", str(TERCET))
    with contextlib.ExitStack() as stack:

        def start(settings=None, configs=None):
            tercet = stack.enter_context(Cluster(settings={"offsets.topic.num.partitions": 1} | (settings or {})))
            stack.callback(lambda: print(tercet.run("events")))
            tercet.create_topic("orders", assignment=[[1, 2, 3]], configs=configs)
            assert Writer(tercet.bootstrap).write("safe") == [0]
            return tercet

        yield start


class Writer:
    """A producer that does not retry unless told to, so that it shows the broker's first answer."""

    def __init__(self, bootstrap, acks="all", timeout_ms=20_000, topic="orders", config=None):
        ours = {"bootstrap.servers": bootstrap, "acks": acks, "request.timeout.ms": timeout_ms, "retries": 0}
        self.producer = Producer(QUIET | ours | {"linger.ms": 0} | (config or {}))
        self.topic, self.outcomes = topic, []

    def send(self, value):
        self.producer.produce(self.topic, value, partition=0, on_delivery=self.delivered)

    def delivered(self, error, message):
        self.outcomes.append(error.name() if error else message.offset())

    def flush(self):
        assert self.producer.flush(40) == 0
        return self.outcomes.pop()

    def write(self, *values):
        """The offset of each value, or its error. Each is a batch of its own."""
        return [self.send(value) or self.flush() for value in values]

    def connected(self):
        """Learns who leads now, and keeps to that until it meets an error."""
        assert self.write("warm")[0] >= 0
        return self


def consumer(bootstrap, reset="earliest", **config):
    ours = {"bootstrap.servers": bootstrap, "group.id": "billing", "enable.auto.commit": False}
    eager = {"auto.offset.reset": reset, "enable.partition.eof": True, "fetch.wait.max.ms": 20}
    return contextlib.closing(Consumer(QUIET | ours | eager | config))


def to_the_end(reader):
    """The values up to the high watermark, or up to an error, which ends the list."""
    values = []
    while not (message := until(lambda: [it] if (it := reader.poll(0.1)) is not None else [], "a fetch")[0]).error():
        values.append(message.value().decode())
    return values if message.error().code() == KafkaError._PARTITION_EOF else [*values, message.error()]


def read(bootstrap, offset=0, topic="orders"):
    with consumer(bootstrap) as reader:
        reader.assign([TopicPartition(topic, 0, offset)])
        return to_the_end(reader)


def commit(reader, offset, topic="orders"):
    reader.commit(offsets=[TopicPartition(topic, 0, offset)], asynchronous=False)


def partitions(address, topic="orders"):
    """Each partition's leader and ISR, as this broker tells them. A client might ask another."""
    with Connection(address) as broker:
        found = broker.ask("Metadata", 1, Topics=[{"Name": topic}])["Topics"][0]["Partitions"]
    return [(it["LeaderId"], sorted(it["IsrNodes"])) for it in sorted(found, key=lambda it: it["PartitionIndex"])]


def losses(tercet):
    """Heals, and returns each offset that `check` calls lost, with its acks."""
    tercet.heal()
    tercet.wait_healthy()
    report = tercet.check_report()
    lost = [(at, it["acks"]) for it in report.lost for at in range(it["first_offset"], it["last_offset"] + 1)]
    assert report.complete and not report.diverged, report.text
    assert (report.ok, report.lost_records) == (not lost, len(lost)), report.text
    assert all(it["event"] for it in report.lost), f"no election is blamed: {report.text}"
    return lost


def cut_from_followers(tercet, leader=1):
    for follower in {1, 2, 3} - {leader}:
        tercet.cut(leader, follower)


def write_to_a_lone_leader(tercet):
    cut_from_followers(tercet)
    assert Writer(tercet.bootstrap).write("alone 1", "alone 2") == [1, 2]
    tercet.wait_isr("orders-0", [1])


def test_acks_1_writes_vanish_when_the_leader_dies_ahead_of_its_followers(start):
    tercet = start(PATIENT_LEADER)
    tercet.stall("followers:orders-0")
    assert Writer(tercet.bootstrap, acks=1).write("doomed 1", "doomed 2") == [1, 2]
    assert read(tercet.bootstrap) == ["safe"]

    tercet.kill(1)
    assert tercet.wait_leader("orders-0", other_than=1) == 2
    tercet.heal()
    assert Writer(tercet.addresses[2]).write("next") == [1]

    assert losses(tercet) == [(1, "1"), (2, "1")]
    assert read(tercet.bootstrap) == ["safe", "next"]
    replicas = tercet.get("replicas", topic="orders")["partitions"][0]["replicas"]
    assert [it["log_end"] for it in replicas] == [2, 2, 2]


def test_a_partition_whose_lone_leader_dies_is_offline_until_it_returns(start):
    tercet = start(configs=MIN_ISR_1)
    write_to_a_lone_leader(tercet)
    tercet.kill(1)
    until(lambda: partitions(tercet.addresses[2])[0][0] == -1, "the partition to go offline")
    # Longer than the interval at which unclean elections are tried.
    with pytest.raises(TercetError) as waited:
        tercet.wait_leader("orders-0", timeout=1.5)
    assert waited.value.kind == "timed_out"

    assert losses(tercet) == []
    assert tercet.wait_leader("orders-0") == 1
    assert read(tercet.bootstrap) == ["safe", "alone 1", "alone 2"]


def test_an_unclean_election_loses_acks_all_writes_and_only_an_epoch_aware_consumer_notices(start):
    tercet = start(configs=UNCLEAN)
    write_to_a_lone_leader(tercet)
    with consumer(tercet.bootstrap) as rewinding, consumer(tercet.bootstrap, reset="error") as strict:
        for reader in (rewinding, strict):
            reader.assign([TopicPartition("orders", 0, 0)])
            assert to_the_end(reader) == ["safe", "alone 1", "alone 2"]

        tercet.kill(1)
        assert tercet.wait_leader("orders-0", other_than=1) == 2
        until(lambda: partitions(tercet.addresses[2])[0][0] == 2, "the new leader to know")
        assert Writer(tercet.addresses[2]).write("new 1", "new 2", "new 3") == [1, 2, 3]

        seen = []
        until(lambda: seen.extend(to_the_end(rewinding)) or "new 3" in seen, "the consumer to catch up")
        assert seen == ["new 1", "new 2", "new 3"]
        [error] = until(lambda: to_the_end(strict), "the consumer to fail")
        assert "truncation detected at offset 3" in error.str()
    # An offset with no epoch is all that an older consumer has.
    assert read(tercet.addresses[2], offset=3) == ["new 3"]
    assert losses(tercet) == [(1, "all"), (2, "all")]


def test_an_isolated_leader_acknowledges_acks_1_writes_that_are_all_lost(start):
    tercet = start(PATIENT_LEADER)
    careless = Writer(tercet.bootstrap, acks=1).connected()
    careful = Writer(tercet.bootstrap, timeout_ms=1500).connected()

    tercet.isolate(1)
    assert careless.write("doomed 1") == [3]
    assert tercet.wait_leader("orders-0", other_than=1) == 2
    until(lambda: partitions(tercet.addresses[2])[0][0] == 2, "the new leader to know")
    assert partitions(tercet.addresses[1]) == [(1, [1, 2, 3])]
    assert Writer(tercet.addresses[2]).write("new") == [3]
    assert careless.write("doomed 2") == [4]
    assert careful.write("refused") == [TIMED_OUT]

    assert losses(tercet) == [(3, "1"), (4, "1")]
    assert read(tercet.bootstrap) == ["safe", "warm", "warm", "new"]


def test_a_leader_cut_from_its_followers_keeps_leading_and_commits_nothing(start):
    tercet = start({"offsets.commit.timeout.ms": 300})
    with consumer(tercet.bootstrap) as reader:
        commit(reader, 0)
        leader = tercet.wait_leader("__consumer_offsets-0")
        tercet.create_topic("bills", assignment=[[leader, *{1, 2, 3} - {leader}]])
        assert Writer(tercet.bootstrap, topic="bills").write("safe") == [0]

        cut_from_followers(tercet, leader)
        careful = Writer(tercet.bootstrap, timeout_ms=500, topic="bills")
        assert careful.write("timed out") == [TIMED_OUT]
        assert tercet.wait_isr("bills-0", [leader]).leader == leader
        until(lambda: partitions(tercet.addresses[leader], "bills") == [(leader, [leader])], "the leader to know")
        assert careful.write("refused") == [NOT_ENOUGH_REPLICAS]
        assert Writer(tercet.bootstrap, acks=1, topic="bills").write("unreadable") == [2]
        assert read(tercet.bootstrap, topic="bills") == ["safe"]
        with pytest.raises(KafkaException) as refused:
            commit(reader, 1)
        assert refused.value.args[0].code() == KafkaError.COORDINATOR_NOT_AVAILABLE

    assert losses(tercet) == []
    tercet.wait_high_watermark("bills-0", 3)
    assert read(tercet.bootstrap, topic="bills") == ["safe", "timed out", "unreadable"]


def only_node_1_is_left(address, longer_than_failover_ms):
    assert Writer(address, timeout_ms=longer_than_failover_ms).write("timed out") == [TIMED_OUT]
    assert Writer(address, acks=1).write("unreadable") == [2]
    assert read(address) == ["safe"]
    assert partitions(address) == [(1, [1, 2, 3])]
    assert partitions(address, "theirs") == [(2, [1, 2, 3]), (3, [1, 2, 3])]


def test_losing_two_combined_nodes_freezes_the_metadata(start):
    tercet = start()
    tercet.create_topic("theirs", assignment=[[2, 3, 1], [3, 1, 2]])
    for node in ("controller-2", "controller-3", "broker-2", "broker-3"):
        tercet.kill(node)
    only_node_1_is_left(tercet.addresses[1], 4000)
    with contextlib.closing(HTTPConnection(tercet.control_url.removeprefix("http://"))) as http:
        http.request("GET", "/metrics")
        metrics = http.getresponse().read().decode()
    assert re.findall(r"(?m)^kafka_server_replicamanager_underreplicatedpartitions\S* (\S+)", metrics) == ["0"]
    assert losses(tercet) == []


@pytest.mark.parametrize("gone", ["records", "committed offset"])
def test_the_reset_policy_decides_for_a_group_that_stayed_away_too_long(start, gone):
    tercet = start(configs={"retention.ms": HOUR * 1000 if gone == "records" else -1})
    writer = Writer(tercet.bootstrap)
    writer.write("unread")
    with consumer(tercet.bootstrap) as reader:
        commit(reader, 1)
        tercet.warp(2 * HOUR if gone == "records" else 8 * 24 * HOUR)
        [committed] = reader.committed([TopicPartition("orders", 0)], 20)
    assert committed.offset == (1 if gone == "records" else OFFSET_INVALID)
    assert writer.write("backlog") == [2]

    def resume(reset):
        with consumer(tercet.bootstrap, reset) as reader:
            reader.assign([TopicPartition("orders", 0)])
            return to_the_end(reader)

    assert resume("latest") == []
    assert resume("earliest") == (["backlog"] if gone == "records" else ["safe", "unread", "backlog"])
    [error] = resume("error")
    assert error.code() == KafkaError._AUTO_OFFSET_RESET
    assert ("Offset out of range" if gone == "records" else "No offset stored") in error.str()
    assert losses(tercet) == []


@pytest.mark.parametrize(("idempotent", "copies"), [(False, 2), (True, 1)])
def test_a_lost_response_repeats_the_write_unless_the_producer_is_idempotent(start, idempotent, copies):
    tercet = start()
    writer = Writer(tercet.bootstrap, config={"retries": 100, "enable.idempotence": idempotent})
    with tercet.rule("Produce", drop_response=True, times=1) as rule:
        assert writer.write("once") == [copies]
        rule.wait_hits(1)
    assert read(tercet.bootstrap) == ["safe"] + ["once"] * copies
    assert losses(tercet) == []


def test_a_new_leader_recognises_the_retry_of_a_write_whose_response_was_lost(start):
    tercet = start()
    writer = Writer(tercet.bootstrap, config={"retries": 1000, "enable.idempotence": True})
    tercet.rule("Produce", broker=1, drop_response=True)
    writer.send("once")
    tercet.wait_high_watermark("orders-0", 2)
    tercet.kill(1)
    assert writer.flush() == 1
    assert tercet.wait_leader("orders-0") == 2
    assert read(tercet.addresses[2]) == ["safe", "once"]
    assert losses(tercet) == []


def test_a_stalled_follower_stays_in_an_idle_isr_until_the_next_write(start):
    tercet = start()
    tercet.stall(3)
    # A follower that is behind is out within 3 s.
    with pytest.raises(TercetError) as waited:
        tercet.wait_isr("orders-0", without=3, timeout=3.5)
    assert waited.value.kind == "timed_out"

    assert Writer(tercet.bootstrap).write("held up") == [1]
    # It was acknowledged only because the follower had been removed.
    assert tercet.wait_high_watermark("orders-0", 2).isr == [1, 2]
    assert losses(tercet) == []


@contextlib.contextmanager
def apache_kafka(settings):
    with Kafka(settings) as kafka:
        admin = AdminClient(QUIET | {"bootstrap.servers": kafka.bootstrap})
        topics = {"orders": [[1, 2, 3]], "theirs": [[2, 3, 1], [3, 1, 2]]}
        asked = [NewTopic(name, len(brokers), replica_assignment=brokers) for name, brokers in topics.items()]
        for created in admin.create_topics(asked).values():
            created.result()
        assert Writer(kafka.bootstrap, config={"retries": 100, "enable.idempotence": True}).write("safe") == [0]
        yield kafka


def test_apache_kafka_also_freezes_on_losing_two_combined_nodes():
    with apache_kafka({"replica.lag.time.max.ms": "4000"}) as kafka:
        for node in kafka.processes[1:]:
            node.kill()
        only_node_1_is_left(kafka.brokers[0].address, 11_000)


def test_apache_kafka_also_loses_acks_1_writes_and_reuses_their_offsets():
    # A stopped follower may have one fetch under way. At a batch to a fetch, that can save only the first write.
    with apache_kafka({"replica.fetch.max.bytes": "1"}) as kafka:
        (leader, *followers), second = kafka.processes, kafka.brokers[1].address
        writer = Writer(kafka.bootstrap, acks=1).connected()
        until(lambda: read(kafka.bootstrap) == ["safe", "warm"], "the followers to catch up")
        for follower in followers:
            follower.send_signal(signal.SIGSTOP)
        assert writer.write("perhaps", "doomed") == [2, 3]
        leader.kill()
        for follower in followers:
            follower.send_signal(signal.SIGCONT)

        until(lambda: partitions(second) == [(2, [2, 3])], "a clean election", every=0.5)
        [offset] = Writer(second).write("next")
        assert offset <= 3
        assert read(second) == [*["safe", "warm", "perhaps"][:offset], "next"]
