"""Real clients copy a topic exactly once, through kills of the leaders, of both coordinators and of the client."""

import contextlib

import pytest

from harness.common import INTEROP, run, until
from harness.drivers import Driver

TARGETS = [
    *(f"leader:{topic}-{number}" for topic in ("orders", "invoices") for number in range(3)),
    "coordinator:billing",
    "transaction-coordinator:billing",
]


class Copier:
    """Starts the client again when it has ended, as an orchestrator would."""

    def __init__(self, tercet, client, stack):
        self.tercet, self.client, self.stack = tercet, client, stack
        self.start()

    def start(self):
        self.driver = self.stack.enter_context(Driver(self.client, self.tercet.bootstrap))
        self.driver.tell("copy", "orders", "invoices", "billing")

    def restart(self):
        self.driver.process.kill()
        self.driver.process.wait()
        # So that nobody waits out its session.
        self.tercet.run("evict", "billing", check=False)
        self.start()

    def wait(self, *condition):
        def is_met():
            if self.driver.process.poll() is not None:
                self.restart()
            return self.tercet.run("wait", *condition, "--timeout", "1s", check=False).returncode == 0

        until(is_met, f"`wait {' '.join(condition)}` to return", seconds=120)


@pytest.mark.slow
@pytest.mark.parametrize("client", ["java", "confluent-kafka", "franz-go", "sarama", "kafkajs"])
def test_a_topic_is_copied_exactly_once(tercet, client):
    written = []

    def write():
        words = [f"order-{len(written) + number}" for number in range(30)]
        lines = "".join(f"{word}:{word}\n" for word in words).encode()
        options = ["--reader-property", "parse.key=true", "--reader-property", "key.separator=:"]
        tercet.run("console-producer", "--topic", "orders", *options, stdin=lines)
        written.extend(words)

    def hold_a_commit():
        """The transaction's records and offsets are stored by then."""
        rule = tercet.json("rule", "--api", "EndTxn", "--transactional-id", "billing", "--delay", "1h")
        write()
        copier.wait("hits", str(fault := rule["faults"][0]["id"]), "1")
        return fault

    for topic in ("orders", "invoices"):
        tercet.run("topics", "--create", "--topic", topic, "--partitions", 3)
    with contextlib.ExitStack() as stack:
        copier = Copier(tercet, client, stack)
        write()
        copier.wait("lag", "billing", "0")
        for target in TARGETS:
            held = hold_a_commit()
            tercet.run("kill", target)
            tercet.run("heal", held)
            copier.wait("lag", "billing", "0")
            tercet.run("heal")
            tercet.run("wait", "healthy")
        # The dead client's commit arrives only when its successor has fenced it.
        hold_a_commit()
        stored = len(tercet.read("invoices", isolation="read_uncommitted"))
        copier.restart()
        until(lambda: len(tercet.read("invoices", isolation="read_uncommitted")) > stored, "a second copy")
        tercet.run("heal")
        copier.wait("lag", "billing", "0")
        copier.wait("transaction", "billing", "CompleteCommit")
    assert sorted(tercet.read("invoices")) == sorted(written)
    tercet.run("check")


@pytest.mark.parametrize("client", ["kafka-python", "aiokafka", "kcat"])
def test_the_other_clients_commit_and_abort(tercet, client):
    tercet.run("topics", "--create", "--topic", "payments")
    with Driver(client, tercet.bootstrap) as driver:
        driver.tell("transact", "payments")
        driver.wait(lambda: driver.said("done"), "its transactions")
    tercet.run("wait", "transaction", "payments", "CompleteCommit")
    assert tercet.read("payments") == ["kept"]


@pytest.mark.slow
def test_the_transaction_tests_of_franz_go_pass(tercet):
    settings = {"KGO_SEEDS": tercet.bootstrap, "KGO_TEST_RF": "3", "KGO_TEST_RECORDS": "20000"}
    command = ["go", "test", "-C", INTEROP / "clients/go", "-count=1", "-v", "-run", "TestTxnEtl"]
    printed = run("env", *(f"{k}={v}" for k, v in settings.items()), *command, "github.com/twmb/franz-go/pkg/kgo")
    assert b"--- PASS: TestTxnEtl" in printed.stdout
    tercet.run("check")
