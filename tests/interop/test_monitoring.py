"""The files in deploy/monitoring, under a real Prometheus, and the cluster under a real exporter and a real UI."""

import contextlib
import json
import os
import pty
import re
import shutil
import socket
import subprocess
import termios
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


def test_opentelemetry_exports_the_topics_groups_and_settings(tercet):
    tercet.run(
        "topics", "--create", "--topic=orders", "--config=retention.ms=3600000", "--config=min.insync.replicas=3"
    )
    tercet.run("load", "orders", "--count=30")
    tercet.run("load", "orders", "--group=billing", "--count=10")
    with subprocess.Popen([TOOLS / "collector", tercet.bootstrap], stdout=subprocess.PIPE) as collector:
        try:
            scrape = json.loads(collector.stdout.readline())
        finally:
            collector.kill()
    metrics = [it for each in scrape["resourceMetrics"] for scope in each["scopeMetrics"] for it in scope["metrics"]]
    values = {}
    for metric in metrics:
        for point in (metric.get("gauge") or metric["sum"])["dataPoints"]:
            labels = [value for it in point.get("attributes", ()) for value in it["value"].values()]
            values[" ".join([metric["name"].removeprefix("kafka."), *sorted(labels)])] = int(point["asInt"])
    assert values.items() >= {
        ("brokers", 3),
        ("broker.log_retention_period 1", 7 * 24 * 3600),
        ("partition.current_offset 0 orders", 30),
        ("partition.replicas_in_sync 0 orders", 3),
        ("topic.log_retention_period orders", 3600),
        ("topic.min_insync_replicas orders", 3),
        ("consumer_group.lag_sum billing orders", 20),
    }, values


def test_kaskade_shows_a_topic_with_its_settings_and_groups(tercet, tmp_path):
    tercet.run("topics", "--create", "--topic", "orders", "--config", "retention.ms=123456789")
    tercet.run("load", "orders", "--count=30")
    tercet.run("load", "orders", "--group=billing", "--count=10")
    (screen, terminal), shown = pty.openpty(), bytearray()
    termios.tcsetwinsize(terminal, (100, 160))
    os.set_blocking(screen, False)

    def press(keys, until_shown):
        def is_shown():
            with contextlib.suppress(BlockingIOError):
                shown.extend(os.read(screen, 1 << 20))
            return re.search(until_shown, re.sub(rb"\x1b\[[0-9;?]*[a-zA-Z]", b"", shown))

        shown.clear()
        os.write(screen, keys)
        until(is_shown, until_shown, seconds=20)

    command = [TOOLS / "kaskade/bin/kaskade", "admin", "-b", tercet.bootstrap]
    env = {"HOME": tmp_path, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=env) as kaskade:
        try:
            press(b"", rb"orders.*30.*20")
            # Down, past __consumer_offsets.
            press(b"\x1b[B", rb"orders")
            press(b"d", rb"Groups \[1\]")
            press(b"l", rb"retention\.ms +123456789")
            press(b"l", rb"billing")
        finally:
            kaskade.kill()
            os.close(screen)
            os.close(terminal)
