import pytest

from tests.support.hosts import web_server
from tests.support.isolation import PRIVATE, PUBLIC


@pytest.fixture
def site():
    with web_server(PUBLIC) as server:
        yield server


@pytest.fixture
def private():
    with web_server(PRIVATE) as server:
        yield server
