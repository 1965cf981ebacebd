"""Kafka's own tools, run against Tercet."""

import re

from harness import apache
from harness.common import run


def test_kafka_topics_describes_as_ours_does(tercet):
    tercet.run("topics", "--create", "--topic", "orders", "--partitions", 4, "--config", "retention.ms=60000")
    tercet.run("topics", "--create", "--topic", "lonely", "--replica-assignment", "3")
    tercet.run("topics", "--create", "--topic", "pair", "--replica-assignment", "1:3", "--config", "segment.ms=9000")
    tercet.run("stop", 3)
    tercet.run("wait", "isr", "pair-0", "1")
    server = ["--bootstrap-server", tercet.brokers[0].address]
    for filters in [[], ["--under-replicated-partitions"], ["--unavailable-partitions", "--at-min-isr-partitions"]]:
        theirs = apache.tool("topics", *server, "--describe", *filters).stdout.decode()
        assert "Topic: lonely" in theirs
        assert tercet.run("topics", "--describe", *filters).stdout.decode() == theirs


def test_dump_log_finds_logs_and_indexes_valid(tercet):
    tercet.run("topics", "--create", "--topic", "orders", "--config", "segment.bytes=1048576")
    tercet.run("load", "orders", "--count", 900, "--size", "3KiB")
    run("kcat", "-P", "-b", tercet.bootstrap, "-t", "orders", "-z", "lz4", stdin=b"last\n" * 100)
    # A clean stop trims the active segment's indexes.
    for broker in (3, 2, 1):
        tercet.run("stop", broker)
    files = [file for broker in tercet.brokers for file in sorted(broker.log_dir.glob("orders-0/0*"))]
    logs = [file for file in files if file.suffix == ".log"]
    indexes = [file for file in files if file.suffix in (".index", ".timeindex")]
    assert len(logs) >= 9

    dumped = apache.tool("dump-log", "--deep-iteration", "--files", ",".join(map(str, files)))
    # Kafka's tool says this of every segment but the first, its own too.
    assert not re.sub(rb"Non-consecutive offsets in .*\n  -1 is followed by \d+\n", b"", dumped.stderr)
    assert b"isvalid: false" not in dumped.stdout and b"invalid bytes" not in dumped.stdout
    assert dumped.stdout.count(b"\n| offset: ") == 3 * 1000

    checked = apache.tool("dump-log", "--index-sanity-check", "--files", ",".join(map(str, indexes)))
    assert checked.stdout.count(b"passed sanity check") == len(indexes)
