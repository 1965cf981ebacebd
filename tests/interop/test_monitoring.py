"""The files in deploy/monitoring, under a real Prometheus."""

import contextlib
import json
import shutil
import socket
import subprocess
from urllib.request import ProxyHandler, build_opener

import pytest

from harness.common import ROOT, TOOLS, until


@pytest.fixture
def firing(tercet, tmp_path):
    shutil.copytree(ROOT / "deploy/monitoring", tmp_path, dirs_exist_ok=True)
    config = tmp_path / "prometheus.yml"
    config.write_text(config.read_text().replace("localhost:8092", tercet.control.removeprefix("http://")))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def ask(query):
        with contextlib.suppress(OSError):
            return json.load(build_opener(ProxyHandler({})).open(f"http://{address}/api/v1/{query}"))["data"]

    flags = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'data'}", f"--web.listen-address={address}"]
    with subprocess.Popen([TOOLS / "prometheus/usr/bin/prometheus", *flags]) as prometheus:
        try:
            until(lambda: (ask("query?query=tercet_node_up") or {}).get("result"), "a first scrape", every=0.2)
            yield lambda: {it["labels"]["alertname"] for it in ask("alerts")["alerts"] if it["state"] == "firing"}
        finally:
            prometheus.kill()


@pytest.mark.slow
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
