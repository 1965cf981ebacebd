"""One step past each stated limit. It fails unless the refusal is quick, says why, and stays under a cap on memory."""

import gzip
import json
import re
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from crc32c import crc32c

from harness.batch import GZIP, batch
from harness.common import until
from harness.tercet import Tercet
from harness.wire import Connection, Message, frame

from . import load
from .groups import coordinator
from .process import timed
from .scale_state import ALLOW, LITERAL, READ, TOPIC, WITH_ACLS

SECONDS_MAX = 2
# What any one process may add to its resident set.
CAP_MIB = 128
GROUP = 32

# What is past the limit, the broker to tell, the request's bytes, and its API and version.
Case = tuple[str, str, bytes, str, int]


def acls(numbers: range) -> Message:
    rule = {"ResourceType": TOPIC, "ResourcePatternType": LITERAL, "Host": "*", "Operation": READ}
    return {
        "Creations": [rule | {"ResourceName": f"t{n}", "Principal": "User:u", "PermissionType": ALLOW} for n in numbers]
    }


def users(numbers: range) -> Message:
    credential = {"Mechanism": 1, "Iterations": 4096, "Salt": bytes(16), "SaltedPassword": bytes(32)}
    return {"Upsertions": [credential | {"Name": f"user-{n}"} for n in numbers]}


def quotas(numbers: range) -> Message:
    ops = [{"Key": "producer_byte_rate", "Value": 1000.0}]
    return {"Entries": [{"Entity": [{"EntityType": "client-id", "EntityName": f"c{n}"}], "Ops": ops} for n in numbers]}


def group_settings(numbers: range) -> Message:
    configs = [{"Name": "share.auto.offset.reset", "Value": "earliest"}]
    return {"Resources": [{"ResourceType": GROUP, "ResourceName": f"g{n}", "Configs": configs} for n in numbers]}


STORED: dict[str, tuple[int, str, int, Callable[[range], Message]]] = {
    "ACLs": (100_000, "CreateAcls", 3, acls),
    "SCRAM users": (10_000, "AlterUserScramCredentials", 0, users),
    "entities with a quota": (10_000, "AlterClientQuotas", 1, quotas),
    "groups with settings": (10_000, "IncrementalAlterConfigs", 1, group_settings),
}


def expanding_batch(size: int) -> bytes:
    covered = batch([(None, b"")], attributes=GZIP)[21:61] + gzip.compress(bytes(size))
    return struct.pack(">qiibI", 0, len(covered) + 9, -1, 2, crc32c(covered)) + covered


def cases(cluster: Tercet) -> Iterator[Case]:
    first, of_group = cluster.brokers[0].address, coordinator(cluster.brokers, "g")

    def case(what: str, api: str, version: int, body: Message, to: str = first) -> Case:
        return what, to, frame(api, version, body), api, version

    for api, key, size in [("Produce", 0, 100 << 20), ("Metadata", 3, 16 << 20)]:
        yield (
            f"A {api} request of over {size >> 20} MiB",
            first,
            struct.pack(">ih", size + 1, key) + bytes(size),
            api,
            0,
        )
    yield "A batch that expands to over 256 MiB", first, load.write("t", 0, expanding_batch(257 << 20)), "Produce", 8
    yield case("100,001 topics in a request", "Metadata", 1, {"Topics": [{"Name": f"t{n}"} for n in range(100_001)]})
    wide = {"Name": "wide", "NumPartitions": 10_001, "ReplicationFactor": 1}
    yield case("10,001 new partitions", "CreateTopics", 7, {"Topics": [wide], "timeoutMs": 9000})
    resources = [{"ResourceType": TOPIC, "ResourceName": f"t{n}"} for n in range(20_001)]
    yield case("20,001 resources to describe", "DescribeConfigs", 4, {"Resources": resources})
    joining = {"GroupId": "g", "SessionTimeoutMs": 10_000, "RebalanceTimeoutMs": 10_000, "ProtocolType": "consumer"}
    protocols = [{"Name": f"p{n}"} for n in range(101)]
    yield case("101 protocols of a member", "JoinGroup", 3, joining | {"Protocols": protocols}, of_group)
    member = {"GroupId": "g", "MemberId": "m", "RebalanceTimeoutMs": 10_000, "TopicPartitions": []}
    regex = member | {"SubscribedTopicRegex": "((a{1000}){1000}){1000}"}
    yield case("A regular expression of a billion steps", "ConsumerGroupHeartbeat", 1, regex, of_group)
    for what, (limit, api, version, entries) in STORED.items():
        with Connection(first) as connection:
            for start in range(0, limit, 1000):
                assert not errors(connection.ask(api, version, **entries(range(start, start + 1000))))
        yield case(f"{limit + 1:,} {what}", api, version, entries(range(limit, limit + 1)))


def errors(answer: object) -> list[str]:
    if isinstance(answer, list):
        return [error for part in answer for error in errors(part)]
    if not isinstance(answer, dict):
        return []
    own = [answer.get("ErrorMessage") or ""] if answer.get("ErrorCode") else []
    return own + errors(list(answer.values()))


def status_mib(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def refusals(cluster: Tercet) -> list[str]:
    events = map(json.loads, cluster.run("events", "--json").stdout.splitlines())
    return [it["cause"] for it in events if it["type"] in ["client_refused", "request_refused"]]


def refuse(cluster: Tercet, to: str, request: bytes, api: str, version: int) -> tuple[float, float, str]:
    """Seconds, the most MiB that a process added, and what the client or else the operator is told."""
    pids, known = cluster.pids(), len(refusals(cluster))
    for pid in pids:
        # This resets the peak.
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    before = [status_mib(pid, "VmRSS") for pid in pids]
    with Connection(to) as connection, timed() as cost:
        try:
            connection.socket.sendall(request)
            answer = connection.receive(api, version)
        except ConnectionError:
            answer = None
    added = max(status_mib(pid, "VmHWM") - was for pid, was in zip(pids, before, strict=True))
    assert answer is None or errors(answer), f"{api} was not refused"
    said = [it for it in errors(answer) if it] or until(lambda: refusals(cluster)[known:], "an event that says why")
    return cost.seconds, added, said[0]


def main() -> None:
    print("| Past the limit | Milliseconds | MiB added | What is said |\n|---|---|---|---|")
    failed = []
    with Tercet(*WITH_ACLS) as cluster:
        load.create(cluster.brokers, "t", 1)
        for what, to, request, api, version in cases(cluster):
            seconds, added, said = refuse(cluster, to, request, api, version)
            print(f"| {what} | {seconds * 1000:.0f} | {added:.0f} | {said} |", flush=True)
            failed += [what] * (seconds > SECONDS_MAX or added > CAP_MIB)
        cluster.run("wait", "healthy")
    if failed:
        sys.exit(f"Not refused within {SECONDS_MAX} s and {CAP_MIB} MiB: {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
