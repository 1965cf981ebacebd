"""The pytest plugin.

pytest loads it for every test in the environment, so it uses nothing that an older pytest or pluggy lacks.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any

import pytest

from ._cluster import Cluster, up_flags

_clusters: dict[pytest.Item, Cluster] = {}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tercet(**options): the options of Cluster, for the tercet fixture")


@pytest.fixture
def tercet(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    """A cluster for this test alone. `@pytest.mark.tercet(...)` takes the options of `Cluster`.

    The marks of the module, the class, the test and its parameter add up. Where two set the same thing, the later wins.
    """
    marks = [mark for node in request.node.listchain() for mark in node.own_markers if mark.name == "tercet"]
    with Cluster(args=[flag for mark in marks for flag in up_flags(*mark.args, **mark.kwargs)]) as cluster:
        _clusters[request.node] = cluster
        yield cluster
        del _clusters[request.node]


# Outermost, so that an expected failure has already been marked as one.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if item in _clusters and outcome.excinfo is None and outcome.get_result().failed:
        outcome.get_result().sections.append(("tercet", _clusters[item].post_mortem()))
