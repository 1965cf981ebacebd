"""Our tools and Kafka's print the same and exit the same, against Tercet and against Kafka.

A script has one command a line. `{t}` is a topic of the test's own, and `{d}` its scratch directory.
"""

import json
import re
import signal
import struct
import subprocess

import pytest
from confluent_kafka import Producer

from both import Both, sorted_lines
from harness.batch import GZIP, batch
from harness.common import TERCET, run, until
from harness.tercet import Tercet

SERDE = "org.apache.kafka.common.serialization"


def sorted_configs(text):
    """Kafka prints a topic's settings in the order of a hash map."""
    return re.sub(r"(?<=Configs: ).*", lambda found: ",".join(sorted(found[0].split(","))), text)


def test_topics(both):
    both.agree("topics --create --topic {t} --partitions 3 --config retention.ms=60000", twin=True)
    both.agree("topics --create --topic {t}.a --replica-assignment 1:2,3:1", twin=True)
    both.agree(
        """
        topics --list --topic {t}.*
        topics --list --topic nothing
        topics --describe --topic {t}.*
        topics --describe --topic {t}.* --topics-with-overrides
        topics --describe --topic {t}.* --at-min-isr-partitions
        topics --describe --topic nothing --if-exists
        topics --create --topic {t} --if-not-exists
        topics --delete --topic nothing --if-exists
        topics --version
        """,
        normalize=sorted_configs,
    )
    both.agree(
        """
        topics --create --topic {t}
        topics --create --topic 'a b'
        topics --create --topic {t}_a
        topics --create --topic new --partitions 0
        topics --create --topic new --replication-factor 4
        topics --create --topic new --replica-assignment 1:9
        topics --create --topic new --config nope=1
        topics --create --topic new --config retention.ms=abc
        topics --create --topic new --config cleanup.policy=both
        topics --create --topic new.a --config segment.bytes=1000
        topics --create --topic {t} --if-not-exists --config log.segment.bytes=1048576
        topics --describe --topic nothing
        topics --delete --topic nothing
        topics --list --topic (
        topics --create --list
        topics --nope
        topics --help
        """,
        code=1,
    )
    both.agree("topics --delete --topic {t}.*", twin=True)


@pytest.mark.slow
def test_configs_of_topics(both):
    both.create()
    both.file("settings", "# A comment\r\nsegment.ms = 70000\r\ncleanup.policy=compact,delete\r\n")
    for change in [
        "--add-config retention.ms=86400000",
        "--add-config 'cleanup.policy=[compact,delete],min.cleanable.dirty.ratio = .25,'",
        "--delete-config 'cleanup.policy, retention.ms' --delete-config segment.ms",
        "--add-config-file {d}/settings --delete-config min.cleanable.dirty.ratio",
    ]:
        both.agree(f"configs --entity-type topics --entity-name {{t}} --alter {change}", twin=True)
        ours = both.agree("configs --topic {t} --describe").stdout.replace(both.topic.encode(), both.twin.encode())
        until(lambda ours=ours: both.ours("configs --topic {t} --describe", topic=both.twin).stdout == ours, change, 5)
        # Ours returns once every broker has the change. Kafka's does not wait.
        both.ours(f"configs --topic {{t}} --alter {change}", topic=both.twin)
    both.agree(
        """
        configs --describe --topic {t} --all
        configs --describe --entity-type topics
        configs --describe --topic nothing
        configs --alter --topic {t} --delete-config nope
        """
    )
    both.agree(
        """
        configs --alter --topic {t} --add-config retention.sm=1
        configs --alter --topic {t} --add-config retention.ms=soon
        configs --alter --topic {t} --add-config retention.ms=
        configs --alter --topic {t} --add-config log.segment.bytes=1048576
        configs --alter --topic {t} --add-config segment.bytes=1000
        configs --alter --topic {t} --add-config cleanup.policy=compact,delete
        configs --alter --topic {t} --add-config 'a b=1'
        configs --alter --topic {t} --add-config segment.ms=1 --add-config retention.ms=1
        configs --alter --topic {t} --add-config segment.ms=1 --delete-config segment.ms
        configs --alter --topic {t} --add-config segment.ms=1 --add-config-file {d}/settings
        configs --alter --topic {t} --add-config-file {d}/missing
        configs --alter --topic {t}
        configs --alter --topic nothing --add-config segment.ms=1
        configs --alter --entity-type topics --add-config segment.ms=1
        configs --describe --topic nothing --all
        configs --describe --topic 'a b'
        configs --describe --topic {t} --entity-type topics
        configs --describe --topic {t} --delete-config segment.ms
        configs --describe --entity-type topics --entity-default
        configs --describe --entity-type topic
        configs --describe
        configs --topic {t}
        """,
        code=1,
    )


@pytest.mark.slow
def test_configs_of_brokers(both):
    both.agree(
        """
        configs --alter --broker 2 --add-config log.cleaner.backoff.ms=14000
        configs --alter --entity-type brokers --entity-default --add-config log.retention.bytes=9000000000
        configs --describe --entity-type brokers
        configs --describe --entity-type brokers --entity-name 2
        configs --describe --broker 2 --all
        configs --describe --broker-defaults --all
        configs --describe --broker 9
        configs --alter --broker 2 --delete-config log.cleaner.backoff.ms
        configs --alter --broker-defaults --delete-config log.retention.bytes
        configs --describe --entity-type brokers
        """
    )
    both.agree(
        """
        configs --alter --broker 2 --add-config log.retention.ms=soon
        configs --alter --broker two --add-config log.retention.ms=1
        configs --alter --entity-type brokers --add-config log.retention.ms=1
        configs --describe --broker 1 --broker-defaults
        """,
        code=1,
    )


EVERY_COLUMN = " ".join(
    f"--formatter-property print.{column}=true" for column in ["partition", "offset", "headers", "key", "epoch"]
)


@pytest.mark.parametrize(
    ("options", "lines", "code"),
    [
        ("", "one\n\n two \r\nnaïve\tlast", 0),
        ("--sync --compression-codec", "a\nb\n", 0),
        ("--compression-codec zstd --request-required-acks 1 --batch-size 10 --timeout 5", "a\nb\n", 0),
        ("--property parse.key=true --property key.separator=: --property null.marker=N", "a:b:c\nN:N\n:\n", 0),
        ("--reader-property parse.key=true --reader-property parse.headers=TRUE", "h:1,i::,\tk\tv\n", 0),
        ("--reader-config {d}/reader --producer.config {d}/empty --producer-property acks=all", "a;b=c\tv\nw\n", 0),
        ("--command-property max.request.size=200", f"a\n{'b' * 300}\nc\n", 0),
        ("--reader-property parse.key=true", "k\tsent\nno key\nk\tunsent\n", 1),
        ("--reader-property parse.headers=true", "h\tv\n", 1),
        ("--reader-property null.marker=,", "a\n", 1),
        ("--property a=b --reader-property c=d", "a\n", 1),
        ("--compression-codec zip", "a\n", 1),
        ("--request-required-acks 2", "a\n", 1),
        ("--command-property acks=1 --command-property enable.idempotence=true", "a\n", 1),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.slow
def test_console_producer(both, options, lines, code):
    both.create("--replication-factor 1")
    both.file("reader", "parse.headers=true\nheaders.separator=[;|]\nheaders.key.separator==\nignore.error=true\n")
    both.file("empty", "")
    both.agree(f"console-producer --topic {{t}} {options}", code, lines.encode(), twin=True)

    def stored(topic):
        count = int(both.ours("get-offsets --topic {t}", topic=topic).stdout.split(b":")[2])
        read = f"console-consumer --topic {{t}} --from-beginning --max-messages {count} {EVERY_COLUMN}"
        return both.ours(read, topic=topic).stdout

    assert stored(both.topic) == stored(both.twin)


def test_console_producer_partitions_by_key_and_survives_refusals(both):
    both.create("--partitions 5 --config cleanup.policy=compact")
    keyed = "".join(f"key{number}\tv\n" for number in range(50)).encode()
    both.agree("console-producer --topic {t} --reader-property parse.key=true", stdin=keyed, twin=True)
    both.agree("console-producer --topic {t}\nconsole-producer --topic 'a b'", stdin=b"keyless\n", twin=True)
    both.agree("console-producer --topic {t} --sync\nconsole-producer", code=1, stdin=b"keyless\n", twin=True)
    both.agree("get-offsets --topic {t}", twin=True)


@pytest.mark.slow
def test_console_consumer(both):
    both.create()
    reader = "--property parse.key=true --property parse.headers=true --property null.marker=N"
    both.ours(f"console-producer --topic {{t}} {reader}", b"a:1,b:N\tkey1\t12345678\nN\tN\tN\nN\tkey3\t\xff\\ 45678\n")
    both.file("formatter", "print.key=true\nkey.separator=\\ |\\u0020\nline.separator=;\nnull.literal=-\n")
    read = "console-consumer --topic {t} --partition 0"
    everything = f"{read} --from-beginning --max-messages 3"
    both.agree(
        f"""
        {everything}
        {everything} {EVERY_COLUMN} --formatter-property print.timestamp=true --formatter-property print.delivery=true
        {everything} --property print.value=false --property print.headers=true --property headers.separator=+
        {everything} --formatter-config {{d}}/formatter --consumer-property client.id=me --enable-systest-events
        {everything} --formatter-property print.value=false
        {everything} --formatter org.apache.kafka.tools.consumer.NoOpMessageFormatter
        {everything} --key-deserializer {SERDE}.IntegerDeserializer --property print.key=true
        {everything} --key-deserializer {SERDE}.FloatDeserializer --property print.key=true
        {everything} --value-deserializer {SERDE}.DoubleDeserializer --skip-message-on-error
        {everything} --value-deserializer {SERDE}.BytesDeserializer
        {everything} --value-deserializer {SERDE}.StringDeserializer --isolation-level read_committed
        {everything} --value-deserializer Nope
        {read} --offset 2 --max-messages 1
        {read} --offset EARLIEST --max-messages 0
        {read} --offset 99 --timeout-ms 200
        {read} --offset 99 --command-property auto.offset.reset=earliest --max-messages 1
        {read} --offset 99 --command-property auto.offset.reset=none
        {read} --timeout-ms 200
        console-consumer --topic {{t}} --partition 9 --timeout-ms 200
        console-consumer --topic 'a b' --partition 0
        """
    )
    both.agree(
        f"""
        {everything} --value-deserializer {SERDE}.LongDeserializer --property print.key=true
        {everything} --formatter Nope
        {everything} --offset 1
        {everything} --command-property auto.offset.reset=latest
        {everything} --property a=b --formatter-property c=d
        {read} --offset -1
        {read} --group g
        {read} --isolation-level dirty
        {read} --max-messages many
        console-consumer --topic {{t}} --offset 1
        console-consumer --topic {{t}} --include {{t}}
        console-consumer --include {{t}} --partition 0
        """,
        code=1,
    )


@pytest.mark.slow
def test_console_consumer_reads_what_a_group_would_and_skips_what_was_aborted(java, kafka, tmp_path):
    both = Both(java, tmp_path, kafka)
    both.create("--partitions 2")
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "transactional.id": both.topic})
    producer.init_transactions()
    for number, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        for partition in (0, 1):
            producer.produce(both.topic, f"{number} in {partition}".encode(), partition=partition)
        producer.flush()
        end()
    both.ours("console-producer --topic {t}", b"last\n")
    both.agree(
        """
        console-consumer --topic {t} --from-beginning --max-messages 9
        console-consumer --include {t}|nothing --from-beginning --max-messages 5 --isolation-level read_committed
        """,
        normalize=sorted_lines,
    )
    files = ",".join(map(str, kafka.brokers[0].log_dir.glob(f"{both.topic}-0/0*")))
    dumped = both.agree(f"dump-log --print-data-log --files {files}").stdout
    assert b"endTxnMarker: ABORT" in dumped and b"lastStableOffset" in dumped


@pytest.mark.slow
def test_get_offsets(both):
    both.create("--partitions 12 --replication-factor 1")
    both.ours("console-producer --topic {t} --property parse.key=true", b"a\t1\nb\t2\nc\t3\na\t4\n")
    times = ["earliest", "-1", "max-timestamp", "-4", "latest-tiered", "-6", "-7", "0", "9999999999999"]
    both.agree("\n".join(f"get-offsets --topic {{t}} --time {time}" for time in times))
    both.agree(
        """
        get-offsets --exclude-internal-topics
        get-offsets --topic {t} --partitions 0,11,99
        get-offsets --topic-partitions {t}:1,{t}:3-5,{t}:10-
        get-offsets --topic-partitions :-1
        """
    )
    both.agree(
        """
        get-offsets --topic nothing
        get-offsets --topic {t} --partitions 99
        get-offsets --topic {t} --partitions one
        get-offsets --topic {t} --time yesterday
        get-offsets --topic {t} --topic-partitions {t}
        get-offsets --topic-partitions {t}:1:2
        """,
        code=1,
    )


@pytest.mark.slow
def test_delete_records(both):
    both.create("--partitions 3")
    both.ours("topics --create --topic {t}c --config cleanup.policy=compact")
    both.ours("console-producer --topic {t} --sync", b"v\n" * 9)

    def agree(*entries, code=0, **fields):
        partitions = [dict(zip(["topic", "partition", "offset"], entry, strict=False)) for entry in entries]
        both.file("offsets", json.dumps({"partitions": partitions, **fields}))
        # The order of Kafka's lines changes from one JVM to the next.
        both.agree("delete-records --offset-json-file {d}/offsets", code, normalize=sorted_lines)

    topic = both.topic
    agree((topic, 0, 2), (topic, 1, -1), (topic, 2, 99), (topic + "c", 0, 0), version=1)
    agree((topic, 0, 1), (topic, 1, -5))
    agree()
    agree((topic, 0, 3), (topic, 0, 3), code=1)
    agree((topic, 0, 3), version=2, code=1)
    agree((topic, 0, "3"), code=1)
    agree((topic, 0), code=1)
    assert both.agree("get-offsets --topic {t} --time earliest").stdout.split()[0].endswith(b":0:2")
    both.file("offsets", "{")
    both.agree("delete-records --offset-json-file {d}/offsets\ndelete-records --offset-json-file {d}/none", code=1)


@pytest.mark.slow
def test_log_dirs(both):
    both.create("--partitions 14 --replication-factor 1")
    both.ours("console-producer --topic {t} --sync", b"v\n" * 5)
    both.agree(
        f"""
        log-dirs --describe --topic-list {{t}},{both.twin},nothing
        log-dirs --describe --topic-list {{t}} --broker-list 3,1
        log-dirs --describe --topic-list nothing
        """
    )
    both.agree("log-dirs --describe --broker-list 1,7\nlog-dirs --describe --broker-list one\nlog-dirs", code=1)


def test_dump_log_of_a_brokers_files(both):
    settings = "--config internal.segment.bytes=400 --config index.interval.bytes=100"
    both.create(f"--replica-assignment 1 {settings} --config message.timestamp.type=LogAppendTime")
    reader = "--property parse.key=true --property parse.headers=true --property null.marker=N"
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] * 2:
        both.ours(f"console-producer --topic {{t}} {reader} --compression-codec {codec}", b"a:1,b:2\tk\tv\nN\tN\tN\n")
    paths = sorted((both.cluster.brokers[0].log_dir / f"{both.topic}-0").iterdir())
    assert {".log", ".index", ".timeindex", ".snapshot"} <= {path.suffix for path in paths}
    dump = f"dump-log --files {','.join(map(str, paths))}"
    both.agree(
        f"""
        {dump}
        {dump} --print-data-log
        {dump} --deep-iteration --verify-index-only
        {dump} --print-data-log --skip-record-metadata
        {dump} --deep-iteration --skip-record-metadata
        {dump} --max-bytes 200
        dump-log --index-sanity-check --files {paths[0]},{paths[2]}
        """
    )


FIRST = batch([(b"k", b"v"), (None, b"\xff")], producer=(7, 1, 2**31 - 1))
SECOND = struct.pack(">q", 2) + batch([(b"k", None)], attributes=GZIP | 0x40)[8:]
LOG = FIRST + SECOND


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("name", "content", "code", "byte"),
    [
        ("1.log", b"", 0, 0),
        ("1.log", LOG[:-1], 0, len(FIRST)),
        ("1.log", FIRST + SECOND[:17], 0, len(FIRST)),
        ("1.log", FIRST + bytes(17), 0, len(FIRST)),
        ("1.log", FIRST + bytes(100), 1, len(FIRST)),
        ("1.log", flipped(LOG, 20), 0, 0),
        ("1.log", flipped(LOG, len(FIRST) + 61), 1, len(FIRST)),
        ("1.log", b"This is not a segment, but some text.\n", 0, 0),
        ("1.log", b"\xff" * 100, 1, 0),
        ("server.log", LOG, 1, 0),
        ("0.index", b"abc", 0, 0),
        ("0.index", struct.pack(">ii", 1, 0) + b"abc", 0, 8),
        ("0.index", struct.pack(">iiii", 1, 0, 5, len(FIRST)), 0, 8),
        ("0.index", struct.pack(">iiii", 1, 0, 2, 9999), 1, 8),
        ("0.index", bytes(800), 0, 0),
        ("0.timeindex", b"", 0, 0),
        ("0.timeindex", struct.pack(">qi", 5, 1) + b"abc", 0, 12),
        ("0.timeindex", struct.pack(">qi", 5, 9), 0, 0),
        ("0.snapshot", b"", 0, 0),
        ("0.snapshot", struct.pack(">hii", 1, 0, 2) + bytes(50), 0, 56),
        ("0.snapshot", struct.pack(">hii", 1, 0, 1) + bytes(46), 0, 6),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else value,
)
@pytest.mark.slow
def test_dump_log_says_where_a_file_is_damaged(java, tmp_path, name, content, code, byte):
    both = Both(java, tmp_path)
    both.file("0.log", LOG)
    both.file("0.index", b"")
    both.file(name, content)
    ours = both.agree(f"dump-log --print-data-log --files {{d}}//0.log,{{d}}/{name}", code)
    assert re.search(rf"at byte {byte}\b", ours.stderr.decode())


@pytest.mark.slow
def test_dump_log_does_not_take_text_for_a_torn_batch(java, tmp_path):
    both = Both(java, tmp_path)
    both.file("0.log", "This is not a segment, but some text.\n")
    said = both.ours("dump-log --files {d}/0.log").stderr
    assert b"magic" in said and b"cut short" not in said


@pytest.mark.slow
def test_dump_log_refuses_what_kafkas_refuses(java, tmp_path):
    both = Both(java, tmp_path)
    both.file("0.log", LOG)
    both.file("0.index", struct.pack(">ii", 1, 0) + b"abc")
    both.file("0.timeindex", struct.pack(">qiqi", 5, 1, 0, 0))
    both.file("1.index", b"")
    both.agree(
        """
        dump-log --index-sanity-check --files {d}/0.index
        dump-log --index-sanity-check --files {d}/0.timeindex
        dump-log --max-message-size 20 --files {d}/0.index
        dump-log --files {d}/1.index
        dump-log --files {d}/2.log,{d}/0.log
        dump-log --print-data-log
        """,
        code=1,
    )


@pytest.mark.slow
def test_hints_name_the_right_way_and_lenient_allows_the_wrong_one(java, shared_tercet, tmp_path):
    steps = [
        ("topics --create --topic {t}a --config log.segment.bytes=1048576", b"called segment.bytes"),
        ("topics --create --topic {t}b --config segment.bytes=1000", b"internal.segment.bytes"),
        ("configs --alter --topic {t} --add-config log.retention.ms=9000000", b"called retention.ms"),
        ("configs --alter --topic {t} --add-config segment.bytes=1000", b"internal.segment.bytes"),
        ("console-producer --topic {t} --sync", b"parse.key=true"),
    ]
    with Tercet("--lenient") as cluster:
        strict, lenient = Both(java, tmp_path, shared_tercet), Both(java, tmp_path, cluster)
        strict.create("--config cleanup.policy=compact")
        lenient.create("--config cleanup.policy=compact")
        for line, right_way in steps:
            refused = strict.ours(line, b"keyless\n", check=False)
            assert refused.returncode == 1 and right_way in refused.stderr and b"--lenient" in refused.stderr
            assert not lenient.ours(line, b"keyless\n").stderr
        assert len(lenient.ours("topics --list").stdout.split()) == 4
    alter = "configs --alter --topic {t} --add-config-file /dev/stdin"
    assert b"Did you mean retention.ms?" in strict.ours(alter, b"retention.sm=1", check=False).stderr
    assert b"no effect" in strict.ours(alter, "local.retention.ms=-2\r\n".encode("utf-16")).stderr


def test_lines_flow_as_they_are_typed_until_ctrl_c(java, shared_tercet, tmp_path):
    both = Both(java, tmp_path, shared_tercet)
    both.create("--partitions 3")
    read = both.words("console-consumer --topic {t} --from-beginning --formatter-property print.partition=true")
    pipe = subprocess.PIPE
    with (
        subprocess.Popen([TERCET, *read, "--timeout-ms", "30000"], stdout=pipe, stderr=pipe) as consumer,
        subprocess.Popen([TERCET, *both.words("console-producer --topic {t}")], stdin=pipe, bufsize=0) as producer,
    ):
        printed = []
        for _ in range(3):
            producer.stdin.write(b"line\n")
            printed.append(consumer.stdout.readline())
        consumer.send_signal(signal.SIGINT)
        assert (consumer.stderr.read(), consumer.wait()) == (b"Processed a total of 3 messages\n", 130)
    assert sorted(printed) == [b"Partition:%d\tline\n" % partition for partition in range(3)]


def test_console_consumer_goes_back_to_where_a_new_leaders_log_differs(java, tercet, tmp_path):
    both = Both(java, tmp_path, tercet)
    both.create("--replica-assignment 1:2 --config min.insync.replicas=1 --config unclean.leader.election.enable=true")
    both.ours("console-producer --topic {t}", b"kept\n")
    tercet.run("stop", 2)
    both.ours("console-producer --topic {t}", b"lost\n")
    read = both.words("console-consumer --topic {t} --from-beginning --max-messages 4 --timeout-ms 30000")
    with subprocess.Popen([TERCET, *read], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as consumer:
        assert [consumer.stdout.readline() for _ in range(2)] == [b"kept\n", b"lost\n"]
        # The new log grows past the consumer's position, so only the epochs can give the truncation away.
        consumer.send_signal(signal.SIGSTOP)
        try:
            tercet.run("stop", 1)
            tercet.run("start", 2)
            both.ours("console-producer --topic {t}", b"new\nnewer\n")
        finally:
            consumer.send_signal(signal.SIGCONT)
        assert consumer.stdout.read() == b"new\nnewer\n"
        assert b"was truncated" in consumer.stderr.read()


def test_console_producer_gives_up_after_its_retries(tercet):
    tercet.run("topics", "--create", "--topic", "pair", "--replica-assignment", "1:2")
    tercet.run("stop", 2)
    refused = tercet.run("console-producer", "--topic", "pair", "--retry-backoff-ms", 10, stdin=b"a\nb\n")
    assert refused.stderr.startswith(b"Error when sending lines 1 to 2 to topic pair: NOT_ENOUGH_REPLICAS")


def test_kafka_topics_describes_as_ours_does(tercet, java):
    tercet.run("topics", "--create", "--topic", "orders", "--partitions", 4, "--config", "retention.ms=60000")
    tercet.run("topics", "--create", "--topic", "lonely", "--replica-assignment", "3")
    tercet.run("topics", "--create", "--topic", "pair", "--replica-assignment", "1:3", "--config", "segment.ms=9000")
    tercet.run("stop", 3)
    tercet.run("wait", "isr", "pair-0", "1")
    server = ["--bootstrap-server", tercet.brokers[0].address]
    for filters in [[], ["--under-replicated-partitions"], ["--unavailable-partitions", "--at-min-isr-partitions"]]:
        theirs = java.run("topics", *server, "--describe", *filters).stdout.decode()
        assert "Topic: lonely" in theirs
        assert tercet.run("topics", "--describe", *filters).stdout.decode() == theirs


def test_dump_log_finds_logs_and_indexes_valid(tercet, java):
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

    dumped = java.run("dump-log", "--deep-iteration", "--files", ",".join(map(str, files)))
    # Kafka's tool says this of every segment but the first, its own too.
    assert not re.sub(rb"Non-consecutive offsets in .*\n  -1 is followed by \d+\n", b"", dumped.stderr)
    assert b"isvalid: false" not in dumped.stdout and b"invalid bytes" not in dumped.stdout
    assert dumped.stdout.count(b"\n| offset: ") == 3 * 1000

    checked = java.run("dump-log", "--index-sanity-check", "--files", ",".join(map(str, indexes)))
    assert checked.stdout.count(b"passed sanity check") == len(indexes)
