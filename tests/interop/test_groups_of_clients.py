"""Each client, as an application would use it: in a group, and through kills."""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.batch import CODECS, stored_codecs
from harness.common import until
from harness.drivers import Driver, Group
from harness.tercet import Tercet

CLIENTS = ["java", "confluent-kafka", "kafka-python", "aiokafka", "kcat", "franz-go", "sarama", "kafkajs"]
QUICK_TO_INSTALL = CLIENTS[:5]
OF_BOTH_PROTOCOLS = ["java", "confluent-kafka", "franz-go"]
PARTITIONS = {0, 1, 2}


def case(client, *more, quick):
    return pytest.param(client, *more, marks=[] if client in quick else [pytest.mark.slow])


@pytest.fixture
def tercet():
    # kcat cannot say how many partitions it wants.
    with Tercet("--set", "num.partitions=3") as cluster:
        yield cluster


@pytest.fixture
def start(tercet):
    with contextlib.ExitStack() as drivers:
        yield lambda client, *options: drivers.enter_context(Driver(client, tercet.bootstrap, *options))


def join(start, client, *options):
    member = start(client, *options)
    member.tell("consume", "orders", "billing")
    return member


def wait_until_shared(*members):
    def shared():
        shares = [member.owns() for member in members]
        return all(shares) and sorted(itertools.chain(*shares)) == sorted(PARTITIONS)

    members[-1].wait(shared, f"{len(members)} members to share the partitions")


def words(label, count=30):
    # Padded, because some clients send a batch as it is unless compression shrinks it.
    return [f"{label}-{number}-{'x' * 100}" for number in range(count)]


@contextlib.contextmanager
def steady_writes(producer, acknowledged):
    done = threading.Event()

    def write():
        for turn in itertools.count():
            acknowledged.update(producer.produce("orders", "none", words(f"steady{turn}", 10)))
            if done.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writing.result()


@pytest.mark.parametrize(
    ("client", "option"),
    [case(it, "", quick=[]) for it in CLIENTS]
    + [case(it, "kip-848", quick=["confluent-kafka"]) for it in OF_BOTH_PROTOCOLS],
)
def test_a_group_of_two_reads_all_that_is_acknowledged_through_kills(tercet, start, client, option):
    group, producer, acknowledged = Group(tercet, "billing"), start(client), set()

    def wait_until_read(*members):
        wanted = acknowledged.copy()
        members[-1].wait(lambda: wanted <= {*first.records(), *second.records()}, "what was acknowledged to be read")

    def wait_until_committed():
        end = len(tercet.read("orders"))
        until(lambda: group.committed("orders") == end, "all to be committed", every=0.2)

    def write(label, codec="none"):
        sent = words(label)
        assert producer.produce("orders", codec, sent) == set(sent)
        acknowledged.update(sent)
        return sent

    def carries_on():
        before = len(acknowledged)
        producer.wait(lambda: len(acknowledged) >= before + 50, "writes to go on")
        wait_until_read(second)

    producer.create("orders")
    first = join(start, client, option)
    wait_until_shared(first)
    second = join(start, client, option)
    wait_until_shared(first, second)

    codecs = CODECS[:2] if client == "kafkajs" else CODECS
    for codec in codecs:
        write(codec, codec)
    log_dir = tercet.brokers[0].log_dir
    until(lambda: stored_codecs(log_dir, "orders") == set(codecs), "a batch in each codec to be stored")
    wait_until_read(first, second)
    assert first.records() and second.records()
    assert sorted(first.records() + second.records()) == sorted(acknowledged)
    wait_until_committed()

    with steady_writes(producer, acknowledged):
        for target in ["leader:orders-0", "coordinator:billing"]:
            carries_on()
            committed = group.committed("orders")
            tercet.run("kill", target)
            assert group.committed("orders") >= committed
            carries_on()
            tercet.run("heal")
            tercet.run("wait", "healthy")
    wait_until_read(first, second)
    assert acknowledged <= set(tercet.read("orders"))
    wait_until_committed()

    # The member that stays takes over from the other's offsets, and so reads nothing again.
    wait_until_shared(first, second)
    seen = len(second.records())
    first.close()
    wait_until_shared(second)
    last = write("last")
    wait_until_read(second)
    assert sorted(second.records()[seen:]) == sorted(last)
    second.close()
    assert [group.listing()[it] for it in ["GroupState", "GroupType"]] == ["Empty", "consumer" if option else "classic"]


@pytest.mark.slow
@pytest.mark.parametrize("client", OF_BOTH_PROTOCOLS)
def test_a_group_rolls_to_the_consumer_protocol_and_back(tercet, start, client):
    group, producer, acknowledged = Group(tercet, "billing"), start(client), set()
    producer.create("orders")
    members = [join(start, client), join(start, client)]
    wait_until_shared(*members)
    with steady_writes(producer, acknowledged):
        for option, kind in [("kip-848", "consumer"), ("kip-848", "consumer"), ("", "consumer"), ("", "classic")]:
            members.append(join(start, client, option))
            wait_until_shared(*members[-3:])
            if len(members) == 3:
                tercet.run("kill", "coordinator:billing")
                tercet.run("heal")
                tercet.run("wait", "healthy")
            members[-3].close()
            wait_until_shared(*members[-2:])
            tercet.run("wait", "group", "billing", "--members", 2)
            assert group.listing()["GroupType"] == kind
    members[-1].wait(lambda: acknowledged <= {it for member in members for it in member.records()}, "all to be read")


@pytest.mark.slow
def test_a_cooperative_member_keeps_the_partitions_that_do_not_move(tercet, start):
    start("java").create("orders")
    first = join(start, "java", "cooperative")
    wait_until_shared(first)
    second = join(start, "java", "cooperative")
    wait_until_shared(first, second)
    assert Group(tercet, "billing").describe()["ProtocolData"] == "cooperative-sticky"
    kept = first.owns()
    second.close()
    wait_until_shared(first)
    assert len(kept) == 2
    assert all(kept <= owned for owned in itertools.dropwhile(lambda owned: not owned, first.ownerships()))


@pytest.mark.slow
def test_a_static_member_returns_without_a_rebalance_and_fences_its_double(tercet, start):
    group, producer = Group(tercet, "billing"), start("java")
    producer.create("orders")
    steady, restarted = join(start, "java", "static=a"), join(start, "java", "static=b")
    wait_until_shared(steady, restarted)
    history, share = steady.ownerships(), restarted.owns()

    restarted.close()
    assert {member["GroupInstanceId"] for member in group.describe()["Members"]} == {"a", "b"}
    returned = join(start, "java", "static=b")
    returned.wait(lambda: returned.owns() == share, "the same partitions")

    # The next coordinator must know the member by its new id.
    tercet.run("kill", "coordinator:billing")
    sent = producer.produce("orders", "none", words("after"))
    returned.wait(lambda: group.committed("orders") == len(sent) == 30, "both members to commit")

    double = join(start, "java", "static=b")
    double.wait(lambda: double.owns() == share, "the same partitions")
    until(lambda: "FencedInstanceIdException" in "".join(returned.errors), "the older member to be fenced")
    assert steady.ownerships() == history
