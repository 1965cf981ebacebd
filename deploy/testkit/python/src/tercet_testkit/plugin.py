"""The pytest plugin, which needs pytest 8 or later."""

from collections.abc import Generator, Iterator

import pytest

from ._cluster import Cluster

_CLUSTER = pytest.StashKey[Cluster]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tercet(**options): the options of Cluster, for the tercet fixture")


@pytest.fixture
def tercet(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    """A cluster for this test alone. `@pytest.mark.tercet(...)` takes the options of `Cluster`."""
    marker = request.node.get_closest_marker("tercet")
    with Cluster(*marker.args, **marker.kwargs) if marker else Cluster() as cluster:
        request.node.stash[_CLUSTER] = cluster
        yield cluster
        del request.node.stash[_CLUSTER]


# Outermost, so that an expected failure has already been marked as one.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (cluster := item.stash.get(_CLUSTER, None)):
        report.sections.append(("tercet", cluster.post_mortem()))
    return report
