"""A throw-away Tercet cluster."""

import json
import subprocess
from pathlib import Path
from typing import Any, Self

from .common import TERCET, Broker, run


class Tercet:
    def __init__(self, *options: str) -> None:
        command = [str(TERCET), "up", "--ephemeral", "--port", "0", "--json", *options]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout
        ready = json.loads(self.process.stdout.readline())
        self.dir = Path(ready["dir"])
        self.bootstrap: str = ready["bootstrap"]
        self.control: str = ready["control"]
        self.brokers = [Broker(it["id"], it["address"], Path(it["log_dir"])) for it in ready["brokers"]]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Closing its standard input is what ends an ephemeral cluster.
        self.process.communicate(timeout=60)

    def run(self, *args: object, stdin: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
        return run(TERCET, "--dir", self.dir, *args, stdin=stdin, check=check)

    def json(self, *args: object) -> Any:
        return json.loads(self.run(*args, "--json").stdout)

    def addresses(self, listener: str) -> list[str]:
        return str(self.json("client-config", "--listener", listener)["java"]["bootstrap.servers"]).split(",")

    def read(self, topic: str, layout: str = "%s\n", isolation: str = "read_committed") -> list[str]:
        """The lines that kcat prints for all of a topic, in its `-f` layout."""
        options = ["-e", "-q", "-f", layout, "-X", "fetch.wait.max.ms=10", "-X", f"isolation.level={isolation}"]
        return run("kcat", "-C", "-b", self.bootstrap, "-t", topic, *options).stdout.decode().splitlines()

    def pids(self) -> list[int]:
        status = self.json("status")
        return [status["pid"], *(node["pid"] for node in status["brokers"] + status["controllers"])]

    def kill_all(self) -> None:
        status = self.json("status")
        for role in ("controller", "broker"):
            for node in status[f"{role}s"]:
                self.run("kill", f"{role}-{node['id']}")

    def start_all(self) -> None:
        self.run("heal")
