"""Apache Kafka and Tercet get the same batches and settings, and end up with the same files."""

import contextlib
import shutil
import time

import pytest

from harness.apache import Kafka
from harness.batch import GZIP, TIMESTAMP, batch
from harness.common import TERCET, run, until
from harness.tercet import Tercet
from harness.wire import Connection

pytestmark = pytest.mark.slow
EAGER = {"log.cleaner.backoff.ms": "50", "log.retention.check.interval.ms": "50", "log.initial.task.delay.ms": "0"}
# Nothing is removed until a test changes these, so both sides decide from the same finished log.
SMALL = {"internal.segment.bytes": 400, "index.interval.bytes": 100, "retention.ms": -1, "min.insync.replicas": 1}
COMPACT = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0}
KINDS = (".log", ".index", ".timeindex")
TOPIC_RESOURCE = 2
HOUR_MS = 3_600_000


class Partition:
    """A topic with one replica, on broker 1."""

    def __init__(self, cluster, name, settings):
        self.broker, self.name = cluster.brokers[0], name
        self.dir = self.broker.log_dir / f"{name}-0"
        topic = {"Name": name, "NumPartitions": -1, "ReplicationFactor": -1, "Configs": configs(SMALL | settings)}
        topic["Assignments"] = [{"PartitionIndex": 0, "BrokerIds": [1]}]
        assert self.ask("CreateTopics", 7, Topics=[topic], timeoutMs=9000)["Topics"][0]["ErrorCode"] == 0
        self.await_leader()

    def ask(self, api, version, **body):
        with Connection(self.broker.address) as connection:
            return connection.ask(api, version, **body)

    def await_leader(self):
        until(lambda: self.offset_at(-1) >= 0, "a leader")

    def offset_at(self, timestamp):
        topics = [{"Name": self.name, "Partitions": [{"PartitionIndex": 0, "Timestamp": timestamp}]}]
        return self.ask("ListOffsets", 1, ReplicaId=-1, Topics=topics)["Topics"][0]["Partitions"][0]["Offset"]

    def produce(self, batches):
        for records in batches:
            data = [{"Name": self.name, "PartitionData": [{"Index": 0, "Records": records}]}]
            response = self.ask("Produce", 9, TransactionalId=None, Acks=-1, TimeoutMs=9000, TopicData=data)
            assert response["Responses"][0]["PartitionResponses"][0]["ErrorCode"] == 0

    def fetch(self, offset):
        partition = {"Partition": 0, "FetchOffset": offset, "PartitionMaxBytes": 1 << 20}
        response = self.ask("Fetch", 11, ReplicaId=-1, Topics=[{"Topic": self.name, "Partitions": [partition]}])
        found = response["Responses"][0]["Partitions"][0]
        return found["ErrorCode"], found["Records"] or b""

    def alter(self, settings):
        resource = {"ResourceType": TOPIC_RESOURCE, "ResourceName": self.name, "Configs": configs(settings)}
        assert self.ask("IncrementalAlterConfigs", 1, Resources=[resource])["Responses"][0]["ErrorCode"] == 0

    def delete_records(self, offset):
        topics = [{"Name": self.name, "Partitions": [{"PartitionIndex": 0, "Offset": offset}]}]
        response = self.ask("DeleteRecords", 2, Topics=topics, TimeoutMs=9000)
        assert response["Topics"][0]["Partitions"][0]["LowWatermark"] == offset

    def paths(self, *kinds):
        return sorted(path for path in self.dir.iterdir() if path.suffix in kinds)

    def bases(self):
        return [int(path.stem) for path in self.paths(".log")]

    def files(self):
        """Each segment file's size and bytes. An active index's megabytes of zeros are left off."""
        paths, active = self.paths(*KINDS), self.paths(".log")[-1]
        if not active.stat().st_size:
            # Kafka creates an empty active segment's indexes only when it first needs them.
            paths = [path for path in paths if path.stem != active.stem or path == active]
        contents = {path.name: path.read_bytes() for path in paths}
        return {name: (len(content), content.rstrip(b"\0").hex()) for name, content in contents.items()}

    def await_cleaning(self):
        checkpoint, line = self.broker.log_dir / "cleaner-offset-checkpoint", f"{self.name} 0 {self.bases()[-1]}"
        until(lambda: line in checkpoint.read_text().splitlines(), "a pass of the cleaner")


def configs(settings):
    return [{"Name": name, "Value": str(value)} for name, value in settings.items()]


def assert_soon_same(theirs, ours, view=Partition.files):
    """Kafka has finished. Tercet may still be at work."""

    def agree():
        with contextlib.suppress(FileNotFoundError, IndexError):
            return view(ours) == view(theirs)

    with contextlib.suppress(TimeoutError):
        until(agree, "the same files", seconds=10, every=0.1)
    assert view(ours) == view(theirs)


def keyed(keys, timestamp=TIMESTAMP, **fields):
    """A letter is a key with a value, its capital a tombstone and `-` no key. One value makes 100 bytes."""
    records = [(None if key == "-" else key.lower().encode(), None if key.isupper() else b"x" * 31) for key in keys]
    return batch(records, timestamp, **fields)


def series(words):
    return [keyed(keys, TIMESTAMP + 10 * number) for number, keys in enumerate(words.split())]


# Several records to a batch, compression, a producer id, and timestamps that go back.
MIXED = [
    *series("a bc - dEf a b cc a"),
    keyed("abcdefgh", TIMESTAMP + 500, attributes=GZIP),
    keyed("gh", TIMESTAMP - 500, producer=(7, 0, 0)),
    keyed("i", TIMESTAMP + 900, producer=(7, 0, 2)),
    *series("j i k l m"),
]


@pytest.fixture(scope="module")
def clusters():
    with Kafka(EAGER) as kafka, Tercet(*(f"--set={name}={value}" for name, value in EAGER.items())) as tercet:
        yield kafka, tercet


@pytest.fixture
def filled(clusters, request):
    """Makes the same topic on both sides, and returns Kafka's and then Tercet's."""

    def fill(batches, settings=None):
        name = request.node.name.replace("[", ".").rstrip("]")
        pair = [Partition(cluster, name, settings or {}) for cluster in clusters]
        for side in pair:
            side.produce(batches)
        return pair

    return fill


ROLLING = {
    "size": {},
    "age": {"internal.segment.bytes": 9999, "segment.ms": 25},
    "index": {"internal.segment.bytes": 9999, "segment.index.bytes": 48, "index.interval.bytes": 0},
}


@pytest.mark.parametrize("cause", ROLLING)
def test_appends_make_the_same_segments(filled, cause):
    theirs, ours = filled(MIXED, ROLLING[cause])
    assert len(theirs.bases()) > 2
    assert ours.files() == theirs.files()


# The hours since each of three segments was stamped, a change of settings, and the segments that it leaves.
RETENTION = {
    "time": ([9, 1, 0], {"retention.ms": 2 * HOUR_MS}, [4, 8]),
    "time-takes-the-active": ([9, 9, 9], {"retention.ms": HOUR_MS}, [9]),
    "future-shields": ([9, -0.5, 9], {"retention.ms": HOUR_MS}, [4, 8]),
    "size-500": ([0, 0, 0], {"retention.bytes": 500}, [4, 8]),
    "size-101": ([0, 0, 0], {"retention.bytes": 101}, [4, 8]),
    "size-100": ([0, 0, 0], {"retention.bytes": 100}, [8]),
    "size-0": ([0, 0, 0], {"retention.bytes": 0}, [9]),
    "with-compact": ([9, 1, 0], {"retention.ms": 2 * HOUR_MS, "cleanup.policy": "compact,delete"}, [4, 8]),
}


@pytest.mark.parametrize("case", RETENTION)
def test_retention_leaves_the_same_segments(filled, case):
    hours, settings, bases = RETENTION[case]
    now = int(time.time() * 1000)
    batches = [keyed(key, now - int(hours[number // 4] * HOUR_MS)) for number, key in enumerate("abcdefghi")]
    theirs, ours = filled(batches, {"min.cleanable.dirty.ratio": 1})
    for side in theirs, ours:
        side.alter(settings)
    until(lambda: theirs.bases() == bases and theirs.offset_at(-2) == bases[0], "retention")
    assert_soon_same(theirs, ours)
    assert (ours.offset_at(-2), ours.offset_at(-1)) == (bases[0], 9)


def test_deleted_records_take_the_same_segments(filled):
    theirs, ours = filled(series("a b c d ef g h i j k"))
    for side in theirs, ours:
        side.delete_records(5)
    until(lambda: theirs.bases()[0] == 4, "retention")
    assert_soon_same(theirs, ours)
    assert [ours.fetch(offset) for offset in (4, 5)] == [theirs.fetch(offset) for offset in (4, 5)]


COMPACTION = {
    "emptied-and-merged": series("a b a b a b a b a b a b c"),
    "rebuilt": series("abc - bd cea ff g-h ga z"),
    "bare-headers": [keyed("ab", producer=(7, 0, 0)), keyed("c", producer=(7, 0, 2)), *series("a b c d - z z z z")],
    "compressed": [keyed("abcdefgh", attributes=GZIP), keyed("ij", attributes=GZIP), *series("b d f h z z")],
}


@pytest.mark.parametrize("case", COMPACTION)
def test_two_passes_of_the_cleaner_leave_the_same_bytes(filled, case):
    theirs, ours = filled(COMPACTION[case])
    # A batch of this size always starts a segment, and so makes one more dirty.
    for step in (lambda side: side.alter(COMPACT), lambda side: side.produce([keyed("stuvwxyz")])):
        for side in theirs, ours:
            step(side)
        theirs.await_cleaning()
        assert_soon_same(theirs, ours)
    offsets = range(theirs.offset_at(-1))
    assert [ours.fetch(offset) for offset in offsets] == [theirs.fetch(offset) for offset in offsets]


def test_a_tombstone_outlives_the_same_passes(filled, java):
    def records(side):
        """Not the bytes, which hold the time of each side's own pass."""
        dump = java.run("dump-log", "--print-data-log", "--files", ",".join(map(str, side.paths(".log"))))
        return side.bases(), [line for line in dump.stdout.decode().splitlines() if line.startswith("|")]

    theirs, ours = filled(series("a b cA B d c e f g h"), {"delete.retention.ms": 0})
    for step, tombstones in (lambda side: side.alter(COMPACT), 2), (lambda side: side.produce([keyed("stuvwxyz")]), 0):
        for side in theirs, ours:
            step(side)
        theirs.await_cleaning()
        assert_soon_same(theirs, ours, records)
        assert sum("valueSize: -1" in line for line in records(ours)[1]) == tombstones


def compacted(filled):
    pair = filled(MIXED)
    for side in pair:
        side.alter(COMPACT)
    for side in pair:
        side.await_cleaning()
    return pair


def test_both_dump_logs_print_the_same_for_the_files_of_both(filled, java):
    for side in compacted(filled):
        for kind, flags in (".log", []), (".log", ["--print-data-log"]), (".index", []), (".timeindex", []):
            args = [*flags, "--files", ",".join(map(str, side.paths(kind)))]
            theirs, ours = java.run("dump-log", *args), run(TERCET, "dump-log", *args, check=False)
            assert (ours.stdout.decode(), ours.returncode) == (theirs.stdout.decode(), theirs.returncode)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_tercet_serves_a_directory_that_kafka_wrote(filled, clusters, ending):
    theirs, ours = compacted(filled)
    tercet = clusters[1]
    tercet.run(ending, 1)
    for path in ours.dir.iterdir():
        if path.name != "partition.metadata":
            path.unlink()
    # That file names the topic's id, which differs between the clusters.
    shutil.copytree(theirs.dir, ours.dir, dirs_exist_ok=True, ignore=shutil.ignore_patterns("partition.metadata"))
    tercet.run("start", 1)
    ours.await_leader()

    offsets = range(theirs.offset_at(-1) + 1)
    assert [ours.fetch(offset) for offset in offsets] == [theirs.fetch(offset) for offset in offsets]
    assert [ours.offset_at(end) for end in (-2, -1)] == [theirs.offset_at(end) for end in (-2, -1)]
    # Kafka finds none of these, since it stops at the first segment, which compaction has emptied.
    assert [ours.offset_at(TIMESTAMP + later) for later in (0, 505, 900)] == [12, 17, 22]
    # A retry of the producer's last batch is known from Kafka's snapshot, and not stored again.
    ours.produce([keyed("i", TIMESTAMP + 900, producer=(7, 0, 2)), keyed("z")])
    assert ours.offset_at(-1) == theirs.offset_at(-1) + 1
