"""Faults, and their scopes."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Literal

from ._api import Api, Json, Target, TercetError, ms


class Fault:
    """A fault that is in force. As a context manager, it is healed on the way out, unless it was there before."""

    def __init__(
        self, cluster: Api, faults: Sequence[Json], repeated: Sequence[Json] = (), hints: Sequence[str] = ()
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
            self._cluster.post("wait/hits", id=id, hits=hits, timeout_ms=ms(timeout))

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


class Faults(Api):
    """A fault with a `duration` heals by itself after so many seconds."""

    def inject(self, route: str, /, **body: Any) -> Fault:
        """Any fault of the control API, such as `inject("pause", target="3", for_ms=500)`."""
        answer = self.post(route, **body)
        repeated = answer.get("repeated", [])
        for it in repeated:
            if it.get("times") and it["hits"]:
                warnings.warn(f"this rule has fired before; to count afresh, first heal fault {it['id']}", stacklevel=3)
        return Fault(self, answer["faults"], repeated, answer["hints"])

    def stall(
        self, target: Target, *, topic: str | None = None, partition: int | None = None, duration: float | None = None
    ) -> Fault:
        """Stops its fetching as a follower. It still heartbeats, and serves what it leads."""
        return self.inject("stall", target=str(target), topic=topic, partition=partition, for_ms=ms(duration))

    def kill(self, target: Target, *, duration: float | None = None) -> Fault:
        """SIGKILL."""
        return self.inject("kill", target=str(target), for_ms=ms(duration))

    def stop(self, target: Target, *, duration: float | None = None) -> Fault:
        """Controlled shutdown."""
        return self.inject("stop", target=str(target), for_ms=ms(duration))

    def pause(self, target: Target, *, duration: float | None = None) -> Fault:
        """SIGSTOP."""
        return self.inject("pause", target=str(target), for_ms=ms(duration))

    def powercut(self, target: Target, *, torn: bool = False, duration: float | None = None) -> Fault:
        """Kills it, and loses what it had not synced, or with `torn` a random part of that."""
        return self.inject("powercut", target=str(target), torn=torn, for_ms=ms(duration))

    def wipe(self, target: Target, *, duration: float | None = None) -> Fault:
        """Kills a node, and loses its disk."""
        return self.inject("wipe", target=str(target), for_ms=ms(duration))

    def isolate(self, target: Target, *, duration: float | None = None) -> Fault:
        """Cuts it from every other node, but not from clients."""
        return self.inject("isolate", target=str(target), for_ms=ms(duration))

    def cut(
        self, source: Target, destination: Target, *, one_way: bool = False, duration: float | None = None
    ) -> Fault:
        """Silences a link. Either side may be `clients`."""
        return self.inject("cut", **{"from": str(source)}, to=str(destination), one_way=one_way, for_ms=ms(duration))

    def slow(
        self,
        source: Target,
        destination: Target,
        *,
        latency: float | None = None,
        rate: int | None = None,
        one_way: bool = False,
        jitter: float | None = None,
        loss_percent: int | None = None,
        duration: float | None = None,
    ) -> Fault:
        """Delays or loses a link's messages, or limits it to `rate` bytes a second. Either side may be `clients`."""
        link = {"from": str(source), "to": str(destination)}
        return self.inject(
            "slow",
            **link,
            latency_ms=ms(latency),
            rate=rate,
            one_way=one_way,
            jitter_ms=ms(jitter),
            loss_percent=loss_percent,
            for_ms=ms(duration),
        )

    def disk_full(self, target: Target, *, at_bytes: int | None = None, duration: float | None = None) -> Fault:
        """Its writes hit ENOSPC, at once or when its directory holds `at_bytes`."""
        return self.inject("disk", target=str(target), mode="full", at_bytes=at_bytes, for_ms=ms(duration))

    def disk_fail(self, target: Target, *, duration: float | None = None) -> Fault:
        """Its writes hit EIO."""
        return self.inject("disk", target=str(target), mode="fail", for_ms=ms(duration))

    def disk_slow(self, target: Target, *, latency: float | None = None, duration: float | None = None) -> Fault:
        """Its writes take longer."""
        return self.inject("disk", target=str(target), mode="slow", latency_ms=ms(latency), for_ms=ms(duration))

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
        duration: float | None = None,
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
            delay_ms=ms(delay),
            hold=hold or None,
            throttle_ms=ms(throttle),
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
            for_ms=ms(duration),
        )

    def certificate(
        self,
        target: Target,
        flaw: Literal["expired", "wrong-name", "untrusted", "rotated"],
        *,
        keep_connections: bool = False,
        duration: float | None = None,
    ) -> Fault:
        """Has a broker, or `all`, show another certificate, and closes its connections."""
        return self.inject(
            "certificate", target=str(target), flaw=flaw, keep_connections=keep_connections, for_ms=ms(duration)
        )

    def revoke(self, user: str, *, keep_connections: bool = False, duration: float | None = None) -> Fault:
        """Refuses a user's logins, and closes its connections."""
        return self.inject("revoke", user=user, keep_connections=keep_connections, for_ms=ms(duration))

    def deny(
        self,
        user: str,
        *,
        topic: str | None = None,
        group: str | None = None,
        transactional_id: str | None = None,
        cluster: bool = False,
        operation: str | None = None,
        duration: float | None = None,
    ) -> Fault:
        """Takes an operation on one resource, or all of them, away from a user."""
        resource = {"topic": topic, "group": group, "transactional_id": transactional_id, "cluster": cluster}
        return self.inject("deny", user=user, operation=operation, **resource, for_ms=ms(duration))

    def quota(
        self,
        *,
        user: str | None = None,
        client_id: str | None = None,
        produce: int | None = None,
        consume: int | None = None,
        request_percentage: int | None = None,
        duration: float | None = None,
    ) -> Fault:
        """Limits a user, a client id or each client id to so many bytes a second on each broker."""
        rates = {"producer_byte_rate": produce, "consumer_byte_rate": consume}
        return self.inject(
            "quota", user=user, client_id=client_id, **rates, request_percentage=request_percentage, for_ms=ms(duration)
        )

    def heal(self) -> None:
        """Lifts every fault, and starts every node that is down."""
        self.post("heal")

    def start(self, target: Target) -> None:
        """Starts a node that is down."""
        self.post("start", target=str(target))

    def resume(self, target: Target) -> None:
        """Lets a paused node run again."""
        self.post("resume", target=str(target))

    def evict(self, group: str, *, member: str | None = None) -> None:
        """Expires a group's members now, forcing a rebalance. `member` is a member, instance or client id."""
        self.post("evict", group=group, member=member)
