"""The tools for groups, partitions and the cluster print as Kafka's do, against Tercet and against Kafka."""

import contextlib
import json
import os
import re
import signal
import subprocess

import pytest

from both import Both, sorted_lines
from harness import apache
from harness.common import TERCET, until

GROUPS = "consumer-groups"
MOVE = "reassign-partitions --reassignment-json-file {d}/{t}.json"


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def member(both, options=""):
    return running(TERCET, *both.words(f"console-consumer --topic {{t}} --group {{t}} --from-beginning {options}"))


def await_members(both, count):
    def is_stable():
        return both.ours(f"{GROUPS} --describe --group {{t}} --state").stdout.split()[-2:] == [b"Stable", b"%d" % count]

    until(is_stable, f"{count} members", 60)


def write(both, count, first=0, topic=None):
    lines = b"".join(b"%d\t%d\n" % (number, number) for number in range(first, first + count))
    both.ours("console-producer --topic {t} --reader-property parse.key=true", lines, topic)


def read_by_group(both, topic=None):
    write(both, 12, topic=topic)
    both.ours("console-consumer --topic {t} --group {t} --from-beginning --max-messages 12", topic=topic)


def without_trace(text):
    """reassign-partitions prints its stack trace on standard output."""
    return re.sub(r"(?s)\n(org\.apache|java)\..*", "\n", text)


def files_for_twins(both, partitions):
    for topic in (both.topic, both.twin):
        both.file(f"{topic}.json", json.dumps({"partitions": [{"topic": topic} | entry for entry in partitions]}))


@pytest.mark.slow
def test_consumers_of_a_group_go_on_where_the_other_stopped(both):
    both.create()
    write(both, 6)
    read = "console-consumer --topic {t} --group {t} --from-beginning --max-messages 2"
    assert both.ours(read).stdout + both.theirs(read).stdout + both.ours(read).stdout == b"0\n1\n2\n3\n4\n5\n"
    both.agree(
        """
        console-consumer --topic {t} --group a --command-property group.id=b
        console-consumer --topic {t} --group a --partition 0
        """,
        code=1,
    )


@pytest.mark.slow
def test_a_group_is_shared_with_a_java_member_whoever_leads(both):
    both.create("--partitions 4")
    name, *args = both.words("console-consumer --topic {t} --group {t} --from-beginning")
    quick = "--command-property heartbeat.interval.ms=200 --command-property auto.commit.interval.ms=100"
    with member(both, quick) as first:
        await_members(both, 1)
        with running(*apache.tool_command(name, *args, *quick.split())) as theirs:
            await_members(both, 2)
            write(both, 40)
            lagless = re.compile(rb"(\d+) +\1 +0 ")
            describe = f"{GROUPS} --describe --group {{t}}"
            until(lambda: len(lagless.findall(both.ours(describe).stdout)) == 4, "both members to commit", 30)
            first.terminate()
            await_members(both, 1)
            with member(both, quick) as second:
                await_members(both, 2)
                write(both, 40, 40)
                until(lambda: len(lagless.findall(both.ours(describe).stdout)) == 4, "both members to commit", 30)
                second.terminate()
                theirs.terminate()
                shares = [process.stdout.read().split() for process in (first, theirs, second)]
    assert all(shares) and sorted(int(value) for share in shares for value in share) == list(range(80))


@pytest.mark.parametrize("fault", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)])
def test_a_member_follows_its_coordinator_and_sees_new_partitions(java, tercet, tmp_path, fault):
    both = Both(java, tmp_path, tercet)
    both.create()
    with member(both, "--max-messages 20 --timeout-ms 30000") as consumer:
        await_members(both, 1)
        coordinator = int(re.search(rb"\((\d)\)", both.ours(f"{GROUPS} --describe --group {{t}} --state").stdout)[1])
        both.ours("topics --alter --topic {t} --partitions 3")
        write(both, 19)
        pid = next(it["pid"] for it in tercet.json("status")["brokers"] if it["id"] == coordinator)
        os.kill(pid, fault)
        tercet.run("wait", "isr", f"{both.topic}-0", "--without", coordinator)
        write(both, 1, 19)
        assert sorted(map(int, consumer.stdout.read().split())) == list(range(20))
    rows = both.ours(f"{GROUPS} --describe --group {{t}}").stdout.splitlines()[2:]
    assert [row.split()[5:7] for row in rows] == [[b"0", b"-"]] * 3
    if fault == signal.SIGSTOP:
        os.kill(pid, signal.SIGCONT)


def test_a_consumer_without_a_group_shows_in_a_made_up_one(java, tercet, tmp_path):
    both = Both(java, tmp_path, tercet)
    both.create()
    with running(TERCET, *both.words("console-consumer --topic {t}")):
        until(lambda: both.topic.encode() in both.ours(f"{GROUPS} --describe --all-groups").stdout, "a group", 20)
        assert re.fullmatch(rb"console-consumer-\d+\n", both.ours(f"{GROUPS} --list").stdout)


@pytest.mark.slow
def test_listing_and_describing_groups(both):
    both.create("--partitions 12")
    read_by_group(both)
    views = [f"{view} {verbose}" for view in ("", "--offsets", "--members", "--state") for verbose in ("", "--verbose")]
    script = "\n".join(f"{GROUPS} --describe --group {{t}} {view}" for view in views)
    both.agree(script)
    still = "--command-property enable.auto.commit=false"
    with member(both, still), member(both, still):
        await_members(both, 2)
        write(both, 5)
        both.agree(script)
        both.agree(
            f"""
            {GROUPS} --list --state stable,Reconciling --type
            {GROUPS} --list --type consumer
            {GROUPS} --describe --group nothing
            {GROUPS} --delete-offsets --group {{t}} --topic {{t}} --topic nothing
            {GROUPS} --reset-offsets --group {{t}} --all-topics --to-earliest --execute
            """
        )
        # Kafka prints these from a hash map, in no fixed order if the two names share a bucket.
        both.agree(f"{GROUPS} --delete --group {{t}} --group nothing", normalize=lambda text: sorted(text.splitlines()))
        both.agree(f"{GROUPS} --list\n{GROUPS} --list --state", normalize=sorted_lines)
    both.agree(
        f"""
        {GROUPS} --list --describe
        {GROUPS} --list --state happy
        {GROUPS} --list --type share
        {GROUPS} --describe
        {GROUPS} --describe --group g --members --state
        {GROUPS} --describe --group g --state stable
        {GROUPS} --delete --group g --topic t
        {GROUPS} --delete-offsets --group g
        """,
        code=1,
    )


@pytest.mark.slow
def test_resetting_offsets(both):
    both.create("--partitions 3")
    read_by_group(both)
    reset = f"{GROUPS} --reset-offsets --group {{t}}"
    both.file("plan.csv", f"{both.topic},0,1\n{both.topic},2,99\n")
    both.file("negative.csv", f"{both.topic},0,-1\n")
    both.agree(
        f"""
        {reset} --all-topics --to-earliest
        {reset} --topic {{t}} --to-latest --dry-run
        {reset} --topic {{t}}:2,0 --to-offset 2
        {reset} --topic {{t}} --to-offset -5
        {reset} --topic {{t}} --to-current
        {reset} --topic {{t}} --shift-by -1 --export
        {reset} --topic {{t}} --shift-by 99
        {reset} --topic {{t}} --to-datetime 2020-01-01T00:00:00.000
        {reset} --topic {{t}} --to-datetime 2999-01-01T00:00:00.000+02:00
        {reset} --topic {{t}} --by-duration PT1H
        {reset} --from-file {{d}}/plan.csv
        {reset} --topic {{t}} --to-offset far
        {reset} --topic nothing --to-earliest
        {reset} --topic {{t}}:7 --to-earliest
        {GROUPS} --reset-offsets --group new --all-topics --to-earliest
        """
    )
    both.agree(
        f"""
        {reset} --to-earliest
        {reset} --all-topics
        {reset} --all-topics --to-earliest --to-latest
        {reset} --all-topics --to-earliest --dry-run --execute
        {reset} --topic {{t}}:a --to-earliest
        {reset} --from-file {{d}}/negative.csv --execute
        {GROUPS} --reset-offsets --group new --topic {{t}} --shift-by 1
        """,
        code=1,
    )
    both.agree(f"{reset} --group 'a b' --topic {{t}} --to-current --export", normalize=sorted_lines)
    current = f"{reset} --all-topics --to-current --export"
    saved = both.ours(current).stdout
    both.ours(f"{reset} --all-topics --to-earliest --execute")
    assert both.theirs(current).stdout.count(b",0\n") == 3
    restore = f"{reset} --from-file /dev/stdin --execute"
    both.ours(restore, saved.decode().replace("\n", "\r\n").encode("utf-16"))
    assert both.theirs(current).stdout == saved
    assert b"line 2: the offset 'x'" in both.ours(restore, b"t,0,1\nt,1,x\n").stdout


def test_deleting_groups_and_offsets(both):
    both.create("--partitions 3")
    for topic in (both.topic, both.twin):
        read_by_group(both, topic)
    both.agree(
        f"""
        {GROUPS} --delete-offsets --group {{t}} --topic {{t}}:0,9
        {GROUPS} --delete-offsets --group {{t}} --topic {{t}}:1
        {GROUPS} --describe --group {{t}}
        {GROUPS} --delete --group {{t}} --group nothing
        {GROUPS} --delete-offsets --group {{t}} --topic {{t}}
        {GROUPS} --reset-offsets --group {{t}} --topic {{t}}:0 --to-earliest --execute
        {GROUPS} --delete --group {{t}}
        """,
        twin=True,
    )


def test_adding_partitions(both):
    both.create("--replica-assignment 1:2")
    alter = "topics --alter --topic {t}"
    both.agree(f"{alter} --partitions 2 --replica-assignment 1:2,3:1", twin=True)
    assert b"Partition: 1\tLeader: 3\tReplicas: 3,1" in both.ours("topics --describe --topic {t}").stdout
    both.agree("topics --alter --topic nothing --partitions 2 --if-exists")
    both.agree(
        f"""
        {alter} --partitions 2
        {alter} --partitions 1
        {alter} --partitions 3 --replica-assignment 1:2,3:1,1:9
        {alter} --partitions 4 --replica-assignment 1:2,3:1,1:2
        {alter} --partitions 3 --config retention.ms=1
        {alter}
        topics --alter --topic nothing --partitions 2
        """,
        code=1,
    )


def test_electing_leaders(both):
    both.create("--replica-assignment 1:2,1:2,1:2")
    files_for_twins(both, [{"partition": 0, "replicas": [2, 1]}])
    for topic in (both.topic, both.twin):
        both.ours(f"{MOVE} --execute", topic=topic)
    elect = "leader-election --election-type"
    both.agree(f"{elect} preferred --topic {{t}} --partition 0", twin=True)
    assert b"Partition: 0\tLeader: 2" in both.ours("topics --describe --topic {t}").stdout
    files_for_twins(both, [{"partition": number} for number in range(3)])
    both.file("client", "client.id=me\n")
    both.agree(
        f"""
        {elect} PREFERRED --path-to-json-file {{d}}/{{t}}.json
        {elect} unclean --topic {{t}} --partition 0 --admin.config {{d}}/client
        {elect} unclean --all-topic-partitions
        """
    )
    files_for_twins(both, [{"partition": 0}] * 2)
    both.agree(
        f"""
        {elect} preferred --topic {{t}} --partition 9
        {elect} preferred --topic nothing --partition 0
        {elect} preferred --topic {{t}}
        {elect} preferred --path-to-json-file {{d}}/{{t}}.json
        {elect} fair --all-topic-partitions
        leader-election --all-topic-partitions
        """,
        code=1,
    )


@pytest.mark.slow
def test_reassigning_with_a_throttle(both):
    both.create("--replica-assignment 1:2,2:1")
    both.ours("console-producer --topic {t}", b"".join([b"x" * 10_000 + b"\n"] * 1200))
    files_for_twins(both, [{"partition": 0, "replicas": [3, 1]}, {"partition": 1, "replicas": [2, 3]}])
    settings = "configs --describe --topic {t}\nconfigs --describe --entity-type brokers"

    started = both.ours(f"{MOVE} --execute --throttle 1").stdout
    throttled = both.agree(settings).stdout
    assert b"is still in progress" in both.agree(f"reassign-partitions --list\n{MOVE} --verify").stdout
    both.agree(f"{MOVE} --execute", code=1)
    both.agree(f"{MOVE} --execute --additional --throttle 1")
    cancelled = both.ours(f"{MOVE} --cancel").stdout
    assert b"throttled" in throttled and b"throttled" not in both.agree(settings).stdout
    both.agree(f"{MOVE} --verify\n{MOVE} --cancel --preserve-throttles\nreassign-partitions --list")

    assert both.theirs(f"{MOVE} --execute --throttle 1").stdout == started
    assert both.theirs(f"{MOVE} --cancel").stdout == cancelled

    both.ours(f"{MOVE} --execute")
    until(lambda: both.ours(f"{MOVE} --verify").stdout.count(b"is completed") == 2, "the move to end", 60)
    both.agree(f"{MOVE} --verify\n{MOVE} --verify --preserve-throttles")

    both.file(f"{both.topic}.json", started.splitlines()[2])
    both.ours(f"{MOVE} --execute")
    until(lambda: b"Clearing" in both.ours(f"{MOVE} --verify").stdout, "the rollback to end", 60)
    assert both.agree(f"{MOVE} --verify").stdout.count(b"completed") == 6


def test_plans_are_proposed_and_checked(both):
    both.create("--replica-assignment 1:2,2:1")
    both.file("topics", json.dumps({"version": 1, "topics": [{"topic": both.topic}]}))
    generate = "reassign-partitions --generate --topics-to-move-json-file {d}/topics --broker-list"
    proposed = both.agree(f"{generate} 2,3", normalize=lambda text: text.replace("[3,2]", "[2,3]")).stdout
    assert b"[2,3]" in proposed and b"[3,2]" in proposed
    both.agree(f"{generate} 3\n{generate} 1,1\n{generate} a\n{MOVE} --list\n{MOVE}", code=1, normalize=without_trace)
    for entry in [{"replicas": [1, 9]}, {"partition": 7}, {"topic": "nothing"}, {"replicas": [1]}]:
        files_for_twins(both, [{"partition": 0, "replicas": [1, 2]} | entry])
        both.agree(f"{MOVE} --execute --disallow-replication-factor-change", code=1, normalize=without_trace)
    both.file(f"{both.topic}.json", '\ufeff{"partitions": [\r\n{"topic": "t", "partition": 0}]}')
    assert b"missing field `replicas` at line 2" in both.ours(f"{MOVE} --execute", check=False).stdout


def test_cluster_and_quorum(both):
    both.agree("cluster cluster-id\ncluster list-endpoints\ncluster list-endpoints --include-fenced-brokers")
    both.agree("cluster unregister --id 77", code=1)
    both.agree("metadata-quorum describe\nmetadata-quorum describe --status --replication", code=1)
    assert both.ours("cluster nothing", check=False).returncode == 1
    both.agree("metadata-quorum describe --status --human-readable", code=1)

    def steady(text):
        """The log and the clock move between two runs. Kafka's tool gives broker 1 the endpoints of controller 1."""
        voters, observers = re.sub(r"(mark|Lag\w*):( +)\d+", r"\1\2", text).split("CurrentObservers:")
        return voters, re.sub(r', "endpoints": \[.*?]', "", observers)

    both.agree("metadata-quorum describe --status", normalize=steady)
    both.agree("metadata-quorum describe --replication", normalize=lambda text: re.sub(r"\t\d+ *", "\t", text))
    both.agree(
        "metadata-quorum describe --replication --human-readable",
        normalize=lambda text: re.sub(r"\t\d+( ms ago)? *", r"\t\1", text),
    )
