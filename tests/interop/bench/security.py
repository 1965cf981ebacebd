"""How soon a secured cluster starts, and how fast it takes writes over TLS beside Apache Kafka."""

import argparse
import ssl
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness import certificates
from harness.apache import AS_SHIPPED, Kafka
from harness.tercet import Tercet

from . import load
from .compare import spread
from .load import GIB
from .process import settle, timed

SECURED = ["--tls", "--sasl", "--acls", "--user", "admin:secret", "--user", "billing:secret"]
STARTS = 9
WARM_UP_BYTES = 3 * GIB


def starts() -> Iterator[tuple[str, float]]:
    seconds = defaultdict(list)
    for _ in range(STARTS):
        for name, flags in [("plain", []), ("secured", SECURED)]:
            with timed() as cost:
                cluster = Tercet(*flags)
            with cluster:
                seconds[name].append(cost.seconds)
    for name, all in seconds.items():
        yield f"Start, {name} (s)", statistics.median(all)


def produce(name: str, cluster: Tercet | Kafka, tls: ssl.SSLContext) -> Iterator[tuple[str, float]]:
    secured = [
        replace(it, address=address) for it, address in zip(cluster.brokers, cluster.addresses("SSL"), strict=True)
    ]
    load.create(cluster.brokers, "warm", 3)
    load.produce(secured, "warm", WARM_UP_BYTES, tls)
    load.create(cluster.brokers, "bulk", 3)
    settle()
    with timed(cluster.pids()) as cost:
        size = load.produce(secured, "bulk", GIB, tls)
    yield f"Produce over TLS, {name} (MB/s)", size / 1e6 / cost.seconds
    yield f"Its CPU, {name} (s/GB)", cost.cpu_s / (size / 1e9)


def one_round(keys: Path) -> Iterator[tuple[str, float]]:
    yield from starts()
    settings = certificates.for_brokers(keys)
    tls = ssl.create_default_context(cafile=keys / "ca.crt")
    options = [f"--set={name}={value}" for name, value in settings.items()]
    with Tercet("--set=listeners=PLAINTEXT://:0,SSL://:0", *options) as tercet:
        yield from produce("Tercet", tercet, tls)
    protocols = {"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL"}
    with Kafka(settings | protocols, flags=AS_SHIPPED, listeners=["SSL"]) as kafka:
        yield from produce("Apache Kafka", kafka, tls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rows = defaultdict(list)
    for _ in range(parser.parse_args().rounds):
        with tempfile.TemporaryDirectory() as keys:
            for name, value in one_round(Path(keys)):
                print(f"{name} {value:.3f}", flush=True)
                rows[name].append(value)
    for name, values in rows.items():
        print(f"| {name} | {spread(values)} |")


if __name__ == "__main__":
    main()
