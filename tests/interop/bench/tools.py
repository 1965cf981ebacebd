"""How long a tool takes to answer, and a warp to return."""

import statistics
import time
from collections.abc import Callable
from functools import partial

from harness.apache import tool_command
from harness.common import run
from harness.tercet import Tercet

RUNS = 5
LINES = [
    ["topics", "--describe"],
    ["configs", "--describe", "--entity-type", "topics"],
    ["get-offsets", "--topic", "orders"],
]


def seconds(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def main() -> None:
    with Tercet("--topic", "orders:3") as tercet:
        print("| | Tercet | Apache Kafka | Ratio |\n|---|---|---|---|")
        for name, *args in LINES:
            # The heap that kafka-run-class.sh gives a tool.
            command = tool_command(name, "--bootstrap-server", tercet.bootstrap, *args, flags=["-Xmx256M"])
            ours = statistics.median(seconds(partial(tercet.run, name, *args)) for _ in range(RUNS))
            theirs = statistics.median(seconds(partial(run, *command)) for _ in range(RUNS))
            print(f"| `{name} {args[0]}` | {ours * 1000:.0f} ms | {theirs:.2f} s | 1/{theirs / ours:.0f} |")
        tercet.run("load", "orders", "--count", 1000)
        print(f"| `warp 7d` | {seconds(partial(tercet.run, 'warp', '7d')) * 1000:.0f} ms | | |")


if __name__ == "__main__":
    main()
