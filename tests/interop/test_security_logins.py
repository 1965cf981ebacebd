"""TLS, SASL, SCRAM credentials, delegation tokens and quotas, beside Apache Kafka."""

import base64
import hashlib
import ssl
import time

import pytest

from harness import certificates, login
from harness.batch import TIMESTAMP, batch
from harness.common import until
from harness.wire import frame
from secured import ALL, DESCRIBE, TOKEN, TOPIC, acl, assert_same
from sides import errors, new_topic

pytestmark = pytest.mark.slow


@pytest.fixture
def sides(secured_pair):
    return secured_pair


def outcome(ask):
    try:
        return ask()
    except (ConnectionError, ssl.SSLError):
        return "closed"


def is_served(connection):
    return outcome(lambda: connection.ask("Metadata", 1, Topics=[])) != "closed"


def credential(user, password, mechanism=1, iterations=4096):
    salted = hashlib.pbkdf2_hmac(f"sha{256 * mechanism}", password.encode(), b"salt", max(iterations, 1))
    return {"Name": user, "Mechanism": mechanism, "Iterations": iterations, "Salt": b"salt", "SaltedPassword": salted}


def test_what_may_be_sent_before_logging_in(sides):
    handshake = ("SaslHandshake", 1, {"Mechanism": "PLAIN"})
    versions, metadata = ("ApiVersions", 0, {}), ("Metadata", 1, {"Topics": []})
    authenticate = ("SaslAuthenticate", 2, {"AuthBytes": b"\0alice\0alice-secret"})
    conversations = [
        [metadata],
        [versions, versions],
        [authenticate],
        [("SaslHandshake", 1, {"Mechanism": "plain"}), handshake],
        [handshake, ("ListGroups", 0, {}), authenticate],
        [handshake, handshake, authenticate],
        [versions, handshake, authenticate, handshake, authenticate, metadata],
    ]

    def script(side):
        for number, conversation in enumerate(conversations):
            with side.connect() as connection:
                for place, (api, version, fields) in enumerate(conversation):
                    answer = outcome(lambda a=api, v=version, f=fields, c=connection: c.ask(a, v, **f))
                    if answer != "closed":
                        answer = answer | {"ApiKeys": None, "Mechanisms": sorted(answer.get("Mechanisms", []))}
                    yield f"{number}.{place}", answer
        yield "no SASL", side.ask(*handshake[:2], **handshake[2])

    assert_same(sides, script)


def test_plain(sides):
    messages = ["\0alice\0alice-secret", "alice\0alice\0alice-secret", "bob\0alice\0alice-secret", "\0alice\0wrong"]
    messages += ["\0nobody\0wrong", "\0alice", "\0\0secret", "\0alice\0", "\0a\0b\0c", ""]

    def script(side):
        for message in messages:
            with side.connect() as connection:
                connection.ask("SaslHandshake", 1, Mechanism="PLAIN")
                yield repr(message), [login.step(connection, message), {"served": is_served(connection)}]
            with side.connect() as connection:
                connection.ask("SaslHandshake", 0, Mechanism="PLAIN")
                connection.socket.sendall(len(message).to_bytes(4) + message.encode())
                if message:
                    yield f"bare {message!r}", connection.incoming.read(4)

    assert_same(sides, script)


def test_scram_and_its_credentials(sides):
    refused = [
        {"Upsertions": [credential("", "x")]},
        {"Upsertions": [credential("few", "x", iterations=4095), credential("many", "x", iterations=16385)]},
        {"Upsertions": [credential("odd", "x") | {"Mechanism": 3}]},
        {"Upsertions": [credential("twice", "x"), credential("twice", "x", 2)]},
        {"Deletions": [{"Name": "nobody", "Mechanism": 1}]},
    ]

    def script(side):
        for number, fields in enumerate(refused):
            yield f"refused {number}", side.ask("AlterUserScramCredentials", 0, **fields)
        stored = [credential("a,=b", "first"), credential("carol", "second", 2, 8192)]
        yield "stored", side.ask("AlterUserScramCredentials", 0, Upsertions=stored)
        side.settle()
        both = {"Upsertions": [credential("carol", "x")], "Deletions": [{"Name": "carol", "Mechanism": 2}]}
        yield "changed and deleted", side.ask("AlterUserScramCredentials", 0, **both)
        named = [{"Name": it} for it in ("a,=b", "carol", "nobody", "twice", "twice")]
        yield "described", side.ask("DescribeUserScramCredentials", 0, Users=named)
        for attempt in [("a,=b", "first"), ("carol", "second", 512), ("carol", "second"), ("carol", "wrong", 512)]:
            with side.connect() as connection:
                yield repr(attempt), [login.scram(connection, *attempt), {"served": is_served(connection)}]
        with side.connect() as old, side.connect() as new:
            login.scram(old, "a,=b", "first")
            yield "deleted", side.ask("AlterUserScramCredentials", 0, Deletions=[{"Name": "a,=b", "Mechanism": 1}])
            side.settle()
            yield "afterwards", [login.scram(new, "a,=b", "first"), {"served": is_served(old)}]

    assert_same(sides, script)


def test_oauthbearer(sides):
    tokens = {
        "expired": login.unsigned_token("alice", -5),
        "nameless": login.unsigned_token(""),
        "endless": login.unsigned_token("alice", exp=None),
        "early": login.unsigned_token("alice", iat=time.time() + 600),
        "signed": login.unsigned_token("alice") + "c2ln",
        "garbage": "garbage",
    }

    def script(side):
        with side.connect() as connection:
            answer = login.bearer(connection, login.unsigned_token("alice", 600))
            yield "good", answer | {"SessionLifetimeMs": round(answer["SessionLifetimeMs"], -5)}
        for name, token in tokens.items():
            with side.connect() as connection:
                yield name, login.bearer(connection, token)
                yield f"{name}, then", outcome(lambda it=connection: login.step(it, "\x01"))

    assert_same(sides, script)


def test_a_login_runs_out_unless_it_is_renewed(sides):
    def script(side):
        with (
            side.connect("BRIEF") as kept,
            side.connect("BRIEF") as other,
            side.connect("BRIEF") as changed,
            side.connect("BRIEF") as lapsed,
        ):
            for connection in (kept, other, changed, lapsed):
                yield "first", login.plain(connection, "alice", "alice-secret")
            until(lambda: not is_served(lapsed), "the login to run out", every=0.1)
            yield "renewed", [login.plain(kept, "alice", "alice-secret"), {"served": is_served(kept)}]
            yield "as another", login.plain(other, "bob", "bob-secret")
            yield "by another mechanism", outcome(lambda: login.bearer(changed, login.unsigned_token("alice")))

    assert_same(sides, script)


def test_certificates_name_their_principals(sides, keys):
    subjects = {"carol": "/C=US/O=Acme, Inc./OU=Dev/CN=carol", "mapped": "/OU=Services/CN=Billing"}
    subjects["mail"] = "/DC=org/UID=7/CN=dave/emailAddress=dave@example.org"
    for name, subject in subjects.items():
        certificates.issue(keys, name, subject)
    certificates.issue(keys, "other-ca", "/CN=Other CA", None)
    certificates.issue(keys, "foreign", "/CN=carol", "other-ca")

    def ask(side, name, version):
        tls = ssl.create_default_context(cafile=keys / "ca.crt")
        tls.minimum_version = tls.maximum_version = version
        if name:
            tls.load_cert_chain(keys / f"{name}.pem")
        with side.connect("CERTIFICATE", tls=tls) as connection:
            # The one answer that tells a client who it is.
            return connection.ask("CreateDelegationToken", 2, MaxLifetimeMs=1000)["PrincipalName"]

    def script(side):
        for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
            for name in [*subjects, "foreign", None]:
                yield f"{name} {version.name}", outcome(lambda n=name, v=version: ask(side, n, v))
        with side.connect("CERTIFICATE") as connection:
            connection.socket.sendall(frame("ApiVersions", 0, {}))
            yield "plaintext", connection.incoming.read(7)
        with side.connect("BOTH", tls=ssl.create_default_context(cafile=keys / "ca.crt")) as connection:
            yield "login", login.plain(connection, "bob", "bob-secret")
            brokers = connection.ask("Metadata", 1, Topics=[])["Brokers"]
            assert {f"{it['Host']}:{it['Port']}" for it in brokers} == set(side.addresses["BOTH"])

    ours = assert_same(sides, script)
    assert (ours["carol TLSv1_3"], ours["mapped TLSv1_2"]) == ("CN=carol,OU=Dev,O=Acme\\, Inc.,C=US", "billing")


def test_delegation_tokens(sides):
    def lives(token):
        spans = {
            name: round(token[name] - token.get("IssueTimestampMs", time.time() * 1000), -5)
            for name in token
            if name.endswith("TimestampMs") and not errors(token)
        }
        return {key: value for key, value in token.items() if key not in ("TokenId", "Hmac")} | spans

    def script(side):
        yield "anonymous", side.ask("CreateDelegationToken", 3, OwnerPrincipalName=None, OwnerPrincipalType=None)
        with side.as_user("holder") as owner, side.as_user("renewer") as renewer, side.as_user("nosy") as nosy:
            own = {"OwnerPrincipalType": None, "OwnerPrincipalName": None, "MaxLifetimeMs": -1}
            yield (
                "odd renewer",
                owner.ask(
                    "CreateDelegationToken", 3, **own, Renewers=[{"PrincipalType": "Group", "PrincipalName": "a"}]
                ),
            )
            token = owner.ask(
                "CreateDelegationToken", 3, **own, Renewers=[{"PrincipalType": "User", "PrincipalName": "renewer"}]
            )
            yield "created", lives(token)
            side.grant(acl("auditor", TOKEN, token["TokenId"], DESCRIBE))
            for user in ("holder", "renewer", "nosy", "auditor"):
                with side.as_user(user) as connection:
                    tokens = connection.ask("DescribeDelegationToken", 3, Owners=None)["Tokens"]
                    yield f"{user} sees", [(it["Hmac"] == token["Hmac"], it["Renewers"]) for it in tokens]
            secret = (token["TokenId"], base64.b64encode(token["Hmac"]).decode())
            with side.connect() as connection:
                answer = login.scram(connection, *secret, 512, ",tokenauth=true")
                yield "login", answer | {"SessionLifetimeMs": round(answer["SessionLifetimeMs"], -6)}
                yield "a token for a token", connection.ask("CreateDelegationToken", 3, **own)
            with side.connect() as connection:
                yield "as a user", login.scram(connection, *secret)
            for user, connection in [("nosy", nosy), ("renewer", renewer)]:
                yield (
                    f"{user} renews",
                    lives(connection.ask("RenewDelegationToken", 2, Hmac=token["Hmac"], RenewPeriodMs=600_000)),
                )
                yield (
                    f"{user} expires",
                    lives(connection.ask("ExpireDelegationToken", 2, Hmac=token["Hmac"], ExpiryTimePeriodMs=-1)),
                )
            side.settle()
            with side.connect() as connection:
                yield "expired", login.scram(connection, *secret, 256, ",tokenauth=true")

    assert_same(sides, script)


def entry(entity, **rates):
    parts = [{"EntityType": kind, "EntityName": name} for kind, name in entity.items()]
    return {
        "Entity": parts,
        "Ops": [{"Key": key, "Value": rate or 0, "Remove": rate is None} for key, rate in rates.items()],
    }


def test_quotas_are_set_and_found(sides):
    entities = [
        {"user": "q"},
        {"user": "q", "client-id": None},
        {"user": None, "client-id": "app"},
        {"client-id": "app"},
    ]
    refused = [
        entry({"user": "q"}, no_such=1),
        entry({"user": ""}, producer_byte_rate=1),
        entry({"user": "q"}, producer_byte_rate=1.5),
        entry({"user": "q"}, producer_byte_rate=-1),
        entry({"user": "q"}, connection_creation_rate=1),
        entry({"ip": "192.0.2.1"}, producer_byte_rate=1),
        entry({"ip": "192.0.2.1", "user": "q"}, connection_creation_rate=1),
        entry({"group": "q"}, producer_byte_rate=1),
        entry({}, producer_byte_rate=1),
    ]
    filters = [
        [("user", 0, "q")],
        [("client-id", 0, "app")],
        [("client-id", 1, None)],
        [("user", 2, None), ("client-id", 2, None)],
    ]
    filters += [
        [("ip", 2, None)],
        [("group", 2, None)],
        [("user", 0, None)],
        [("user", 1, "q")],
        [("user", 2, None)] * 2,
    ]

    def script(side):
        for number, it in enumerate(refused):
            yield f"refused {number}", side.ask("AlterClientQuotas", 1, Entries=[it])
        good = [entry(it, producer_byte_rate=1e9, request_percentage=99.5) for it in entities]
        yield (
            "set",
            side.ask("AlterClientQuotas", 1, Entries=[*good, entry({"ip": "192.0.2.1"}, connection_creation_rate=5)]),
        )
        side.settle()
        for number, parts in enumerate(filters):
            components = [dict(zip(("EntityType", "MatchType", "Match"), it, strict=True)) for it in parts]
            for strict in (False, True):
                yield (
                    f"filter {number} {strict}",
                    side.ask("DescribeClientQuotas", 1, Components=components, Strict=strict),
                )
        gone = [entry(it, producer_byte_rate=None, request_percentage=None) for it in entities]
        yield (
            "removed",
            side.ask(
                "AlterClientQuotas", 1, Entries=[*gone, entry({"ip": "192.0.2.1"}, connection_creation_rate=None)]
            ),
        )

    assert_same(sides, script)


def test_quotas_throttle(sides):
    def script(side):
        topic = side.create("throttled")
        rates = {"producer_byte_rate": 10_000, "consumer_byte_rate": 10_000, "controller_mutation_rate": 1}
        assert not errors(side.ask("AlterClientQuotas", 1, Entries=[entry({"user": "slow"}, **rates)]))
        side.grant(acl("slow", TOPIC, "*", ALL))
        data = [topic | {"PartitionData": [{"Index": 0, "Records": batch([(None, bytes(130_000))], TIMESTAMP)}]}]
        with side.as_user("slow") as user:
            written = user.ask("Produce", 9, TransactionalId=None, Acks=-1, TimeoutMs=9000, TopicData=data)
            began = time.monotonic()
            yield "write", written | {"ThrottleTimeMs": round(written["ThrottleTimeMs"], -3)}
            yield "is muted", is_served(user) and time.monotonic() - began > 2
        with side.as_user("slow") as user:
            read = user.ask(
                "Fetch", 12, ReplicaId=-1, Topics=[topic | {"Partitions": [{"PartitionMaxBytes": 1 << 20}]}]
            )
            yield "read", read | {"ThrottleTimeMs": round(read["ThrottleTimeMs"], -3)}
        for name in ("overdrawn", "refused"):
            with side.as_user("slow") as user:
                made = user.ask(
                    "CreateTopics", 7, Topics=[new_topic(name, NumPartitions=40, ReplicationFactor=1)], timeoutMs=30_000
                )
                yield name, [made["Topics"][0]["ErrorCode"], made["ThrottleTimeMs"] > 0]

    assert assert_same(sides, script)["write"]["ThrottleTimeMs"] == 3000
