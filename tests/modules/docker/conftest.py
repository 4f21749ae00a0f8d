import pytest

from tests.modules.docker.boards import CLEAR


@pytest.fixture
def work(work):
    for host in work.lab.hosts:
        work.sh(CLEAR, host)
    return work
