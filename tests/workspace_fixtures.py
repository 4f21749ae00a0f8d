"""A fresh project folder for each test, on boards that a whole test module shares."""

import pytest

from tests.driving import Workspace

RESET = "rm -rf /var/lib/jetprov /opt/app && mkdir /opt/app"


@pytest.fixture(scope="module")
def shared_lab(request, start_module_lab):
    """The boards that the module lists in BOARDS."""
    return start_module_lab(*request.module.BOARDS)


@pytest.fixture
def work(shared_lab, tmp_path):
    """Every board has an empty /opt/app and no journal."""
    for host in shared_lab.hosts:
        shared_lab.sh(host, RESET)
    return Workspace(shared_lab, tmp_path)
