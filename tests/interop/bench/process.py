"""What processes cost."""

import mmap
import os
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

SAMPLE_S = 0.2
TOUCHED_BYTES = 4 << 30


def memory_mib(pids: Iterable[int]) -> float:
    """PSS, so that pages which processes share count once."""
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(kib) for rollup in rollups for kib in re.findall(r"(?m)^Pss: +(\d+)", rollup)) / 1024


def cpu_s(pids: Iterable[int]) -> float:
    """From each process's CPU clock, which is finer than the ticks in /proc."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


@dataclass
class Cost:
    seconds: float = 0
    cpu_s: float = 0


@contextmanager
def timed(pids: Iterable[int] = ()) -> Iterator[Cost]:
    """The cost is filled in when the block ends."""
    pids, cost = list(pids), Cost()
    cpu, began = cpu_s(pids), time.perf_counter()
    yield cost
    cost.seconds, cost.cpu_s = time.perf_counter() - began, cpu_s(pids) - cpu


@contextmanager
def sampled(pids: list[int]) -> Iterator[list[float]]:
    """Memory, again and again while the block runs. Looking slows a process down, so time nothing meanwhile."""
    samples, done = list[float](), Event()

    def sample() -> None:
        while not done.wait(SAMPLE_S):
            samples.append(memory_mib(pids))

    with ThreadPoolExecutor() as pool:
        sampler = pool.submit(sample)
        try:
            yield samples
        finally:
            done.set()
        sampler.result()
    samples.append(memory_mib(pids))


def settle() -> None:
    """Before a timed write. A virtual machine may have handed its free memory back to its host, and getting that again
    for the page cache would cost more than all that a broker does."""
    os.sync()
    mmap.mmap(-1, TOUCHED_BYTES, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE).close()


def idle_percent(pids: list[int], settle_s: float = 3, watch_s: float = 10) -> float:
    """Of one core."""
    time.sleep(settle_s)
    with timed(pids) as cost:
        time.sleep(watch_s)
    return cost.cpu_s / cost.seconds * 100
