from importlib.util import find_spec

import pytest

from jetprov.history.database import locate
from tests.history import postgres as server
from tests.needs import lacking


@pytest.fixture(scope="session")
def postgres():
    if not server.programs() or not find_spec("psycopg"):
        lacking("PostgreSQL or psycopg is not installed")
    with server.running() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    """Of an empty database. An empty text stands for the state folder."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else ""


@pytest.fixture
def place(url, tmp_path):
    return locate(tmp_path, url)
