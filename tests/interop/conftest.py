import pytest

from harness.apache import Kafka
from harness.tercet import Tercet


@pytest.fixture
def tercet():
    with Tercet() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def kafka():
    with Kafka() as cluster:
        yield cluster
