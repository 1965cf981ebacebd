"""Virtual seconds for each second of CPU, and peak memory, of the virtual host."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from harness.common import TERCET

IDLE_S = 3600
IDLE = f"""
version = 1
title = "An idle cluster"

[[step]]
title = "Create a topic"
run = "kafka-topics --create --topic idle --partitions 6"

[[step]]
title = "It is still healthy"
at = "{IDLE_S}s"
run = "wait healthy"
"""


def measure(*arguments: str) -> tuple[str, float, float]:
    """What it printed, its CPU time in seconds, and its peak memory in MiB."""
    with subprocess.Popen([TERCET, *arguments], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, printed
    return printed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def row(name: str, virtual_s: float, cpu_s: float, mib: float) -> None:
    print(f"| {name} | {virtual_s:.0f} s | {cpu_s:.1f} s | {virtual_s / cpu_s:.0f}x | {mib:.0f} MiB |", flush=True)


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| | Virtual time | CPU time | Speed | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "idle.toml")).write_text(IDLE)
        row("An idle cluster with six partitions", IDLE_S, *measure("run", str(file))[1:])
    for flags in ["--seeds 5", "--seed 1", "--seed 1 --duration 100m"]:
        printed, cpu_s, mib = measure("sim", "--json", *flags.split())
        row(f"`sim {flags}`", sum(json.loads(line)["virtual_ms"] for line in printed.splitlines()) / 1000, cpu_s, mib)


if __name__ == "__main__":
    main()
