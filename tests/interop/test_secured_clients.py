"""Each client, with the settings that `client-config` gives it, by each way of logging in."""

import contextlib
import re

import pytest

from harness.common import until
from harness.drivers import Driver
from harness.login import unsigned_token
from harness.tercet import Tercet
from test_groups_of_clients import CLIENTS, QUICK_TO_INSTALL, case, words

MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
PASSWORD = 'a "pass" =,word\\'


@pytest.fixture(scope="module")
def secured():
    settings = {
        "listeners": "LOGIN://:0,CERTIFICATE://:0",
        "listener.security.protocol.map": "LOGIN:SASL_SSL,CERTIFICATE:SSL",
        "listener.name.certificate.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(MECHANISMS),
        "num.partitions": 3,
    }
    options = [f"--set={name}={value}" for name, value in settings.items()]
    with Tercet("--acls", "--user", "admin:secret", "--user", f"billing:{PASSWORD}", *options) as cluster:
        resources = ["--topic", "billing-", "--group", "billing-", "--resource-pattern-type", "prefixed"]
        cluster.run(
            "acls",
            "--add",
            "--allow-principal",
            "User:billing",
            "--allow-principal",
            "User:CN=billing",
            "--producer",
            "--consumer",
            *resources,
        )
        yield cluster


def start(cluster, client, *options):
    env = cluster.json("client-config", "--user", "billing", *options)["env"]
    return Driver(client, env["KAFKA_BOOTSTRAP_SERVERS"], env=env | {"BEARER_TOKEN": unsigned_token("billing")})


@pytest.mark.parametrize(
    "client", [case(it, quick=["confluent-kafka"]) for it in CLIENTS if it not in ("kcat", "aiokafka")]
)
def test_each_way_of_logging_in_carries_on_through_a_failover(secured, client):
    ways = {it: ["--mechanism", it] for it in MECHANISMS} | {"certificate": ["--listener", "certificate"]}
    topic, acknowledged = f"billing-{client}", set()
    with contextlib.ExitStack() as drivers:
        producers, consumers = (
            {way: drivers.enter_context(start(secured, client, *options)) for way, options in ways.items()}
            for _ in range(2)
        )
        producers["PLAIN"].create(topic)
        for way, consumer in consumers.items():
            consumer.tell("consume", topic, f"{topic}-{way}")

        def all_write_and_read(label):
            for way, producer in producers.items():
                sent = words(f"{label}-{way}")
                until(lambda it=producer, sent=sent: it.produce(topic, "none", sent) == set(sent), f"{way} to write")
                acknowledged.update(sent)
            for way, consumer in consumers.items():
                consumer.wait(lambda it=consumer: acknowledged <= set(it.records()), f"{way} to read all")

        all_write_and_read("before")
        secured.run("kill", f"leader:{topic}-0")
        try:
            all_write_and_read("after")
        finally:
            secured.run("heal")
            secured.run("wait", "healthy")
    assert b"could not log in" not in secured.run("events").stdout


@pytest.mark.parametrize("client", [case(it, quick=["kcat"]) for it in ("kcat", "aiokafka")])
def test_the_other_clients_log_in(secured, client):
    with start(secured, client) as producer:
        producer.create(f"billing-{client}")
        assert producer.produce(f"billing-{client}", "none", ["paid"]) == {"paid"}


MISTAKES = {
    "tls": ({"SECURITY_PROTOCOL": "SSL"}, "this listener has no TLS"),
    "sasl": ({"SECURITY_PROTOCOL": "SASL_PLAINTEXT", "SASL_MECHANISM": "PLAIN"}, "SASL"),
}


@pytest.mark.parametrize(
    ("client", "mistake"), [case(c, it, quick=QUICK_TO_INSTALL) for c in CLIENTS for it in MISTAKES]
)
@pytest.mark.slow
def test_a_secured_client_on_a_plain_cluster_is_explained_within_seconds(client, mistake):
    settings, explanation = MISTAKES[mistake]
    env = {f"KAFKA_{name}": value for name, value in settings.items()}
    env["SPRING_KAFKA_SECURITY_PROTOCOL"] = settings["SECURITY_PROTOCOL"]
    if mistake == "sasl":
        jaas = "org.apache.kafka.common.security.plain.PlainLoginModule required username=a password=b;"
        env |= {"KAFKA_SASL_USERNAME": "a", "KAFKA_SASL_PASSWORD": "b"}
        env |= {"SPRING_KAFKA_PROPERTIES_SASL_MECHANISM": "PLAIN", "SPRING_KAFKA_PROPERTIES_SASL_JAAS_CONFIG": jaas}
    with Tercet() as cluster, Driver(client, cluster.bootstrap, env=env) as driver:
        driver.tell("create", "orders")
        until(lambda: re.search(explanation, cluster.run("events").stdout.decode()), "an explanation", 20, every=0.2)
        assert not driver.output
