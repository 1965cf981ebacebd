"""The tools for every type of group print as Kafka's do, against Tercet and against Kafka."""

import contextlib
import json
import re

import pytest

from both import sorted_lines
from harness import apache
from harness.common import TERCET, until
from sides import Side
from test_kafka_admin_tools import await_members, member, running, write
from test_streams_protocol import Application

pytestmark = pytest.mark.slow

EARLIEST = "configs --alter --group {t} --add-config share.auto.offset.reset=earliest"
FORMATTERS = "org.apache.kafka.tools.consumer"
ASSIGNORS = "partition.assignment.strategy=org.apache.kafka.clients.consumer"


def own_lines(both):
    return lambda text: [line for line in sorted_lines(text) if both.topic in line or line.startswith("GROUP")]


def queue(both, count=12):
    both.create()
    for topic in (both.topic, both.twin):
        both.ours(EARLIEST, topic=topic)
        write(both, count, topic=topic)


def test_the_share_consumers_accept_release_and_reject(both):
    queue(both)
    reads = "console-share-consumer --topic {t} --group {t} --formatter-property print.delivery=true"
    exact = "--command-property share.acquire.mode=record_limit --command-property max.poll.records=12"
    both.agree(f"{reads} {exact} --max-messages 12 --release", twin=True)
    again = both.agree(f"{reads} {exact} --max-messages 12 --reject", twin=True)
    assert again.stdout.startswith(b"Delivery:") and b"Delivery:1" not in again.stdout
    both.agree(f"{reads} --timeout-ms 1000", twin=True)
    both.agree(f"{reads} --release --reject", code=1)


def test_share_groups(both):
    queue(both)
    for topic in (both.topic, both.twin):
        both.ours("console-share-consumer --topic {t} --group {t} --max-messages 5", topic=topic)
    with running(TERCET, *both.words("console-share-consumer --topic {t} --group {t}")):
        until(lambda: both.ours("share-groups --describe --group {t}").stdout.split()[-1] == b"0", "no lag")
        both.agree("""
            share-groups --describe --group {t} --verbose
            share-groups --describe --group {t} --members
            share-groups --describe --group {t} --members --verbose
            share-groups --describe --group {t} --state --verbose
            share-groups --delete --group {t}
            share-groups --delete-offsets --group {t} --topic {t}
        """)
        both.agree("share-groups --reset-offsets --group {t} --all-topics --to-latest --execute", code=1)
    until(lambda: b"Empty" in both.ours("share-groups --describe --group {t} --state").stdout, "an empty group")
    lists = """
        share-groups --list
        share-groups --list --state empty
        groups --list
        groups --list --share
        groups --list --consumer
        groups --list --group-type share --protocol share
    """
    both.agree(lists, normalize=own_lines(both))
    both.agree("""
        share-groups --describe --group {t} --state
        share-groups --describe --group {t} --members
        share-groups --describe --group missing
        share-groups --reset-offsets --group {t} --all-topics --to-earliest --dry-run
        share-groups --reset-offsets --group {t} --topic {t}:0 --to-datetime 2020-01-01T00:00:00.000 --execute
        share-groups --describe --group {t}
        share-groups --delete --group missing
        consumer-groups --describe --group {t}
    """)
    script = """
        share-groups --delete-offsets --group {t} --topic {t} --topic missing
        share-groups --describe --group {t}
        share-groups --delete --group {t}
    """
    both.agree(script, twin=True)
    wrong = """
        share-groups --describe
        share-groups --list --state Reconciling
        share-groups --reset-offsets --group {t} --all-topics --to-earliest
        groups --list --share --streams
        groups --list --group-type other
    """
    both.agree(wrong, code=1)


def test_streams_groups(both):
    with contextlib.ExitStack() as stack:
        side = Side(both.cluster, stack)
        groups = [Application(side, name, stateful=True) for name in (both.topic, both.twin)]
        for group in groups:
            joined = until(lambda g=group: (it := g.enter("a"))["ActiveTasks"] and it, "tasks", every=0.2)
            write(both, 12, topic=group.name)
            group.commit(9, MemberId="a", GenerationIdOrMemberEpoch=joined["MemberEpoch"])
        both.agree(
            """
            streams-groups --describe --group {t}
            streams-groups --describe --group {t} --verbose
            streams-groups --describe --group {t} --members
            streams-groups --describe --group {t} --members --verbose
            streams-groups --describe --group {t} --state
            streams-groups --describe --group {t} --state --verbose
            streams-groups --delete --group {t}
            streams-groups --reset-offsets --group {t} --all-input-topics --to-earliest --execute
        """,
            normalize=sorted_lines,
        )
        both.agree("streams-groups --list --state\ngroups --list --streams", normalize=own_lines(both))
        for group in groups:
            group.beat("a", -1)
    both.agree("streams-groups --describe --group {t}", normalize=sorted_lines)
    both.agree("""
        streams-groups --reset-offsets --group {t} --all-input-topics --to-latest --dry-run
        streams-groups --reset-offsets --group {t} --input-topic {t}:0 --to-offset 1 --execute --export
        streams-groups --reset-offsets --group {t} --input-topic {t} --to-earliest --dry-run
        streams-groups --reset-offsets --group {t} --all-input-topics --shift-by 1 --dry-run
    """)
    both.agree("streams-groups --describe --group missing", code=1)
    script = """
        streams-groups --delete-offsets --group {t} --all-input-topics
        streams-groups --delete --group {t} --delete-all-internal-topics
    """
    both.agree(script, twin=True)
    until(lambda: f"{both.topic}-changelog".encode() not in both.ours("topics --list").stdout, "the topics to go")


@pytest.mark.parametrize(
    ("theirs", "ours", "strategy"),
    [
        (f"{ASSIGNORS}.CooperativeStickyAssignor", "client.id=ours", "cooperative-sticky"),
        (*[f"{ASSIGNORS}.CooperativeStickyAssignor"] * 2, "cooperative-sticky"),
        (*[f"{ASSIGNORS}.StickyAssignor"] * 2, "sticky"),
        (*[f"{ASSIGNORS}.RoundRobinAssignor"] * 2, "roundrobin"),
        (*["group.protocol=consumer"] * 2, "uniform"),
    ],
)
def test_the_console_consumer_shares_a_group_with_javas(both, theirs, ours, strategy):
    both.create("--partitions 6")

    def shares():
        rows = both.ours("consumer-groups --describe --group {t} --members").stdout.splitlines()[2:]
        return sorted(int(row.split()[-1]) for row in rows)

    java = apache.tool_command(*both.words(f"console-consumer --topic {{t}} --group {{t}} --command-property {theirs}"))
    # Ours leads at first, and Java's once that has left.
    with contextlib.ExitStack() as first, contextlib.ExitStack() as later:
        first.enter_context(member(both, f"--command-property {ours}"))
        await_members(both, 1)
        later.enter_context(running(*java))
        until(lambda: shares() == [3, 3], "two even shares", every=0.2)
        first.close()
        until(lambda: shares() == [6], "one share", every=0.2)
        later.enter_context(member(both, f"--command-property {ours}"))
        until(lambda: shares() == [3, 3], "two even shares again", every=0.2)
        assert f" {strategy} ".encode() in both.ours("consumer-groups --describe --group {t} --state").stdout


def test_a_regex_is_validated(both):
    both.agree("consumer-groups --validate-regex 'orders-.*'")
    both.agree("consumer-groups --validate-regex '[a'", normalize=lambda text: text.partition(":")[0])


def test_the_internal_topics_are_decoded(both):
    queue(both)
    both.ours("console-share-consumer --topic {t} --group {t} --max-messages 12")
    reads = "console-consumer --topic {t} --group {t}-read --from-beginning"
    with running(TERCET, *both.words(f"{reads} --command-property group.instance.id=a")):
        until(lambda: b"Stable" in both.ours("consumer-groups --describe --group {t}-read --state").stdout, "a member")
        both.ours(f"{reads} --command-property group.protocol=consumer --timeout-ms 1000")
    both.ours("producer-perf-test --topic {t} --num-records 5 --record-size 5 --throughput -1 --transactional-id {t}")
    with contextlib.ExitStack() as stack:
        application = Application(Side(both.cluster, stack), f"{both.topic}-app", stateful=True)
        application.enter("a", UserEndpoint={"Host": "here", "Port": 80}, ClientTags=[{"Key": "k", "Value": "v"}])

    def own_records(text):
        records = (it for it in re.split(r'(?=\{"key":\{"type")', text) if both.topic in it)
        return sorted(it for it in records if json.loads(it))

    for topic, formatter in [
        ("__consumer_offsets", "OffsetsMessageFormatter"),
        ("__consumer_offsets", "GroupMetadataMessageFormatter"),
        ("__consumer_offsets", "ShareGroupMessageFormatter"),
        ("__share_group_state", "group.share.ShareGroupStateMessageFormatter"),
        ("__transaction_state", "TransactionLogMessageFormatter"),
    ]:
        line = f"console-consumer --topic {topic} --from-beginning --timeout-ms 1500"
        printed = both.agree(f"{line} --formatter {FORMATTERS}.{formatter}", normalize=own_records)
        assert both.topic.encode() in printed.stdout

    for topic, decoder in [("__consumer_offsets", "offsets"), ("__share_group_state", "share-group-state")]:
        logs = both.cluster.brokers[0].log_dir.glob(f"{topic}-*/*.log")
        logs = [log for log in logs if both.topic.encode() in log.read_bytes()]
        assert logs
        for log in logs:
            both.file(log.name, log.read_bytes())
            both.agree(f"dump-log --files {{d}}/{log.name} --{decoder}-decoder")
