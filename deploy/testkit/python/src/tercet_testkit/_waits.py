"""Waiting for a state, and checking for losses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ._api import Api, Json, Target, ms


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


class Waits(Api):
    """A wait lasts 30 seconds unless it is given a timeout."""

    def wait_healthy(self, *, timeout: float | None = None) -> None:
        """Waits until every node is up, every ISR is full and all brokers agree."""
        self.post("wait/healthy", timeout_ms=ms(timeout))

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
        self.post("wait/group", group=group, members=members, timeout_ms=ms(timeout))

    def wait_lag(self, group: str, lag: int = 0, *, timeout: float | None = None) -> None:
        """Waits until a group's lag is `lag` or less."""
        self.post("wait/lag", group=group, lag=lag, timeout_ms=ms(timeout))

    def wait_transaction(self, transactional_id: str, state: str, *, timeout: float | None = None) -> None:
        """Waits until a transactional id is in a state, such as `Ongoing` or `CompleteCommit`."""
        self.post("wait/transaction", transactional_id=transactional_id, state=state, timeout_ms=ms(timeout))

    def _wait(self, what: str, partition: str, timeout: float | None, **body: Any) -> Partition:
        answer = self.post(f"wait/{what}", partition=partition, timeout_ms=ms(timeout), **body)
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
