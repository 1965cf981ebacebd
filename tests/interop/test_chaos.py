"""`chaos` accuses no sound program and misses no flaw. CHAOS_ROUNDS repeats each test."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from harness.common import INTEROP, ROOT, TERCET, TOOLS, run
from harness.drivers import COMMANDS

SERVICE = INTEROP / "clients/python/service.py"
EXAMPLES = ROOT / "deploy/examples"
COPIES = "--feed in --expect out"
BILLS = "--feed orders --expect invoices"
slow = pytest.mark.slow


@pytest.fixture(autouse=True, params=range(int(os.environ.get("CHAOS_ROUNDS", "1"))))
def each_round():
    pass


def chaos(flags, *command, env=None):
    words = [TERCET, "chaos", "--json", *flags.split(), "--", *command]
    done = subprocess.run([str(it) for it in words], capture_output=True, text=True, env=os.environ | (env or {}))
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return report


def service(flags, habits, env=None):
    return chaos(flags, sys.executable, SERVICE, *habits.split(), env=env)


def findings(report):
    return [finding for it in [report["baseline"], *report["incidents"]] for finding in it["findings"]]


def assert_passes(report, fired):
    wrong = [it for it in [report["baseline"], *report["incidents"]] if it["findings"] or it["error"]]
    assert not wrong, json.dumps(wrong, indent=1)
    reasons = {it["name"]: it["reason"] for it in report["incidents"] if not it["fired"]}
    assert (report["ok"], len(report["incidents"]) - len(reasons)) == (True, fired), reasons


def assert_names(report, kind, cure):
    found = [it for it in findings(report) if it["kind"] == kind]
    assert not report["baseline"]["findings"]
    assert found and cure in found[0]["advice"] and found[0]["requests"], json.dumps(report, indent=1)


SOUND = {
    "producer": ("", "write", 7),
    "copier": (COPIES, "copy", 17),
    "transactional": (f"{COPIES} --exactly-once", "transact", 19),
    "consumer-protocol": (COPIES, "copy kip-848", 17),
    "equal-records": ("", "write equal", 7),
    "reader": ("--feed in", "read auto-commits", 11),
    "batches": (f"{COPIES} --topic in:4 --topic out:3", "copy keyless keeps-timestamps compression.type=zstd", 17),
    "new-transactional-id": (f"{COPIES} --exactly-once --topic in:3", "transact new-id linger.ms=100", 19),
}


@slow
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_program_passes(name):
    flags, habits, fired = SOUND[name]
    assert_passes(service(flags, habits), fired)


@slow
def test_a_secured_program_meets_the_incidents_of_security():
    names = ["certificates-rotated", "certificate-expired", "login-revoked", "write-denied", "tight-quota"]
    flags = f"{COPIES} --tls --sasl --user admin --user billing --as billing"
    assert_passes(service(flags + "".join(f" --incident {it}" for it in names), "copy-surely"), 5)
    script = 'echo "$KAFKA_SASL_PASSWORD"; exec "$@"'
    telling = chaos(f"{flags} --incident tight-quota", "sh", "-c", script, "sh", sys.executable, SERVICE, "copy")
    assert telling["baseline"]["output"].startswith("[hidden]")
    assert_names(service(f"{flags} --incident write-denied --patience 8s", "copy"), "missing-output", "")


PLAIN = "enable.idempotence=false"
# Each with the incident that is meant to find it, the finding, and a part of the cure.
FLAWS = {
    "acks-1": ("", f"write {PLAIN} acks=1", "leader-killed", "lost-write", "acks=all"),
    "no-idempotence": ("", f"write {PLAIN}", "lost-produce-response", "duplicate-write", "enable.idempotence=true"),
    "no-retries": ("", f"write {PLAIN} retries=0", "retriable-errors", "abandoned-write", "retries"),
    "commits-first": (COPIES, "copy commits-first", "killed-after-commit", "missing-output", "only once its output"),
    "exits": (COPIES, "copy exits-on-error", "all-brokers-away", "crashed", "recovers from this"),
    "gives-up": (COPIES, "copy ends-after-failed-commit", "refused-commit", "stuck", "Go on polling"),
    "hangs": (COPIES, "copy hangs-after-failed-commit", "evicted-mid-batch", "stuck", "Go on"),
    "ceases": (COPIES, "copy ceases-to-commit", "refused-commit", "stuck", "Go on polling"),
    "no-retries-copier": (COPIES, f"copy {PLAIN} retries=0", "under-min-isr", "abandoned-write", "retries"),
    "overtakes": ("", f"write {PLAIN} linger.ms=0", "retry-overtaken", "reordered-write", "enable.idempotence=true"),
    "auto-commits": (COPIES, "copy auto-commits", "killed-with-writes-pending", "missing-output", "auto.commit=false"),
    "latest": (COPIES, "copy latest", "retention-passes-consumer", "skipped-read", "auto.offset.reset=earliest"),
    "never-rewinds": (COPIES, "transact never-rewinds", "refused-commit", "missing-output", "move the consumer back"),
    "at-least-once": (f"{COPIES} --exactly-once", "copy", "killed-before-commit", "duplicate-output", "transactional"),
}


@pytest.mark.parametrize("name", [pytest.param(it, marks=[] if it == "commits-first" else slow) for it in FLAWS])
def test_a_flaw_is_named(name):
    flags, habits, incident, kind, cure = FLAWS[name]
    # These findings take a whole patience. Otherwise it must outlast a client's wait to reconnect.
    patience = "8s" if kind in ("stuck", "missing-output") else "30s"
    report = service(f"{flags} --patience {patience} --incident {incident}", habits)
    assert report["incidents"][0]["fired"]
    found = [it for it in findings(report) if it["kind"] == kind]
    assert found and not report["baseline"]["findings"], json.dumps(report, indent=1)
    assert cure in found[0]["advice"]


@slow
@pytest.mark.parametrize("habit", ["slow", "large-batches", "outbox"])
def test_a_program_that_takes_its_time_passes(habit):
    assert_passes(service(f"{COPIES} --patience 12s --incident refused-commit", f"copy {habit}"), 1)


@slow
@pytest.mark.parametrize("habit, kinds", [("idempotent", []), ("plain", ["duplicate-write"])])
def test_a_client_that_stamps_its_retries_again(habit, kinds):
    report = chaos("--topic out --incident lost-produce-response", "node", TOOLS / "node/service.js", habit)
    assert report["incidents"][0]["fired"] and [it["kind"] for it in findings(report)] == kinds


@slow
def test_copies_that_share_a_port_run_one_at_a_time():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    report = service(f"{COPIES} --incident zombie --incident refused-commit", "copy", env={"PORT": port})
    assert_passes(report, 1)
    assert report["jobs"] == 1 and "second copy" in report["incidents"][0]["reason"]


@slow
def test_the_python_example_fails_as_the_readme_shows_and_a_ci_server_can_read_it(tmp_path):
    command, *shown = re.search(r"(?s)```text\n\$ (.*?)```", (ROOT / "README.md").read_text())[1].splitlines()
    words = command.replace("tercet chaos", f"{TERCET} chaos --junit {tmp_path}/r.xml").split()
    done = subprocess.run(words, cwd=EXAMPLES / "python", capture_output=True, text=True)
    for line in filter(None, shown):
        # Times, counts and keys differ from run to run.
        pieces = re.split(r"…|[\d.:]+(?: m?s\b)?|records? .*? (?:was|were)|records?", line)
        for piece in pieces:
            assert " ".join(piece.split()) in " ".join((done.stdout + done.stderr).split()), done.stdout
    failed = {it.get("name") for it in ElementTree.parse(tmp_path / "r.xml").iterfind(".//testcase[failure]")}
    assert done.returncode == 1 and failed >= {"leader-killed", "lost-produce-response"}


@slow
def test_a_worker_in_a_share_group():
    worker, flags = [*COMMANDS["worker"], "{bootstrap}"], "--feed jobs --expect done"
    assert_passes(chaos(flags, *worker, "careful"), 15)
    hasty = chaos(f"{flags} --incident killed-after-commit", *worker, "hasty")
    assert_names(hasty, "missing-output", "Accept a record only once")


@slow
def test_the_python_example():
    assert_passes(chaos(BILLS, sys.executable, EXAMPLES / "python/billing.py"), 17)


@slow
def test_the_go_example():
    assert run("gofmt", "-l", EXAMPLES / "go").stdout == b""
    run("go", "vet", "-C", EXAMPLES / "go")
    run("go", "build", "-C", EXAMPLES / "go", "-buildvcs=false", "-o", TOOLS / "billing")
    assert_passes(chaos(BILLS, TOOLS / "billing"), 17)
    flawed = chaos(f"{BILLS} --incident retriable-errors", TOOLS / "billing", "-flawed")
    assert_names(flawed, "abandoned-write", "kgo.RecordRetries")


@slow
def test_the_spring_example(tmp_path):
    shutil.copytree(EXAMPLES / "spring", tmp_path / "spring")
    run("mvn", "-q", "-B", "-f", tmp_path / "spring", "package")
    java = ["java", "-XX:TieredStopAtLevel=1", "-jar", tmp_path / "spring/target/billing.jar"]
    assert_passes(chaos(BILLS, *java), 17)
    flawed = chaos(f"{BILLS} --incident killed-with-writes-pending", *java, "--billing.wait-for-write=false")
    assert_names(flawed, "missing-output", "KafkaTemplate.send")
