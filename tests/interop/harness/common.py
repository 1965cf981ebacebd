"""Where things are, and how to wait."""

import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[3]
INTEROP = ROOT / "tests/interop"
TOOLS = ROOT / "target/interop"
TERCET = Path(os.environ.get("TERCET_BIN", ROOT / "target/debug/tercet"))

T = TypeVar("T")


@dataclass(frozen=True)
class Broker:
    id: int
    address: str
    log_dir: Path


def until(probe: Callable[[], T | None], what: str, seconds: float = 60, every: float = 0.02) -> T:
    """The first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(every)
    return found


def run(*command: object, stdin: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True, timeout=300)
    if check and done.returncode:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stdout.decode()}{done.stderr.decode()}")
    return done
