"""`kafka-acls`, `kafka-delegation-tokens` and the users and clients of `kafka-configs`, beside Kafka's own."""

import re

import pytest

from both import Both, sorted_lines
from harness.common import until
from harness.tercet import Tercet
from secured import MODULES

pytestmark = pytest.mark.slow

LOGIN = "--command-config {d}/login"


@pytest.fixture(scope="module")
def secured():
    flags = "--tls --sasl --acls --user admin --user billing --set delegation.token.secret.key=secret"
    with Tercet(*flags.split()) as cluster:
        yield cluster


@pytest.fixture
def both(java, tmp_path, secured):
    both = Both(java, tmp_path, secured)
    both.file("login", secured.run("client-config").stdout)
    both.file("billing", secured.run("client-config", "--user", "billing", "--mechanism", "SCRAM-SHA-512").stdout)
    return both


def agree(both, script, **options):
    lines = [f"{line} {LOGIN}" for line in script.strip().splitlines()]
    return both.agree("\n".join(lines), **{"normalize": in_any_order} | options)


def in_any_order(text):
    return sorted(line.strip() for line in text.splitlines())


def test_acls(both):
    script = """
        acls --add --allow-principal User:a --operation Read --topic {t}
        acls --add --allow-principal User:a --allow-principal User:b --allow-host ::1 --producer --topic {t}p
        acls --add --allow-principal User:c --consumer --topic {t}c --group {t} --resource-pattern-type prefixed
        acls --add --allow-principal User:{t} --producer --idempotent --transactional-id {t} --topic {t}t
        acls --add --deny-principal User:d --deny-host 10.0.0.1 --operation all --topic {t}d
    """
    agree(both, script, twin=True)
    agree(
        both,
        """
        acls --list
        acls --list --topic {t}
        acls --list --topic {t}cc --resource-pattern-type match
        acls --list --principal User:a --principal User:c
        acls --list --cluster
        acls --add --allow-principal User:a --operation Read --topic {t}
    """,
    )
    agree(
        both,
        """
        acls --remove --force --allow-principal User:a --operation Read --topic {t}
        acls --remove --force --topic {t}p
        acls --list --topic {t} --topic {t}p
    """,
        twin=True,
    )
    agree(
        both,
        """
        acls --add --topic {t}
        acls --add --allow-principal User:a --operation Read
        acls --add --allow-principal User:a --operation Write --group {t}
        acls --add --allow-principal User:a --consumer --topic {t}
        acls --add --allow-principal a --topic {t}
        acls --add --allow-principal User:a --topic {t} --resource-pattern-type match
        acls --add --list
    """,
        code=1,
        normalize=lambda _: "",
    )


def test_users_and_clients(both, secured):
    agree(
        both,
        """
        configs --alter --user {t} --add-config producer_byte_rate=1024,consumer_byte_rate=20000000
        configs --alter --user {t} --client {t} --add-config request_percentage=12.5
        configs --alter --user-defaults --client {t} --add-config controller_mutation_rate=100
        configs --alter --client-defaults --add-config consumer_byte_rate=1000000000
        configs --alter --ip 192.0.2.1 --add-config connection_creation_rate=5
        configs --alter --user {t} --add-config SCRAM-SHA-256=[iterations=8192,password=a]
    """,
        twin=True,
    )
    for broker in secured.brokers:
        ask = ["configs", "--bootstrap-server", broker.address, "--describe", "--user", both.twin]
        until(lambda ask=ask: b"SCRAM" in secured.run(*ask).stdout, "the brokers to know them")
    agree(
        both,
        """
        configs --describe --user {t}
        configs --describe --user {t} --client {t}
        configs --describe --entity-type users
        configs --describe --entity-type users --entity-type clients
        configs --describe --client-defaults
        configs --describe --entity-type ips
    """,
        normalize=lambda text: sorted_lines(re.sub(r"(?<= are ).*", lambda it: str(sorted(it[0].split(", "))), text)),
    )
    agree(
        both,
        """
        configs --alter --user {t} --delete-config producer_byte_rate
        configs --alter --user {t} --delete-config SCRAM-SHA-256
    """,
        twin=True,
    )
    agree(
        both,
        """
        configs --alter --user {t} --add-config no.such=1
        configs --alter --user {t} --add-config producer_byte_rate=fast
        configs --alter --user {t} --delete-config request_percentage
        configs --alter --client {t} --add-config SCRAM-SHA-256=[password=a]
        configs --alter --user {t} --add-config SCRAM-SHA-256=[password=a],producer_byte_rate=1
    """,
        code=1,
        normalize=lambda _: "",
    )


def test_a_delegation_token_logs_in_as_its_owner_until_it_is_expired(both):
    def alike(text):
        return re.sub(r"[\w/+=-]{22,}|\d{4}-\d\d-\d\dT[\d:]+", "*", text).split()

    create = "delegation-tokens --create --max-life-time-period -1 --renewer-principal User:admin"
    made = both.agree(f"{create} --command-config {{d}}/billing", normalize=alike).stdout.decode()
    id, hmac = made.splitlines()[-1].split()[:2]
    login = f'{MODULES}.scram.ScramLoginModule required username="{id}" password="{hmac}" tokenauth=true;'
    both.file("token", (both.scratch / "billing").read_text() + f"sasl.jaas.config={login}\n")
    agree(both, "acls --add --allow-principal User:billing --operation Create --topic {t}", twin=True)
    both.agree("topics --create --topic {t} --command-config {d}/token", twin=True)
    agree(
        both,
        f"""
        delegation-tokens --describe --owner-principal User:billing
        delegation-tokens --renew --hmac {hmac} --renew-time-period 600000
    """,
        normalize=alike,
    )
    both.ours(f"delegation-tokens --expire --hmac {hmac} --expiry-time-period -1 {LOGIN}")
    until(lambda: both.ours("topics --list --command-config {d}/token", check=False).returncode, "it to be refused")


def test_a_denied_tool_fails_as_kafkas_does(both):
    agree(both, "topics --create --topic {t}", twin=True)
    script = [
        "topics --create --topic other",
        "topics --describe --topic {t}",
        "topics --delete --topic {t}",
        "acls --list",
    ]
    both.agree("\n".join(f"{it} --command-config {{d}}/billing" for it in script), code=1, normalize=lambda _: "")
    both.agree(
        "topics --list --command-config {d}/billing\nconfigs --describe --topic {t} --command-config {d}/billing"
    )
