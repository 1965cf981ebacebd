"""A cluster, and what can be done to it."""

from __future__ import annotations

import subprocess
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal
from unittest import SkipTest

from ._api import Json, Supervisor, TercetError

Target = str | int
"""`3`, `broker-3`, `controller-2`, `controller`, `leader:orders-0`, `follower:orders-0`, `followers:orders-0`,
`coordinator:GROUP` or `transaction-coordinator:ID`."""

Settings = Mapping[str, str | int | float | bool]


def _ms(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1000)


def _texts(settings: Settings | None) -> dict[str, str]:
    return {key: str(it).lower() if isinstance(it, bool) else str(it) for key, it in (settings or {}).items()}


def up_flags(
    *,
    brokers: int | None = None,
    controllers: int | None = None,
    settings: Settings | None = None,
    timing: str | None = None,
    tls: bool = False,
    mtls: bool = False,
    sasl: bool = False,
    acls: bool = False,
    users: Sequence[str] = (),
    args: Sequence[str] = (),
) -> list[str]:
    """The options of `Cluster` as flags of `tercet up`."""
    named = {"brokers": brokers, "controllers": controllers, "timing": timing}
    flags = [f"--{name}={value}" for name, value in named.items() if value is not None]
    flags += [f"--set={key}={value}" for key, value in _texts(settings).items()]
    flags += [f"--{name}" for name, is_on in {"tls": tls, "mtls": mtls, "sasl": sasl, "acls": acls}.items() if is_on]
    return [*flags, *(f"--user={user}" for user in users), *args]


def _is_failure(raised: type[BaseException]) -> bool:
    """pytest's own failures are not an `Exception`, so this goes by what is not a failure."""
    pytest = sys.modules.get("pytest")
    outcomes = (pytest.skip.Exception, pytest.xfail.Exception) if pytest else ()
    return not issubclass(raised, (KeyboardInterrupt, SystemExit, GeneratorExit, SkipTest, *outcomes))


@dataclass(frozen=True)
class Partition:
    """A partition as it stood when a wait ended."""

    topic: str
    partition: int
    leader: int | None
    leader_epoch: int
    replicas: list[int]
    isr: list[int]


@dataclass(frozen=True)
class CheckReport:
    """What `tercet check` found. `lost` and `diverged` are as the control API gives them."""

    ok: bool
    """False if a record was lost, replicas differ, or something could not be judged that was not expected."""
    complete: bool
    """False if anything could not be judged, expected or not."""
    acknowledged: int
    lost_records: int
    lost: list[Json]
    diverged: list[Json]
    text: str


class Fault:
    """A fault that is in force. As a context manager, it is healed on the way out, unless it was there before."""

    def __init__(
        self, cluster: Cluster, faults: Sequence[Json], repeated: Sequence[Json] = (), hints: Sequence[str] = ()
    ) -> None:
        self._cluster = cluster
        self._standing = {it["id"] for it in repeated if it["until_ms"] is None}
        self.hints: list[str] = list(hints)
        """What the command would have printed as hints."""
        self.ids: list[int] = [it["id"] for it in faults]
        """One for each node or link that the target named."""
        self.brokers: list[int] = [it["broker"] for it in faults if it.get("broker") is not None]
        """The brokers that the target named."""

    @property
    def broker(self) -> int:
        """The one broker that the target named."""
        if len(self.brokers) != 1:
            raise TercetError(f"the fault is on brokers {self.brokers}, not on exactly one", "invalid_request")
        return self.brokers[0]

    def wait_hits(self, hits: int = 1, *, timeout: float | None = None) -> None:
        """Waits for proof that it fired: so many hits on each node or link. It may have been healed since."""
        for id in self.ids:
            self._cluster.post("wait/hits", id=id, hits=hits, timeout_ms=_ms(timeout))

    def heal(self) -> None:
        """Lifts it, and starts again a node that it took down."""
        self._lift(self.ids)

    def _lift(self, ids: Sequence[int]) -> None:
        errors = []
        for id in ids:
            try:
                self._cluster.post("heal", id=id)
            except TercetError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def __enter__(self) -> Fault:
        return self

    def __exit__(self, *_: object) -> None:
        self._lift([id for id in self.ids if id not in self._standing])


class Cluster:
    """A cluster on free ports, which is ready when this returns and ends with this process at the latest.

    `settings` are broker settings, each of `users` is `NAME` or `NAME:PASSWORD`, and `args` are any other flags of
    `tercet up`. As a context manager it is closed on the way out; after an exception it first prints its recent events
    and keeps its data.
    """

    def __init__(
        self,
        *,
        brokers: int | None = None,
        controllers: int | None = None,
        settings: Settings | None = None,
        timing: Literal["fast", "kafka"] | None = None,
        tls: bool = False,
        mtls: bool = False,
        sasl: bool = False,
        acls: bool = False,
        users: Sequence[str] = (),
        args: Sequence[str] = (),
    ) -> None:
        flags = up_flags(brokers=brokers, controllers=controllers, settings=settings, timing=timing)
        flags += up_flags(tls=tls, mtls=mtls, sasl=sasl, acls=acls, users=users, args=args)
        self._supervisor = Supervisor(flags)
        ready = self._supervisor.ready
        self.bootstrap: str = ready["bootstrap"]
        """A client's `bootstrap.servers`."""
        self.addresses: dict[int, str] = {it["id"]: it["address"] for it in ready["brokers"]}
        """Each broker's address, by its id."""
        self.control_url: str = ready["control"]
        self.dir = Path(ready["dir"])

    def close(self) -> None:
        """Stops every node, and removes the data unless it was kept."""
        self._supervisor.close()

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure and _is_failure(failure):
                print(self.post_mortem(), file=sys.stderr)
        finally:
            self.close()

    def post_mortem(self) -> str:
        """Keeps the data, and returns the recent events and where the data is."""
        try:
            self.post("keep")
            events = self.get("events/summary")["text"]
        except TercetError as error:
            return f"Tercet has no events to show: {error}"
        return f"Tercet's recent events:\n{events}Tercet's data is kept in {self.dir}"

    def get(self, route: str, /, **query: Any) -> Json:
        """Any GET of the control API, such as `get("replicas", topic="orders")`."""
        return self._supervisor.request("GET", route, query)

    def post(self, route: str, /, **body: Any) -> Json:
        """Any POST of the control API, such as `post("why", target="orders")`."""
        return self._supervisor.request("POST", route, body)

    def run(self, *args: str) -> str:
        """Runs a `tercet` command on this cluster, and returns what it printed."""
        command = [self._supervisor.binary, "--dir", str(self.dir), *args]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise TercetError(f"tercet {' '.join(args)} failed: {(done.stderr + done.stdout).strip()}")
        return done.stdout

    def client_config(
        self,
        user: str | None = None,
        *,
        mechanism: str | None = None,
        format: Literal["librdkafka", "java", "env"] = "librdkafka",
    ) -> dict[str, str]:
        """All that a client needs to connect, as this user or as the first. confluent-kafka takes it as it is."""
        settings: dict[str, str] = self.get("client-config", user=user, mechanism=mechanism)[format]
        return settings

    def create_topic(
        self,
        name: str,
        *,
        partitions: int | None = None,
        replication_factor: int | None = None,
        assignment: Sequence[Sequence[int]] | None = None,
        configs: Settings | None = None,
    ) -> None:
        """Creates a topic. If it exists already, it must match all that is given.

        `assignment` lists each partition's brokers, leader first.
        """
        shape = {"partitions": partitions, "replication_factor": replication_factor, "assignment": assignment}
        self.post("topics", name=name, configs=_texts(configs), **shape)

    # Faults

    def inject(self, route: str, /, **body: Any) -> Fault:
        """Any fault of the control API, such as `inject("pause", target="3", for_ms=500)`."""
        answer = self.post(route, **body)
        repeated = answer.get("repeated", [])
        for it in repeated:
            if it.get("times") and it["hits"]:
                warnings.warn(f"this rule has fired before; to count afresh, first heal fault {it['id']}", stacklevel=3)
        return Fault(self, answer["faults"], repeated, answer["hints"])

    def stall(self, target: Target, *, topic: str | None = None, partition: int | None = None) -> Fault:
        """Stops its fetching as a follower. It still heartbeats, and serves what it leads."""
        return self.inject("stall", target=str(target), topic=topic, partition=partition)

    def kill(self, target: Target) -> Fault:
        """SIGKILL."""
        return self.inject("kill", target=str(target))

    def stop(self, target: Target) -> Fault:
        """Controlled shutdown."""
        return self.inject("stop", target=str(target))

    def pause(self, target: Target) -> Fault:
        """SIGSTOP."""
        return self.inject("pause", target=str(target))

    def powercut(self, target: Target) -> Fault:
        """Kills it, and loses what it had not synced."""
        return self.inject("powercut", target=str(target))

    def wipe(self, target: Target) -> Fault:
        """Kills a node, and loses its disk."""
        return self.inject("wipe", target=str(target))

    def isolate(self, target: Target) -> Fault:
        """Cuts it from every other node, but not from clients."""
        return self.inject("isolate", target=str(target))

    def cut(self, source: Target, destination: Target, *, one_way: bool = False) -> Fault:
        """Silences a link. Either side may be `clients`."""
        return self.inject("cut", **{"from": str(source)}, to=str(destination), one_way=one_way)

    def slow(
        self,
        source: Target,
        destination: Target,
        *,
        latency: float | None = None,
        rate: int | None = None,
        one_way: bool = False,
    ) -> Fault:
        """Delays each message on a link, or limits it to `rate` bytes a second. Either side may be `clients`."""
        link = {"from": str(source), "to": str(destination)}
        return self.inject("slow", **link, latency_ms=_ms(latency), rate=rate, one_way=one_way)

    def disk_full(self, target: Target, *, at_bytes: int | None = None) -> Fault:
        """Its writes hit ENOSPC, at once or when its directory holds `at_bytes`."""
        return self.inject("disk", target=str(target), mode="full", at_bytes=at_bytes)

    def disk_fail(self, target: Target) -> Fault:
        """Its writes hit EIO."""
        return self.inject("disk", target=str(target), mode="fail")

    def disk_slow(self, target: Target, *, latency: float | None = None) -> Fault:
        """Its writes take longer."""
        return self.inject("disk", target=str(target), mode="slow", latency_ms=_ms(latency))

    def rule(
        self,
        api: str,
        *,
        error: str | None = None,
        after_apply: bool = False,
        delay: float | None = None,
        hold: bool = False,
        throttle: float | None = None,
        drop_request: bool = False,
        drop_response: bool = False,
        broker: Target | None = None,
        topic: str | None = None,
        partition: int | None = None,
        group: str | None = None,
        transactional_id: str | None = None,
        client_id: str | None = None,
        user: str | None = None,
        percent: int | None = None,
        skip: int | None = None,
        times: int | None = None,
        cluster_wide: bool = False,
    ) -> Fault:
        """Interferes with clients' requests.

        It does one of `error`, `delay`, `hold`, `throttle`, `drop_request` and `drop_response`. `skip` and `times`
        count on each broker, unless it is `cluster_wide`.
        """
        return self.inject(
            "rule",
            api=api,
            error=error,
            after_apply=after_apply or None,
            delay_ms=_ms(delay),
            hold=hold or None,
            throttle_ms=_ms(throttle),
            drop_request=drop_request or None,
            drop_response=drop_response or None,
            broker=None if broker is None else str(broker),
            topic=topic,
            partition=partition,
            group=group,
            transactional_id=transactional_id,
            client_id=client_id,
            user=user,
            percent=percent,
            skip=skip,
            times=times,
            cluster_wide=cluster_wide or None,
        )

    def certificate(self, target: Target, flaw: Literal["expired", "wrong-name", "untrusted", "rotated"]) -> Fault:
        """Has a broker, or `all`, show another certificate, and closes its connections."""
        return self.inject("certificate", target=str(target), flaw=flaw)

    def revoke(self, user: str) -> Fault:
        """Refuses a user's logins, and closes its connections."""
        return self.inject("revoke", user=user)

    def deny(
        self,
        user: str,
        *,
        topic: str | None = None,
        group: str | None = None,
        transactional_id: str | None = None,
        cluster: bool = False,
        operation: str | None = None,
    ) -> Fault:
        """Takes an operation on one resource, or all of them, away from a user."""
        resource = {"topic": topic, "group": group, "transactional_id": transactional_id, "cluster": cluster}
        return self.inject("deny", user=user, operation=operation, **resource)

    def quota(
        self,
        *,
        user: str | None = None,
        client_id: str | None = None,
        produce: int | None = None,
        consume: int | None = None,
    ) -> Fault:
        """Limits a user, a client id or each client id to so many bytes a second on each broker."""
        rates = {"producer_byte_rate": produce, "consumer_byte_rate": consume}
        return self.inject("quota", user=user, client_id=client_id, **rates)

    def heal(self) -> None:
        """Lifts every fault, and starts every node that is down."""
        self.post("heal")

    def evict(self, group: str, *, member: str | None = None) -> None:
        """Expires a group's members now, forcing a rebalance. `member` is a member, instance or client id."""
        self.post("evict", group=group, member=member)

    # Clients

    def clients(self) -> list[Json]:
        """Who has connected, with the settings that their requests reveal, and `warnings`."""
        clients: list[Json] = self.get("clients")["clients"]
        return clients

    def trace(
        self,
        *apis: str,
        client_id: str | None = None,
        topic: str | None = None,
        group: str | None = None,
        transactional_id: str | None = None,
        errors: bool = False,
    ) -> list[Json]:
        """Clients' requests in order, of these kinds or of all.

        It raises if some are missing, since a count would then be wrong. `get("trace")` gives what is left.
        """
        names = {"client_id": client_id, "topic": topic, "group": group, "transactional_id": transactional_id}
        answer = self.get("trace", api=",".join(apis) or None, errors=str(errors).lower(), **names)
        if answer["missed"] or answer["silent"]:
            cause = f"{', '.join(answer['silent'])} did not answer" if answer["silent"] else "it holds only the latest"
            raise TercetError(f'the trace is not whole, because {cause}; get("trace") gives the rest', "unavailable")
        requests: list[Json] = answer["requests"]
        return requests

    # Time and logs

    def roll(self, topic: str) -> None:
        """Seals the active segment of every replica."""
        self.post("roll", topic=topic)

    def compact(self, topic: str) -> None:
        """Makes one pass of the cleaner on every replica."""
        self.post("compact", topic=topic)

    def retain(self, topic: str) -> None:
        """Applies retention on every replica."""
        self.post("retain", topic=topic)

    def warp(self, seconds: float) -> None:
        """Ages all that is stored, and lets retention and the cleaner catch up."""
        self.post("warp", by_ms=_ms(seconds))

    # Waiting and checking. A wait lasts 30 seconds unless it is given a timeout.

    def wait_healthy(self, *, timeout: float | None = None) -> None:
        """Waits until every node is up, every ISR is full and all brokers agree."""
        self.post("wait/healthy", timeout_ms=_ms(timeout))

    def wait_isr(
        self,
        partition: str,
        members: Sequence[int] | None = None,
        *,
        size: int | None = None,
        without: int | None = None,
        timeout: float | None = None,
    ) -> Partition:
        """Waits for an ISR, given by one of `members`, `size` and `without`."""
        return self._wait("isr", partition, timeout, members=members, size=size, without=without)

    def wait_leader(self, partition: str, *, other_than: int | None = None, timeout: float | None = None) -> int:
        """Waits until a partition, such as `orders-0`, has a leader, and returns it."""
        leader = self._wait("leader", partition, timeout, **{"not": other_than}).leader
        assert leader is not None
        return leader

    def wait_high_watermark(self, partition: str, offset: int, *, timeout: float | None = None) -> Partition:
        """Waits until the leader's high watermark is `offset` or more."""
        return self._wait("high-watermark", partition, timeout, offset=offset)

    def wait_log_start(self, partition: str, offset: int, *, timeout: float | None = None) -> Partition:
        """Waits until the leader's log start offset is `offset` or more."""
        return self._wait("log-start", partition, timeout, offset=offset)

    def wait_group(self, group: str, members: int, *, timeout: float | None = None) -> None:
        """Waits until a group is stable with exactly so many members."""
        self.post("wait/group", group=group, members=members, timeout_ms=_ms(timeout))

    def wait_lag(self, group: str, lag: int = 0, *, timeout: float | None = None) -> None:
        """Waits until a group's lag is `lag` or less."""
        self.post("wait/lag", group=group, lag=lag, timeout_ms=_ms(timeout))

    def wait_transaction(self, transactional_id: str, state: str, *, timeout: float | None = None) -> None:
        """Waits until a transactional id is in a state, such as `Ongoing` or `CompleteCommit`."""
        self.post("wait/transaction", transactional_id=transactional_id, state=state, timeout_ms=_ms(timeout))

    def _wait(self, what: str, partition: str, timeout: float | None, **body: Any) -> Partition:
        answer = self.post(f"wait/{what}", partition=partition, timeout_ms=_ms(timeout), **body)
        return Partition(*(answer[field.name] for field in fields(Partition)))

    def check(self, *, expect_down: Target | Iterable[Target] = ()) -> None:
        """Raises `AssertionError` if an acknowledged record was lost, replicas differ or not all could be judged.

        The replicas on the brokers in `expect_down` need not be judged.
        """
        __tracebackhide__ = True
        report = self.check_report(expect_down=expect_down)
        if not report.ok:
            raise AssertionError(report.text)

    def check_report(self, *, expect_down: Target | Iterable[Target] = ()) -> CheckReport:
        """What `check` finds, for a test that expects a loss."""
        targets = [expect_down] if isinstance(expect_down, str | int) else expect_down
        answer = self.post("check", expect_down=[str(target) for target in targets])
        return CheckReport(*(answer[field.name] for field in fields(CheckReport)))
