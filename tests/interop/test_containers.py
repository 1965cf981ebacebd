"""The Compose files, run in network namespaces."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from harness.common import ROOT, TOOLS, run, until
from harness.compose import HOST, Compose, compose_program

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not compose_program(), reason="needs root and Docker Compose")

BROKERS, CONTROLLERS = ([f"{role}-{n}" for n in (1, 2, 3)] for role in ("kafka", "controller"))
LAB = """
kafka-topics.sh --delete --topic payments --bootstrap-server kafka-1:29092
set -e
kafka-topics.sh --create --topic payments --bootstrap-server kafka-1:29092 \\
  --partitions 3 --replication-factor 3 --config segment.ms=500
/opt/kafka/bin/kafka-topics.sh --describe --topic payments --bootstrap-server kafka-1:29092
for i in $(seq 1 40); do echo "payment-$i"; sleep 0.1; done |
  kafka-console-producer.sh --topic payments --bootstrap-server kafka-1:29092
for f in /var/lib/kafka/data/payments-0/*.log; do kafka-dump-log.sh --files "$f" --print-data-log; done
"""
# Writes until its input ends, and prints what is acknowledged.
WRITER = """
import select, sys
from confluent_kafka import Producer
producer = Producer({"bootstrap.servers": "kafka-1:29092,kafka-2:29092", "enable.idempotence": True,
                     "request.timeout.ms": 3000, "socket.timeout.ms": 3000, "log_level": 0})
number = 0
while not select.select([sys.stdin], [], [], 0.01)[0]:
    number += 1
    producer.produce("orders", str(number), on_delivery=lambda error, it: error or print(int(it.value()), flush=True))
    producer.poll(0)
assert producer.flush(60) == 0
"""


def kcat(compose, place, bootstrap, *words, stdin=b""):
    return run(*compose.enter(place), "kcat", "-b", bootstrap, *words, stdin=stdin).stdout.decode()


def told(compose, place, bootstrap):
    return sorted(it["name"] for it in json.loads(kcat(compose, place, bootstrap, "-L", "-J"))["brokers"])


def write_and_read(compose, place, bootstrap):
    """Through a group, and on each broker."""
    for partition in range(3):
        kcat(compose, place, bootstrap, "-P", "-t", "both", "-p", partition, stdin=f"{place}\n".encode())
    return kcat(compose, place, bootstrap, "-G", place, "-o", "beginning", "-e", "both").split()


def token_of(compose):
    return compose.exec("tercet", "cat", "/var/lib/tercet/token").stdout.decode().strip()


def scrape_status(compose, token):
    """The HTTP status of `/metrics`, on the published port."""
    request = f"GET /metrics HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
    answer = run(*compose.enter(HOST), "socat", "-,ignoreeof", "TCP:127.0.0.1:8092", stdin=request).stdout
    return int(answer.split()[1])


def test_one_container_serves_the_host_and_other_containers(tmp_path):
    with Compose("compose.yaml", tmp_path) as compose:
        compose.start("tercet")
        compose.await_health("tercet")
        compose.exec("tercet", "tercet", "wait", "healthy")
        compose.exec("tercet", "kafka-topics.sh", "--create", "--topic", "both", "--partitions", 3)
        for place, bootstrap, host in (HOST, "localhost", "127.0.0.1"), ("client", "tercet", compose.ips["tercet"]):
            assert told(compose, place, f"{bootstrap}:9092") == [f"{host}:{port}" for port in (9092, 9093, 9094)]
            assert write_and_read(compose, place, f"{bootstrap}:9092").count(place) == 3

        tools = set(json.loads(compose.exec("tercet", "tercet", "env", "--json").stdout)["tools"])
        linked = set(compose.exec("tercet", "ls", "/opt/kafka/bin").stdout.decode().split())
        assert tools - linked == {"kafka-server-stop", "kafka-server-stop.sh"}
        token = token_of(compose)
        assert compose.stop("tercet") == 0
        compose.start("tercet")
        compose.await_health("tercet")
        assert scrape_status(compose, token) == 200
        assert len(kcat(compose, HOST, "localhost:9092", "-C", "-t", "both", "-e").split()) == 6


def test_one_container_is_healthy_under_a_fault_but_not_while_a_broker_starts(tmp_path):
    with Compose("compose.yaml", tmp_path) as compose:
        compose.start("tercet")
        compose.await_health("tercet")
        compose.exec("tercet", "tercet", "kill", 2)
        assert compose.is_healthy("tercet")
        compose.exec("tercet", "tercet", "isolate", 1)
        compose.exec("tercet", "tercet", "kill", 1, "--for", "1ms")
        until(lambda: b"broker-1 is starting" in compose.exec("tercet", "tercet", "status").stdout, "its start")
        assert not compose.is_healthy("tercet")
        compose.exec("tercet", "tercet", "heal")
        compose.await_health("tercet")


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with Compose("compose.nodes.yaml", tmp_path_factory.mktemp("nodes")) as compose:
        # Each before what it needs.
        compose.start("tercet", *BROKERS, *reversed(CONTROLLERS))
        compose.await_health(*CONTROLLERS, *BROKERS, "tercet")
        yield compose


@pytest.fixture
def tercet(nodes):
    def command(line):
        return nodes.exec("tercet", "bash", "-c", f"tercet {line}").stdout.decode()

    command("wait healthy")
    return command


@pytest.mark.slow
def test_the_first_lab_runs_in_a_brokers_container(nodes, tercet):
    printed = nodes.exec("kafka-1", "bash", "-c", LAB).stdout.decode()
    assert sorted(re.findall(r"Leader: (\d)", printed)) == ["1", "2", "3"]
    assert printed.count("Dumping") > 2 and "payload: payment-" in printed


def test_each_deployment_makes_a_token_of_its_own(nodes, tmp_path):
    with Compose("compose.yaml", tmp_path) as other:
        other.start("tercet")
        other.await_health("tercet")
        tokens = [token_of(nodes), token_of(other)]
        assert [scrape_status(nodes, token) for token in tokens] == [200, 401]
        assert [scrape_status(other, token) for token in tokens] == [401, 200]


@pytest.mark.slow
def test_prometheus_scrapes_with_the_deployments_token(nodes, tmp_path):
    shutil.copytree(ROOT / "deploy/monitoring", tmp_path, dirs_exist_ok=True)
    (tmp_path / "token").write_text(token_of(nodes) + "\n")
    programs = TOOLS / "prometheus/usr/bin"
    flags = [f"--config.file={tmp_path / 'prometheus.token.yml'}", f"--storage.tsdb.path={tmp_path / 'data'}"]
    ask = [*nodes.enter(HOST), programs / "promtool", "query", "instant", "http://127.0.0.1:9090", "tercet_node_up"]
    with subprocess.Popen([*nodes.enter(HOST), programs / "prometheus", *flags]) as prometheus:
        try:
            until(lambda: b"broker-1" in run(*ask, check=False).stdout, "a first scrape", every=0.2)
        finally:
            prometheus.kill()


def test_each_listener_tells_its_own_addresses(nodes, tercet):
    tercet("topics --create --topic both --partitions 3")
    assert told(nodes, HOST, "localhost:9093") == [f"localhost:{port}" for port in (9092, 9093, 9094)]
    assert told(nodes, "client", "kafka-2:29092") == [f"{name}:29092" for name in BROKERS]
    assert write_and_read(nodes, HOST, "localhost:9093").count(HOST) == 3


@pytest.mark.slow
def test_nothing_acknowledged_is_lost_when_links_go_down(nodes, tercet):
    tercet("topics --create --topic orders --replica-assignment 1:2:3")
    active = next(it["id"] for it in json.loads(tercet("status --json"))["controllers"] if it["active"])
    cut_off = ["kafka-1", f"controller-{active}"]
    command = [*nodes.enter("client"), sys.executable, "-c", WRITER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        tercet("wait high-watermark orders-0 50")
        for name in cut_off:
            nodes.ip(name, "link set eth0 down")
        tercet("wait leader orders-0 --not 1 --timeout 60s")
        end = int(tercet("get-offsets --topic orders --bootstrap-server kafka-2:29092").split(":")[-1])
        tercet(f"wait high-watermark orders-0 {end + 50} --timeout 60s")
        for name in cut_off:
            nodes.ip(name, "link set eth0 up")
        tercet("wait healthy --timeout 60s")
        acknowledged = writer.communicate()[0].decode().split()
    assert writer.returncode == 0
    assert kcat(nodes, "client", "kafka-1:29092", "-C", "-t", "orders", "-e").split() == acknowledged
    report = json.loads(tercet("check --json"))
    assert report["complete"] and report["acknowledged"] >= len(acknowledged) > 100


@pytest.mark.parametrize("name", ["kafka-2", "controller-2"])
def test_a_copy_of_a_running_node_is_refused(nodes, tercet, name):
    variables = [f"{variable}={value}" for variable, value in nodes.services[name]["environment"].items()]
    variables.append(f"TERCET_TOKEN={token_of(nodes)}")
    done = nodes.exec("client", *variables, "tercet", *nodes.services[name]["command"], check=False)
    assert done.returncode == 1 and f"is running at {name}" in done.stderr.decode()
    assert nodes.exec("client", "ls", "-A", "/var/lib/kafka/data").stdout == b""


def test_a_node_with_the_wrong_token_is_told_so(nodes):
    voters = nodes.services["tercet"]["environment"]["KAFKA_CONTROLLER_QUORUM_VOTERS"]
    for token, said in ("", "need a token"), ("not-the-same-token", "token is missing or wrong"):
        done = nodes.exec("client", f"TERCET_TOKEN={token}", "tercet", "attach", "--controllers", voters, check=False)
        assert done.returncode and said in done.stderr.decode()


@pytest.mark.slow
def test_a_broker_stops_cleanly_and_returns_to_the_faults_in_force(nodes, tercet):
    tercet("topics --create --topic kept --replica-assignment 1:2:3")
    tercet("stall 3 --topic kept")
    assert nodes.stop("kafka-3") == 0
    assert (nodes.scratch / "kafka-3/.kafka_cleanshutdown").exists()
    until(lambda: "broker-3 is down" in tercet("status --json"), "the supervisor to notice")
    nodes.start("kafka-3")
    until(lambda: json.loads(tercet("status --json"))["brokers"][2]["state"] == "running", "broker 3 to return")
    # A repeat changes nothing, but waits until the broker has been told.
    assert json.loads(tercet("stall 3 --topic kept --json"))["repeated"]
    tercet("load kept")
    tercet("wait isr kept-0 1,2")
    tercet("heal")
    tercet("wait healthy")
