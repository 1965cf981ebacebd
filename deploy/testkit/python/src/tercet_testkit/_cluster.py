"""A cluster, and what can be done to it."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal
from unittest import SkipTest

from ._api import Json, Supervisor, Target, TercetError, ms
from ._faults import Faults
from ._records import Records
from ._waits import Waits

Settings = Mapping[str, str | int | float | bool]


def _texts(settings: Settings | None) -> dict[str, str]:
    return {key: str(it).lower() if isinstance(it, bool) else str(it) for key, it in (settings or {}).items()}


def up_flags(
    *,
    file: str | PathLike[str] | None = None,
    properties: str | PathLike[str] | None = None,
    brokers: int | None = None,
    racks: Sequence[str] = (),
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
    named = {"file": file, "properties": properties, "brokers": brokers, "controllers": controllers, "timing": timing}
    named["racks"] = (racks if isinstance(racks, str) else ",".join(racks)) or None
    flags = [f"--{name}={value}" for name, value in named.items() if value is not None]
    flags += [f"--set={key}={value}" for key, value in _texts(settings).items()]
    flags += [f"--{name}" for name, is_on in {"tls": tls, "mtls": mtls, "sasl": sasl, "acls": acls}.items() if is_on]
    return [*flags, *(f"--user={user}" for user in users), *args]


def _addresses(summary: Json) -> dict[int, str]:
    return {it["id"]: it["address"] for it in summary["brokers"]}


def _is_failure(raised: type[BaseException]) -> bool:
    """pytest's own failures are not an `Exception`, so this goes by what is not a failure."""
    pytest = sys.modules.get("pytest")
    outcomes = (pytest.skip.Exception, pytest.xfail.Exception) if pytest else ()
    return not issubclass(raised, (KeyboardInterrupt, SystemExit, GeneratorExit, SkipTest, *outcomes))


class Cluster(Faults, Records, Waits):
    """A cluster on free ports, which is ready when this returns and ends with this process at the latest.

    `file` is a `tercet.toml`, `properties` a broker's file, and `settings` are broker settings. Each of `users` is
    `NAME` or `NAME:PASSWORD`, and `args` are any other flags of `tercet up`. As a context manager it is closed on the
    way out; after an exception it first prints its recent events and keeps its data.
    """

    def __init__(
        self,
        *,
        file: str | PathLike[str] | None = None,
        properties: str | PathLike[str] | None = None,
        brokers: int | None = None,
        racks: Sequence[str] = (),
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
        flags = up_flags(file=file, properties=properties, settings=settings, timing=timing)
        flags += up_flags(brokers=brokers, racks=racks, controllers=controllers)
        flags += up_flags(tls=tls, mtls=mtls, sasl=sasl, acls=acls, users=users, args=args)
        self._supervisor = Supervisor(flags)
        ready = self._supervisor.ready
        self.bootstrap: str = ready["bootstrap"]
        """A client's `bootstrap.servers`."""
        self.addresses: dict[int, str] = _addresses(ready)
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
        except TercetError as error:
            return f"Tercet has no events to show: {error}"
        return f"{self.recent_events()}Tercet's data is kept in {self.dir}"

    def recent_events(self) -> str:
        """As a failed test prints them."""
        try:
            return f"Tercet's recent events:\n{self.get('events/summary')['text']}"
        except TercetError as error:
            return f"Tercet has no events to show: {error}\n"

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
        listener: str | None = None,
        format: Literal["librdkafka", "java", "env"] = "librdkafka",
    ) -> dict[str, str]:
        """All that a client needs to connect, as this user or as the first. confluent-kafka takes it as it is."""
        settings: dict[str, str] = self.get("client-config", user=user, mechanism=mechanism, listener=listener)[format]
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

    # Brokers and snapshots

    def add_broker(self, *, rack: str | None = None) -> int:
        """Starts one more broker, and returns its id."""
        added = self.post("add-broker", rack=rack)
        self.addresses[added["id"]] = added["address"]
        return int(added["id"])

    def remove_broker(self, target: Target, *, drain: bool = False, timeout: float | None = None) -> None:
        """Takes a broker out for good. It must have no replicas, unless `drain` is to move them first."""
        for id in self.post("remove-broker", target=str(target), drain=drain, timeout_ms=ms(timeout))["removed"]:
            self.addresses.pop(id, None)

    def restart(self, target: Target, *, rolling: bool = False, timeout: float | None = None) -> None:
        """Stops nodes, or `all`, and starts them again. If `rolling`, one by one, waiting for health each time."""
        self.post("restart", target=str(target), rolling=rolling, timeout_ms=ms(timeout))

    def snapshot(self, name: str) -> None:
        """Keeps the whole cluster's state."""
        self.post("snapshot", name=name)

    def delete_snapshot(self, name: str) -> None:
        """Frees its name and its room."""
        self.post("delete-snapshot", name=name)

    def restore(self, name: str) -> None:
        """Goes back to a snapshot, on the same ports."""
        self.addresses = _addresses(self.post("restore", name=name))

    def reset(self) -> None:
        """Goes back to how the cluster began, on the same ports."""
        self.addresses = _addresses(self.post("reset"))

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
        user: str | None = None,
        errors: bool = False,
    ) -> list[Json]:
        """Clients' requests in order, of these kinds or of all.

        It raises if some are missing, since a count would then be wrong. `get("trace")` gives what is left.
        """
        names = {"client_id": client_id, "topic": topic, "group": group, "transactional_id": transactional_id}
        answer = self.get("trace", api=",".join(apis) or None, user=user, errors=errors, **names)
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
        self.post("warp", by_ms=ms(seconds))
