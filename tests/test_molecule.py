"""The scenarios in molecule/, under the real Molecule."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.needs import lacking

ROOT = Path(__file__).parents[1]
SCENARIOS = sorted(file.parent.name for file in ROOT.glob("molecule/*/molecule.yml"))


@pytest.mark.long
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_scenario_converges_once_and_is_verified(scenario, tmp_path):
    programs = Path(sys.executable).parent
    if not (programs / "molecule").exists():
        lacking("Molecule needs Python 3.11")
    places = {"PATH": f"{programs}:{os.environ['PATH']}", "MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path)}
    command = [programs / "molecule", "test", "--scenario-name", scenario]
    environment = {**os.environ, **places, "NO_COLOR": "1"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert " passed in " in done.stdout + done.stderr
