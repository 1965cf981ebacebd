"""Clients that know nothing of Tercet write this repository's sources, and read them back."""

import threading

import pytest
from confluent_kafka import KafkaError, Producer

from harness import apache
from harness.batch import CODECS, stored_codecs
from harness.common import ROOT, run, until

# kcat skips empty lines.
LINES = [line for file in sorted(ROOT.glob("broker/**/*.rs")) for line in file.read_bytes().splitlines() if line]
TEXT = b"".join(line + b"\n" for line in LINES)


def read_back(tercet, topic):
    return run("kcat", "-C", "-b", tercet.bootstrap, "-t", topic, "-e", "-q", "-X", "fetch.wait.max.ms=10").stdout


def test_kcat(tercet):
    for codec in CODECS:
        run("kcat", "-P", "-b", tercet.bootstrap, "-t", codec, "-X", f"compression.codec={codec}", stdin=TEXT)
        assert read_back(tercet, codec) == TEXT
        assert codec in stored_codecs(tercet.brokers[0].log_dir, codec)


def test_confluent_kafka(tercet):
    for codec in CODECS:
        producer = Producer(
            {"bootstrap.servers": tercet.bootstrap, "compression.type": codec, "enable.idempotence": True}
        )
        for line in LINES:
            producer.produce(codec, line)
        assert producer.flush(60) == 0
        assert read_back(tercet, codec) == TEXT
        assert codec in stored_codecs(tercet.brokers[0].log_dir, codec)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.slow
def test_kafkas_console_producer(tercet, codec):
    options = ["--bootstrap-server", tercet.bootstrap, "--topic", "sources", "--compression-codec", codec]
    apache.tool("console-producer", *options, stdin=TEXT)
    assert read_back(tercet, "sources") == TEXT
    assert stored_codecs(tercet.brokers[0].log_dir, "sources") == {codec}


def test_acks_all_is_refused_with_two_brokers_down_and_accepted_after_healing(tercet):
    def write():
        errors = []
        producer = Producer({"bootstrap.servers": tercet.brokers[0].address, "acks": "all", "retries": 0})
        producer.produce("orders", b"x", on_delivery=lambda error, _: errors.append(error))
        assert producer.flush(60) == 0
        return errors[0] and errors[0].code()

    tercet.run("topics", "--create", "--topic", "orders")
    tercet.run("kill", 2)
    tercet.run("kill", 3)
    tercet.run("wait", "isr", "orders-0", "1")
    assert write() == KafkaError.NOT_ENOUGH_REPLICAS
    tercet.run("heal")
    tercet.run("wait", "healthy")
    assert write() is None


@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.slow)])
def test_failovers_lose_and_repeat_no_acknowledged_record(tercet, kills):
    tercet.run("topics", "--create", "--topic", "orders")
    producer = Producer({"bootstrap.servers": tercet.bootstrap, "enable.idempotence": True, "log_level": 0})
    outcomes, done = [], threading.Event()

    def write_steadily():
        number = 0
        while not done.wait(0.002):
            producer.produce("orders", b"%d" % number, on_delivery=lambda error, _: outcomes.append(error))
            producer.poll(0)
            number += 1

    def more_is_acknowledged():
        before = len(outcomes)
        until(lambda: len(outcomes) > before + 50, "writes to go on")

    writer = threading.Thread(target=write_steadily)
    writer.start()
    try:
        for kill in range(kills):
            more_is_acknowledged()
            tercet.run("kill", "controller" if kill % 2 else "leader:orders-0")
            more_is_acknowledged()
            tercet.run("heal")
            tercet.run("wait", "healthy")
    finally:
        done.set()
        writer.join()
    assert producer.flush(60) == 0
    assert not any(outcomes)
    assert read_back(tercet, "orders").split() == [b"%d" % number for number in range(len(outcomes))]
    assert len({(broker.log_dir / f"orders-0/{0:020}.log").read_bytes() for broker in tercet.brokers}) == 1
