"""For every scenario's tests: its lab boards through testinfra, and the reports that its scripts saved."""

import json
import os
from pathlib import Path

import pytest
import testinfra
import yaml

LAB = Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"], "lab")


@pytest.fixture
def boards():
    """By name. Not through Ansible, which does not run on the Python of JetPack 4."""
    names = yaml.safe_load((LAB / "inventory.yml").read_text())["all"]["hosts"]
    return {name: testinfra.get_host(f"ssh://{name}", ssh_config=str(LAB / "ssh_config")) for name in names}


@pytest.fixture
def saved():
    """The hosts of a report, by its file's name."""
    return lambda name: json.loads((LAB / name).read_text())["hosts"]
