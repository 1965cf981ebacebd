"""Runs a Compose file with no container engine: each service in network and mount namespaces of its own.

The commands, variables, volumes, published ports and health checks are the file's. The user, the default command and
the layout are the Dockerfile's. The rest of the file system is this machine's. It needs root.
"""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
from functools import partial
from pathlib import Path
from typing import Any, Self

from .common import ROOT, TERCET, TOOLS, run, until

CONTAINER = ROOT / "deploy/container"
DOCKERFILE = (CONTAINER / "Dockerfile").read_text()
GATEWAY = "172.29.0.1"
HOST = "host"


def compose_program() -> list[str] | None:
    for program in ["docker", "compose"], [str(TOOLS / "compose/bin/docker-compose")]:
        with contextlib.suppress(FileNotFoundError):
            if run(*program, "version", check=False).returncode == 0:
                return program
    return None


def instruction(name: str) -> list[str]:
    return re.findall(rf"(?m)^{name} (.*)$", DOCKERFILE)


class Compose:
    """`HOST` stands for the machine that runs the engine. It has the bridge, and the published ports."""

    def __init__(self, file: str, scratch: Path) -> None:
        config = run(*compose_program() or [], "-f", CONTAINER / file, "config", "--format", "json")
        self.services: dict[str, Any] = json.loads(config.stdout)["services"] | {"client": {}}
        self.scratch, self.stack = scratch, contextlib.ExitStack()
        self.ips = {name: f"172.29.0.{number}" for number, name in enumerate(self.services, 2)}
        self.holders: dict[str, int] = {}
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        with self.stack:
            names = "".join(f"{ip} {name}\n" for name, ip in self.ips.items())
            (self.scratch / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
            self._hold(HOST, "true")
            self.ip(HOST, "link add br0 type bridge", f"addr add {GATEWAY}/24 dev br0", "link set br0 up")
            for number, name in enumerate(self.services):
                self._create(name, f"veth{number}")
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    def _spawn(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        process = self.stack.enter_context(subprocess.Popen(command, start_new_session=True, **options))
        self.stack.callback(lambda: os.killpg(process.pid, signal.SIGKILL) if process.poll() is None else None)
        return process

    def _hold(self, name: str, script: str) -> None:
        """A process that keeps the namespaces, which end with it."""
        command = ["unshare", "--net", "--mount", "sh", "-ec", f"ip link set lo up; {script}; echo; exec cat"]
        holder = self._spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout and holder.stdout.readline(), f"the namespaces of {name} could not be made"
        self.holders[name] = holder.pid

    def _create(self, name: str, veth: str) -> None:
        def bind(source: Path, target: str) -> str:
            return f"mount --bind {shlex.quote(str(source))} {target}"

        steps = [bind(self.scratch / "hosts", "/etc/hosts")]
        steps += [f"mount -t tmpfs -o mode=755 tmpfs {path}" for path in ("/opt", "/var/lib", "/usr/local/bin")]
        steps += ["touch /usr/local/bin/tercet", bind(TERCET, "/usr/local/bin/tercet")]
        steps += [f"sh {shlex.quote(str(CONTAINER / 'prepare'))}"]
        for volume in self.services[name].get("volumes", []):
            source = self.scratch / volume["source"]
            source.mkdir(exist_ok=True)
            steps += [
                f"chown --reference {volume['target']} {shlex.quote(str(source))}",
                bind(source, volume["target"]),
            ]
        self._hold(name, "; ".join(steps))
        pair = f"link add {veth} type veth peer name eth0 netns {self.holders[name]}"
        self.ip(HOST, pair, f"link set {veth} master br0 up")
        self.ip(name, f"addr add {self.ips[name]}/24 dev eth0", "link set eth0 up", f"route add default via {GATEWAY}")
        for port in self.services[name].get("ports", []):
            listen = f"TCP-LISTEN:{port['published']},bind={port['host_ip']},fork,reuseaddr"
            self._spawn([*self.enter(HOST), "socat", listen, f"TCP:{self.ips[name]}:{port['target']}"])

    def enter(self, name: str) -> list[str]:
        """Goes before a command that is to run there as root, with this machine's environment."""
        return ["nsenter", "--net", "--mount", "--target", str(self.holders[name])]

    def ip(self, name: str, *lines: str) -> None:
        for line in lines:
            run(*self.enter(name), "ip", *line.split())

    def _as_image(self, name: str) -> list[str]:
        user, group = instruction("USER")[0].split(":")
        own = [f"{variable}={value}" for variable, value in self.services[name].get("environment", {}).items()]
        drop = ["setpriv", "--reuid", user, "--regid", group, "--clear-groups"]
        return [*self.enter(name), *drop, "env", "-i", *instruction("ENV"), *own]

    def start(self, *names: str) -> None:
        for name in names:
            words = self.services[name].get("command") or json.loads(instruction("CMD")[0])
            command = [*self._as_image(name), *json.loads(instruction("ENTRYPOINT")[0]), *words]
            self.running[name] = self._spawn(command, stdin=subprocess.DEVNULL)

    def is_healthy(self, name: str) -> bool:
        return self.exec(name, *self.services[name]["healthcheck"]["test"][1:], check=False).returncode == 0

    def await_health(self, *names: str) -> None:
        for name in names:
            until(partial(self.is_healthy, name), f"{name} to be healthy", every=0.1)

    def stop(self, name: str) -> int:
        self.running[name].terminate()
        return self.running[name].wait(60)

    def exec(self, name: str, *command: object, check: bool = True) -> subprocess.CompletedProcess[bytes]:
        return run(*self._as_image(name), *command, check=check)
