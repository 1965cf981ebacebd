"""The tools for features and versions, the perf tests and the verifiable clients print as Kafka's do."""

import json
import re

import pytest

from both import sorted_lines
from harness import apache
from harness.common import TERCET, run
from test_kafka_admin_tools import running, write
from test_kafka_group_tools import queue

pytestmark = pytest.mark.slow


def without_figures(text):
    """A figure keeps only how many decimals it has."""
    return re.sub(r"\d+(\.\d+)?", lambda it: f"N{len(it[1] or '')}", text)


def events(done):
    assert done.returncode == 0, done.stderr
    varying = {"timestamp", "avg_throughput"}
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    for partition in (it for line in lines for it in line.get("partitions", [])):
        partition.get("offsets", []).sort()
    return [{key: key in varying or value for key, value in it.items()} for it in lines]


def test_features(both):
    script = """
        features describe
        features describe --node-id 2
        features version-mapping
        features version-mapping --release-version 3.7
        features version-mapping --release-version 4.1.2
        features feature-dependencies --feature eligible.leader.replicas.version=1 --feature metadata.version=21
        features feature-dependencies --feature share.version=1 --feature transaction.version=2
        features upgrade --feature share.version=1
        features disable --feature streams.version --dry-run
        features downgrade --feature transaction.version=1 --dry-run
    """
    both.agree(script, normalize=lambda text: re.sub(r"Epoch: \d+", "", text))
    wrong = """
        features upgrade
        features upgrade --feature share.version
        features upgrade --feature transaction.version=1
        features version-mapping --release-version 2.0
        features feature-dependencies --feature other=1
    """
    both.agree(wrong, code=1)


def test_the_versions_of_each_broker(both):
    both.agree("broker-api-versions", normalize=sorted_lines)


def test_client_metrics_and_loggers(both):
    both.agree("""
        client-metrics --alter --name {t} --metrics a.,b. --interval 1000 --match client_id=x.*
        client-metrics --describe --name {t}
        client-metrics --alter --name {t} --interval ""
        configs --describe --client-metrics {t}
        configs --describe --entity-type client-metrics --all
        configs --alter --client-metrics {t} --add-config interval.ms=2000
        client-metrics --list
        client-metrics --delete --name {t}
        client-metrics --describe --name {t}
        configs --describe --client-metrics {t}
        configs --alter --broker-logger 1 --add-config kafka.request.logger=WARN
        configs --describe --broker-logger 1
        configs --describe --broker-logger 9
        configs --alter --group {t} --add-config share.isolation.level=read_committed
        configs --describe --group {t}
    """)
    both.agree("configs --describe --entity-type groups", normalize=sorted_lines)
    wrong = """
        client-metrics --alter --name {t} --interval 1
        client-metrics --alter --interval 1000
        client-metrics --list --name {t}
        configs --alter --broker-logger 1 --add-config nobody=WARN
    """
    both.agree(wrong, code=1)


def test_the_producers_perf_test(both):
    both.create()
    both.file("payloads", "a\nbb\nccc\n")
    test = "producer-perf-test --topic {t} --num-records 50 --throughput -1"
    script = f"""
        {test} --record-size 10 --command-property acks=1 linger.ms=0
        {test} --payload-file {{d}}/payloads --producer-props acks=all
        {test} --payload-monotonic --warmup-records 10 --transaction-duration-ms 100
    """
    both.agree(script, normalize=without_figures, twin=True)
    for topic in (both.topic, both.twin):
        values = both.ours(
            "console-consumer --topic {t} --from-beginning --max-messages 150", topic=topic
        ).stdout.split()
        assert {len(it) for it in values[:50]} == {10} and set(values[50:100]) == {b"a", b"bb", b"ccc"}
        assert values[100:] == [b"%d" % number for number in range(50)]
    both.agree(f"{test}\n{test} --record-size 0\n{test} --record-size 1 --warmup-records 50", code=1)


def test_the_consumers_perf_tests(both):
    queue(both, 100)
    script = """
        consumer-perf-test --topic {t} --num-records 100
        consumer-perf-test --include {t} --messages 101 --timeout 4000 --hide-header --date-format "yy'y'MM"
        share-consumer-perf-test --topic {t} --group {t} --num-records 100 --threads 2 --show-consumer-stats
    """
    last = both.agree(script, normalize=without_figures, twin=True)
    assert last.stdout.split(b", ")[-2] == b"100"


def test_latency_from_end_to_end(both):
    line = "e2e-latency --topic {t} --num-records 5 --producer-acks all --record-size 9 --num-headers 2"
    both.agree(line, normalize=lambda text: without_figures(re.sub(r"\t.*", "", text)), twin=True)
    both.agree(line.replace("all", "0"), code=1)


def test_the_verifiable_clients(both):
    both.create()
    for line in [
        "verifiable-producer --topic {t} --max-messages 5 --value-prefix 7 --repeating-keys 2",
        "verifiable-consumer --topic {t} --group-id {t} --max-messages 5 --verbose",
        "verifiable-share-consumer --topic {t} --group-id {t}-q --max-messages 5 --offset-reset-strategy earliest",
    ]:
        # They end in shutdown hooks, so each needs a process of its own.
        theirs = apache.tool(*both.words(line, both.twin))
        theirs.stdout = theirs.stdout.replace(both.twin.encode(), both.topic.encode())
        assert events(both.ours(line)) == [it for it in events(theirs) if it["name"] != "shutdown_requested"]


def test_a_property_that_a_tool_does_not_read_is_named(both):
    queue(both, 10)
    both.file("client", "max.request.size=500\nclient.id=mine\n")
    for line in [
        "producer-perf-test --topic {t} --num-records 1 --throughput -1 --record-size 9",
        "e2e-latency --topic {t} --num-records 1 --producer-acks all --record-size 9",
        "verifiable-producer --topic {t} --max-messages 1",
        "verifiable-consumer --topic {t} --group-id {t}-c --max-messages 1",
        "verifiable-share-consumer --topic {t} --group-id {t} --max-messages 1",
    ]:
        done = both.ours(line + " --command-config {d}/client")
        assert done.stderr == b"Warning: the property max.request.size is ignored.\n", line


def test_replicas_are_verified(both):
    both.create()
    write(both, 12)
    flags = ["--broker-list", both.cluster.bootstrap, "--topics-include", both.topic, "--time", "-2"]
    flags += ["--report-interval-ms", "100", "--max-wait-ms", "100"]
    for command in [[TERCET, "replica-verification", *flags], apache.tool_command("replica-verification", *flags)]:
        with running(*command) as process:
            lines = (line.decode().partition(": ")[2] for line in process.stdout)
            assert "verification process is started\n" in lines
            assert f"max lag is 0 for partition {both.topic}-0 at offset 12 among 1 partitions\n" in lines


def test_the_controllers_cannot_be_asked():
    for words in [["features", "describe"], ["configs", "--describe"], ["cluster", "cluster-id"]]:
        done = run(TERCET, *words, "--bootstrap-controller", "localhost:9093", check=False)
        assert done.returncode == 1 and b"Use --bootstrap-server" in done.stderr
