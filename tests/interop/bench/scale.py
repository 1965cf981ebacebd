"""Tercet at the usual size and at ten times that, and what must not grow or flap."""

import argparse
import contextlib
import os
import re
import resource
import socket
import subprocess
import sys
from collections.abc import Callable
from itertools import repeat
from urllib.parse import urlsplit

from harness.common import until
from harness.tercet import Tercet
from harness.wire import Connection

from . import load, scale_state
from .load import GIB
from .process import idle_percent, memory_mib, sampled, timed
from .scale_state import Figures

SATURATED_S = 60
GROWTH_MAX = 1.2


def restart_s(cluster: Tercet) -> float:
    """Of one broker, from a clean stop until the cluster is healthy."""
    with timed() as cost:
        cluster.run("stop", 1)
        cluster.run("start", 1)
        cluster.run("wait", "healthy", "--timeout", "5m")
    return cost.seconds


def partitions(cluster: Tercet, count: int) -> Figures:
    with timed() as cost:
        load.create(cluster.brokers, "wide", count)
        cluster.run("wait", "healthy", "--timeout", "5m")
    yield "create (s)", cost.seconds
    yield "idle CPU (% of a core)", idle_percent(cluster.pids())
    yield "memory (MiB)", memory_mib(cluster.pids())
    yield "produce latency, median (ms)", load.latencies_ms(cluster.brokers[0], "wide", 5000)[2500]
    yield "restart a broker (s)", restart_s(cluster)
    with timed() as cost:
        for line in "kill 1", "start 1", "wait healthy --timeout 5m":
            cluster.run(*line.split())
    yield "kill a broker and start it (s)", cost.seconds
    with timed() as cost:
        cluster.run("topics", "--delete", "--topic", "wide")
        cluster.run("wait", "healthy")
    yield "delete (s)", cost.seconds
    assert all(broker["state"] == "running" for broker in cluster.json("status")["brokers"])
    assert not re.search(rb"broker [23] was fenced", cluster.run("events").stdout), "a healthy broker was fenced"


def segments(cluster: Tercet, count: int) -> Figures:
    leader = cluster.brokers[0]
    load.create(cluster.brokers, "long", 1, {"segment.bytes": 1500})
    with timed() as cost:
        load.send(leader, "long", repeat(load.write("long", 0, [(None, bytes(1000))]), count))
    assert len(list((leader.log_dir / "long-0").glob("*.log"))) >= count
    yield "write (s)", cost.seconds
    with timed() as cost:
        load.read_through("long", 1, 0, leader)
    yield "read (s)", cost.seconds
    yield "idle CPU (% of a core)", idle_percent(cluster.pids(), watch_s=5)
    yield "memory (MiB)", memory_mib(cluster.pids())
    yield "restart a broker (s)", restart_s(cluster)
    with timed() as cost:
        cluster.run("warp", "8d")
    yield "delete by retention (s)", cost.seconds


def connections(cluster: Tercet, count: int) -> Figures:
    load.create(cluster.brokers, "shared", 1)
    request = load.write("shared", 0, [(None, bytes(100))])
    with contextlib.ExitStack() as held:
        with timed() as cost:
            clients = [held.enter_context(Connection(cluster.brokers[0].address)) for _ in range(count)]
            for _ in range(10):
                for client in clients:
                    client.socket.sendall(request)
                answers = [client.receive("Produce", 8)["Responses"][0]["PartitionResponses"][0] for client in clients]
                assert not any(answer["ErrorCode"] for answer in answers)
        yield "connect, and ten writes on each (s)", cost.seconds
        yield "memory (MiB)", memory_mib(cluster.pids())


def join_and_commit(cluster: Tercet, group: str) -> bool:
    with Connection(cluster.brokers[0].address) as any_broker:
        found = any_broker.ask("FindCoordinator", 2, Key=group)
    if found["ErrorCode"]:
        return False
    with Connection(f"{found['Host']}:{found['Port']}") as coordinator:
        asked = {"SessionTimeoutMs": 60_000, "ProtocolType": "consumer", "Protocols": [{"Name": "range"}]}
        joined = coordinator.ask("JoinGroup", 0, GroupId=group, **asked)
        member = {"GroupId": group, "MemberId": joined["MemberId"]}
        coordinator.ask("SyncGroup", 0, GenerationId=joined["GenerationId"], **member)
        for offset in range(100):
            topics = [{"Name": "read", "Partitions": [{"PartitionIndex": 0, "CommittedOffset": offset}]}]
            generation = joined["GenerationId"]
            answer = coordinator.ask("OffsetCommit", 2, GenerationIdOrMemberEpoch=generation, Topics=topics, **member)
            assert answer["Topics"][0]["Partitions"][0]["ErrorCode"] == 0, answer
    return True


def groups(cluster: Tercet, count: int) -> Figures:
    load.create(cluster.brokers, "read", 1)
    until(lambda: join_and_commit(cluster, "first"), "the offsets topic")
    with timed() as cost:
        assert all(join_and_commit(cluster, f"group-{n}") for n in range(count))
    yield "join, and 100 commits in each (s)", cost.seconds
    yield "memory (MiB)", memory_mib(cluster.pids())


def gigabytes(cluster: Tercet, count: int) -> Figures:
    load.create(cluster.brokers, "large", 3)
    with timed(cluster.pids()) as cost:
        load.produce(cluster.brokers, "large", count * 10**9)
    yield "write (s)", cost.seconds
    yield "write, CPU (s)", cost.cpu_s
    with timed() as cost:
        load.consume(cluster.brokers, "large")
    yield "read (s)", cost.seconds
    yield "memory (MiB)", memory_mib(cluster.pids())


SIZES: dict[str, tuple[Callable[[Tercet, int], Figures], int]] = {
    "partitions": (partitions, 300),
    "segments": (segments, 1000),
    "connections": (connections, 100),
    "groups": (groups, 10),
    "GB": (gigabytes, 1),
    "transactional-ids": (scale_state.transactional_ids, 1000),
    "members": (scale_state.members, 200),
    "classic-members": (scale_state.classic_members, 200),
    "ACLs": (scale_state.acls, 2000),
    "users": (scale_state.users, 1000),
    "traced-requests": (scale_state.traced_requests, 10_000),
}


def ten_times(name: str) -> None:
    def at(count: int) -> dict[str, float]:
        os.sync()
        with Tercet("--lenient", *(scale_state.WITH_ACLS if name == "ACLs" else [])) as cluster:
            return dict(measure(cluster, count))

    measure, usual = SIZES[name]
    small, large = at(usual), at(10 * usual)
    for row in small:
        print(f"| {usual:,} {name}: {row} | {small[row]:.3g} | {large[row]:.3g} | {large[row] / small[row]:.1f}x |")


def laggards() -> None:
    """Consumers that never read their answers, a stalled follower and an event stream that nobody reads."""
    with Tercet() as cluster, contextlib.ExitStack() as held:
        small = {"segment.bytes": 1 << 20, "retention.bytes": 64 << 20}
        load.create(cluster.brokers, "kept", 1)
        load.produce(cluster.brokers[:1], "kept", 64 << 20)
        for _ in range(40):
            held.enter_context(load.Line(cluster.brokers[0])).socket.sendall(load.fetch("kept", 0, 0, 50 << 20) * 1000)
        load.create(cluster.brokers, "busy", 1, dict(small))
        cluster.run("stall", 3)
        control = urlsplit(cluster.control)
        with socket.create_connection((control.hostname, control.port or 0)) as events:
            events.sendall(f"GET /v1/events/stream HTTP/1.1\r\nHost: {control.netloc}\r\n\r\n".encode())
            assert events.recv(12) == b"HTTP/1.1 200"
            peaks = []
            for _ in range(5):
                with sampled(cluster.pids()) as samples:
                    load.produce(cluster.brokers[:1], "busy", 2 * GIB)
                peaks.append(round(max(samples)))
        print(f"With laggards, the peak memory in each 2 GiB written was {peaks} MiB.")
        assert peaks[-1] < peaks[0] * GROWTH_MAX


def saturated() -> None:
    with Tercet() as cluster, contextlib.ExitStack() as held:
        load.create(cluster.brokers, "busy", 3, {"segment.bytes": 128 << 20, "retention.bytes": 256 << 20})
        for _ in range(2 * len(os.sched_getaffinity(0))):
            held.callback(held.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        seconds, size = 0.0, 0
        while seconds < SATURATED_S:
            with timed() as cost:
                size += load.produce(cluster.brokers, "busy", GIB // 4)
            seconds += cost.seconds
        changes = cluster.run("events", "--json").stdout.count(b'"isr_changed"')
        print(f"Beside two busy loops a core, {size / 1e9:.1f} GB in {seconds:.0f} s changed an ISR {changes} times.")
        assert changes == 0


def main() -> None:
    checks = {"laggards": laggards, "saturated": saturated}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*SIZES, *checks], default=[*SIZES, *checks])
    chosen = parser.parse_args().only
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    print("| Usual size | At that size | At ten times | Growth |\n|---|---|---|---|")
    for name in chosen:
        if name in SIZES:
            ten_times(name)
        else:
            checks[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main()
