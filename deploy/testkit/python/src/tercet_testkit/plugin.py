"""The pytest plugin.

pytest loads it for every test in the environment, so it uses nothing that an older pytest or pluggy lacks.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest

from ._api import TercetError
from ._cluster import Cluster, up_flags

_reports: dict[pytest.Item, Callable[[], str]] = {}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tercet(**options): the options of Cluster, for the tercet fixtures")


def _flags(test: pytest.Item) -> list[str]:
    marks = [mark for node in test.listchain() for mark in node.own_markers if mark.name == "tercet"]
    return [flag for mark in marks for flag in up_flags(*mark.args, **mark.kwargs)]


@pytest.fixture
def tercet(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    """A cluster for this test alone. `@pytest.mark.tercet(...)` takes the options of `Cluster`.

    The marks of the module, the class, the test and its parameter add up. Where two set the same thing, the later wins.
    """
    with Cluster(args=_flags(request.node)) as cluster:
        _reports[request.node] = cluster.post_mortem
        yield cluster
        del _reports[request.node]


@pytest.fixture(scope="session")
def _shared_clusters() -> Iterator[dict[tuple[str, ...], Cluster]]:
    clusters: dict[tuple[str, ...], Cluster] = {}
    yield clusters
    for cluster in clusters.values():
        cluster.close()


@pytest.fixture
def shared_tercet(
    request: pytest.FixtureRequest, _shared_clusters: dict[tuple[str, ...], Cluster]
) -> Iterator[Cluster]:
    """One cluster for all the tests that have the same marks. Each finds it as it began, on the same ports."""
    flags = tuple(_flags(request.node))
    if flags not in _shared_clusters:
        _shared_clusters[flags] = Cluster(args=flags)
    cluster = _shared_clusters[flags]
    _reports[request.node] = cluster.recent_events
    yield cluster
    del _reports[request.node]
    try:
        cluster.reset()
    except TercetError:
        _shared_clusters.pop(flags).close()
        raise


# Outermost, so that an expected failure has already been marked as one.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if item in _reports and outcome.excinfo is None and outcome.get_result().failed:
        outcome.get_result().sections.append(("tercet", _reports[item]()))
