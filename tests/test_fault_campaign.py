"""A fault campaign, and proof that its checks can fail."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.campaign import checks
from benchmarks.campaign.trial import KINDS
from tests.driving import Workspace

CAMPAIGN = Path(__file__).parents[1] / "benchmarks/fault_campaign.py"


@pytest.fixture(scope="module")
def project(start_module_lab, tmp_path_factory):
    return Workspace(start_module_lab("agx-orin-35.4.1"), tmp_path_factory.mktemp("project"))


@pytest.mark.usefixtures("project")  # It skips where the lab cannot run.
@pytest.mark.long
def test_boards_recover_from_faults_all_over_an_apply(tmp_path):
    points, record = 9, tmp_path / "outcomes.json"
    options = ["--points", str(points), "--seed", "1", "--jobs", "2", "--json", record]
    done = subprocess.run([sys.executable, CAMPAIGN, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    outcomes = json.loads(record.read_text())
    assert len(outcomes) == points
    assert {outcome["kind"] for outcome in outcomes} == set(KINDS)
    assert len({outcome["task"] for outcome in outcomes}) > 1


@pytest.mark.parametrize(
    ("script", "torn", "converged"),
    [
        ("true", False, False),
        ("echo new > file", False, True),
        ("printf ne > file", True, False),
        ("rm file", True, False),
        ("echo new > file; chmod 600 file", True, False),
        ("echo new > file; echo damaged > bystander", True, False),
        ("echo new > file; printf ne > .temporary", False, False),
    ],
)
def test_the_file_checks_tell_old_and_new_from_anything_else(project, script, torn, converged):
    def files_after(script):
        start = "rm -rf /opt/camera; mkdir /opt/camera; cd /opt/camera; echo old | tee file > bystander"
        project.sh(f"{start}; {script}")
        return checks.files_on(project)

    old = files_after("true")
    wanted = checks.changes(old, files_after("echo new > file"))
    found = files_after(script)
    assert bool(checks.torn_files(old, wanted, found)) == torn
    assert bool(checks.unconverged_files(old, wanted, found)) != converged


def test_the_checks_see_a_lost_handler(project):
    project.sh("mkdir -p /opt/camera; echo 2 | tee /opt/camera/model.bin > /run/camera-model")
    wanted = checks.live_state(project)
    project.sh("echo 1 > /run/camera-model")
    [problem] = checks.unconverged_state(wanted, checks.live_state(project))
    assert "restart handler" in problem


def test_the_checks_see_a_damaged_dpkg(project):
    assert not checks.dpkg_damage(project)
    assert not checks.reports_dpkg_damage(project.plan().host)
    project.sh("dpkg --unpack /srv/jetson/*/pool/nvidia-l4t-camera_35.4.1*")
    assert "nvidia-l4t-camera" in checks.dpkg_damage(project)
