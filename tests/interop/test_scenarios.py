"""The whole built-in course, on real processes and under many seeds."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.common import TERCET

SEEDS = range(1, 11)

pytestmark = pytest.mark.slow


def tercet(*args):
    return subprocess.run([TERCET, *args], capture_output=True, text=True, timeout=600, check=False)


COURSE = json.loads(tercet("scenarios", "--json").stdout)["scenarios"]


@pytest.mark.parametrize("name", [it["name"] for it in COURSE if it["live"]])
def test_it_passes_live(name):
    ran = tercet("run", name, "--live")
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize("name", [it["name"] for it in COURSE])
def test_it_passes_under_any_seed(name):
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(lambda seed: tercet("run", name, "--seed", str(seed)), SEEDS)
    assert {seed: ran.stderr for seed, ran in zip(SEEDS, runs, strict=True) if ran.returncode} == {}
