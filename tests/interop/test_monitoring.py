"""The files in deploy/monitoring, under a real Prometheus, and the cluster under a real exporter."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pytest
from confluent_kafka import Producer

from harness.common import ROOT, TOOLS, until

pytestmark = pytest.mark.slow


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def get(url):
    with contextlib.suppress(OSError):
        return json.load(build_opener(ProxyHandler({})).open(url))


@pytest.fixture
def ask(tercet, tmp_path):
    shutil.copytree(ROOT / "deploy/monitoring", tmp_path, dirs_exist_ok=True)
    config = tmp_path / "prometheus.yml"
    config.write_text(config.read_text().replace("localhost:8092", tercet.control.removeprefix("http://")))
    address = free_address()

    def ask(query):
        return (get(f"http://{address}/api/v1/{query}") or {}).get("data")

    flags = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'data'}", f"--web.listen-address={address}"]
    with subprocess.Popen([TOOLS / "prometheus/usr/bin/prometheus", *flags]) as prometheus:
        try:
            until(lambda: (ask("query?query=tercet_node_up") or {}).get("result"), "a first scrape", every=0.2)
            yield ask
        finally:
            prometheus.kill()


@pytest.fixture
def firing(ask):
    return lambda: {it["labels"]["alertname"] for it in ask("alerts")["alerts"] if it["state"] == "firing"}


def test_the_alerts_fire_during_a_stall_and_a_kill_and_end_after_them(tercet, firing):
    tercet.run("topics", "--create", "--topic", "orders", "--replica-assignment", "1:2:3")
    assert firing() == set()
    for lines, alerts in [
        (["stall 3", "load orders"], {"UnderReplicatedPartitions"}),
        (["kill 2"], {"UnderReplicatedPartitions", "UnderMinIsrPartitions"}),
        (["kill 1"], {"OfflinePartitions"}),
        (["heal"], set()),
    ]:
        for line in lines:
            tercet.run(*line.split())
        until(lambda alerts=alerts: firing() == alerts, f"{alerts} after {lines}", every=0.2)


def open_transaction(tercet):
    producer = Producer(
        {"bootstrap.servers": tercet.bootstrap, "transactional.id": "slow", "transaction.timeout.ms": 600_000}
    )
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce("orders", "tea")
    assert producer.flush(60) == 0
    return producer


def test_the_alerts_fire_on_lag_and_on_an_open_transaction_and_every_panel_has_data(tercet, ask, firing):
    tercet.run("topics", "--create", "--topic", "orders")
    tercet.run("rule", "--api=Produce", "--error=NOT_LEADER_OR_FOLLOWER", "--times=1")
    tercet.run("load", "orders", "--count=1100")
    tercet.run("load", "orders", "--group=billing", "--count=10")
    producer = open_transaction(tercet)
    until(lambda: firing() == {"ConsumerLagHigh", "ConsumerStuck", "LastStableOffsetStuck"}, "three alerts", every=0.2)

    for panel in json.loads((ROOT / "deploy/monitoring/dashboard.json").read_text())["panels"]:
        query = panel["targets"][0]["expr"].replace("$topic", ".+").replace("$__rate_interval", "1m")
        assert ask(f"query?query={quote(query)}")["result"], panel["title"]

    producer.commit_transaction(60)
    tercet.run("load", "orders", "--group=billing")
    until(lambda: not firing(), "the alerts to end", every=0.2)
    for rule in (rule for group in ask("rules")["groups"] for rule in group["rules"]):
        for name in re.findall(r"kafka_\w+", rule["query"]):
            assert ask(f"query?query={name}")["result"], f"{rule['name']} needs {name}"


def test_burrow_finds_the_topics_and_groups_and_the_same_lag(tercet, tmp_path):
    tercet.run("load", "orders", "--count=30")
    tercet.run("load", "orders", "--group=billing", "--count=10")
    address, servers = free_address(), json.dumps(tercet.bootstrap.split(","))
    (tmp_path / "burrow.toml").write_text(f"""
        general = {{ pidfile = "burrow.pid", stdout-logfile = "burrow.log" }}
        httpserver.api.address = "{address}"
        client-profile.test.kafka-version = "2.8.0"
        cluster.test = {{ class-name = "kafka", client-profile = "test", servers = {servers} }}
        consumer.test = {{ class-name = "kafka", client-profile = "test", servers = {servers}, cluster = "test" }}
    """)

    def ask(path):
        return get(f"http://{address}/v3/kafka/test/{path}") or {}

    with subprocess.Popen([TOOLS / "burrow/usr/bin/burrow", "--config-dir", "."], cwd=tmp_path) as burrow:
        try:
            until(lambda: ask("consumer/billing/lag").get("status", {}).get("totallag") == 20, "the lag", every=0.2)
            assert "orders" in ask("topic")["topics"] and "billing" in ask("consumer")["consumers"]
        finally:
            burrow.kill()
