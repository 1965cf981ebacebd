"""Kafka Streams counts the words of this repository's sources."""

import re
from collections import Counter

import pytest

from harness.common import ROOT, run, until
from harness.drivers import Driver, Group

LINES = [
    words
    for file in sorted(ROOT.glob("broker/src/groups/*.rs"))
    for line in file.read_text().splitlines()
    if (words := re.findall(r"[a-z]+", line))
]
COUNTS = Counter(word for line in LINES for word in line)
CHANGELOG = "words-store-changelog"


@pytest.fixture(params=["classic", "streams"])
def protocol(request, tercet):
    tercet.run("configs", "--alter", "--group", "words", "--add-config", "streams.session.timeout.ms=6000")
    yield request.param
    assert f"words {request.param}" in " ".join(tercet.run("groups", "--list").stdout.decode().lower().split())


def count_again(tercet, app, times):
    """Feeds the text in, and waits until each word has been counted for `times` readings of it."""
    text = "".join(" ".join(line) + "\n" for line in LINES)
    run("kcat", "-P", "-b", tercet.bootstrap, "-t", "lines", "-X", "enable.idempotence=true", stdin=text.encode())
    group = Group(tercet, "words")

    def all_is_committed():
        assert app.process.poll() is None
        return group.committed("words-store-repartition") >= times * COUNTS.total()

    until(all_is_committed, "each word to be counted", seconds=120, every=0.2)
    latest = dict(line.split() for line in tercet.read("counts", "%k %s\n"))
    assert latest == {word: str(times * count) for word, count in COUNTS.items()}


@pytest.mark.slow
def test_a_word_count_restores_its_state_from_the_compacted_changelog_after_a_kill(tercet, tmp_path, protocol):
    for topic in ["lines", "counts"]:
        tercet.run("topics", "--create", "--topic", topic, "--partitions", 2)
    with Driver("word-count", tercet.bootstrap, str(tmp_path / "first"), "at_least_once", protocol) as app:
        count_again(tercet, app, 1)
        tercet.run("kill", f"leader:{CHANGELOG}-0")
        count_again(tercet, app, 2)
        app.close()
    tercet.run("heal")
    tercet.run("wait", "healthy")

    assert len(tercet.read(CHANGELOG, "%k\n")) >= 2 * len(COUNTS)
    tercet.run("roll", CHANGELOG)
    tercet.run("compact", CHANGELOG)
    assert sorted(tercet.read(CHANGELOG, "%k\n")) == sorted(COUNTS)

    # With an empty state directory, the counts so far can only come from a surviving replica of the changelog.
    tercet.run("kill", f"leader:{CHANGELOG}-0")
    with Driver("word-count", tercet.bootstrap, str(tmp_path / "second"), "at_least_once", protocol) as app:
        count_again(tercet, app, 3)
        assert sum(int(count) for (count,) in app.said("restored")) == len(COUNTS)
        app.close()


@pytest.mark.slow
def test_with_exactly_once_v2_no_kill_changes_a_count(tercet, tmp_path, protocol):
    for topic in ["lines", "counts"]:
        tercet.run("topics", "--create", "--topic", topic, "--partitions", 2)
    text, readings = "".join(" ".join(line) + "\n" for line in LINES).encode(), 0

    def start():
        return Driver("word-count", tercet.bootstrap, str(tmp_path), "exactly_once_v2", protocol)

    def feed():
        nonlocal readings
        tercet.run("console-producer", "--topic", "lines", stdin=text)
        readings += 1

    def feed_and_hold_a_commit():
        fault = tercet.json("rule", "--api", "EndTxn", "--delay", "1h")["faults"][0]["id"]
        feed()
        tercet.run("wait", "hits", fault, 1, "--timeout", "60s")
        return fault

    def wait_for_the_counts(app):
        def are_right():
            latest = dict(line.split() for line in tercet.read("counts", "%k %s\n"))
            assert all(int(count) <= readings * COUNTS[word] for word, count in latest.items())
            return latest == {word: str(readings * count) for word, count in COUNTS.items()}

        app.wait(are_right, "each word to be counted once")
        tercet.run("wait", "lag", "words", 0)

    with start() as app:
        feed()
        wait_for_the_counts(app)
        (id,) = [line.split()[0] for line in tercet.run("transactions", "list").stdout.decode().splitlines()[1:]]
        leaders = [f"leader:{topic}-0" for topic in ["lines", "words-store-repartition", CHANGELOG, "counts"]]
        for target in [*leaders, "coordinator:words", f"transaction-coordinator:{id}"]:
            held = feed_and_hold_a_commit()
            tercet.run("kill", target)
            tercet.run("heal", held)
            wait_for_the_counts(app)
            tercet.run("heal")
            tercet.run("wait", "healthy")
        feed_and_hold_a_commit()
    tercet.run("wait", "transaction", id, "CompleteAbort", "--timeout", "60s")
    tercet.run("heal")
    with start() as app:
        wait_for_the_counts(app)
        app.close()
    tercet.run("check")


@pytest.mark.slow
def test_two_instances_share_the_tasks_of_a_streams_group_and_keep_standbys(tercet, tmp_path):
    for topic in ["lines", "counts"]:
        tercet.run("topics", "--create", "--topic", topic, "--partitions", 2)
    settings = "streams.num.standby.replicas=1,streams.session.timeout.ms=6000"
    tercet.run("configs", "--alter", "--group", "words", "--add-config", settings)

    def start(name):
        return Driver("word-count", tercet.bootstrap, str(tmp_path / name), "at_least_once", "streams")

    with start("first") as first:
        with start("second") as second:
            tercet.run("wait", "group", "words", "--members", 2, "--timeout", "90s")
            members = tercet.run("streams-groups", "--describe", "--group", "words", "--members").stdout.decode()
            assert members.count("ACTIVE: ") == members.count("STANDBY: 1:") == 2, members
            count_again(tercet, second, 1)
            tercet.run("kill", "coordinator:words")
        count_again(tercet, first, 2)
        assert Group(tercet, "words").listing()["GroupType"] == "streams"
