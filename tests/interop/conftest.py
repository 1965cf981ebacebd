import contextlib
import itertools

import pytest

from both import Both
from harness.apache import Kafka, Tools
from harness.tercet import Tercet
from secured import secured_sides
from sides import SETTINGS, Side, comparable, differences

pytest_plugins = ["browsing"]
NUMBERS = itertools.count()
NAMES = ["Kafka", "Tercet"]


def answers(label, script):
    so_far = []
    try:
        so_far.extend(script)
    except Exception as error:
        error.add_note("\n".join([f"{label} had answered:", *map(repr, so_far)]))
        raise
    return so_far


@pytest.fixture
def tercet():
    with Tercet() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def kafka():
    with Kafka(SETTINGS) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def clusters(kafka):
    with Tercet("--timing", "kafka", *(f"--set={name}={value}" for name, value in SETTINGS.items())) as tercet:
        yield kafka, tercet


@pytest.fixture
def sides(clusters):
    with contextlib.ExitStack() as stack:
        yield [Side(cluster, stack) for cluster in clusters]


@pytest.fixture
def same(sides):
    """Checks that `script(side, name, version)` yields the same on both, at each version that Tercet serves."""

    def check(key, script, lowest=0):
        served = next(it for it in sides[1].ask("ApiVersions", 0)["ApiKeys"] if it["ApiKey"] == key)
        for version in range(max(lowest, served["MinVersion"]), served["MaxVersion"] + 1):
            name = f"protocol-{next(NUMBERS)}"
            theirs, ours = (
                answers(label, script(side, name, version)) for label, side in zip(NAMES, sides, strict=True)
            )
            assert theirs
            found = [*differences(list(map(comparable, theirs)), list(map(comparable, ours)), f"v{version}")]
            assert not found, "\n".join(found)

    return check


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    return tmp_path_factory.mktemp("keys")


@pytest.fixture(scope="session")
def secured_pair(keys):
    with secured_sides(keys) as sides:
        yield sides


@pytest.fixture(scope="module")
def java():
    with Tools() as tools:
        yield tools


@pytest.fixture(scope="module")
def shared_tercet():
    with Tercet() as cluster:
        yield cluster


@pytest.fixture(params=["shared_tercet", pytest.param("kafka", marks=pytest.mark.slow)])
def both(request, java, tmp_path):
    return Both(java, tmp_path, request.getfixturevalue(request.param))
