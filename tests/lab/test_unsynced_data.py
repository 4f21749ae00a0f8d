"""On an ext4 disk a power loss takes unsynced data, which shows whether jetprov syncs what it writes."""

import os
import shutil
from pathlib import Path

import pytest

import jetprov as package
from jetprov.lab.board import DISK_VARIABLE
from tests.driving import Workspace, jetprov

pytestmark = pytest.mark.long
HOST = "orin-nano-36.4.3-1"


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(DISK_VARIABLE, "ext4")
        return Workspace(start_module_lab(HOST[:-2]), tmp_path_factory.mktemp("unsynced"))


def after_a_power_loss(work, text, **options):
    work.sh("echo old >/opt/app.conf; sync -f /")
    play = work.playbook(f"- copy: {{dest: /opt/app.conf, content: {text}}}")
    jetprov("apply", work.inventory, play, **options).expect(0)
    work.lab.fault(HOST, "power-loss")
    return work.sh("cat /opt/app.conf")


def test_a_change_and_its_undo_outlast_a_power_loss(work):
    assert after_a_power_loss(work, "new") == "new"
    work.run("rollback").expect(0)
    work.lab.fault(HOST, "power-loss")
    assert work.sh("cat /opt/app.conf") == "old"


def test_without_its_fsync_jetprov_would_lose_the_file(work, tmp_path):
    shutil.copytree(Path(package.__file__).parent, tmp_path / "jetprov")
    writing = tmp_path / "jetprov/agent/writing.py"
    before, _, after = writing.read_text().rpartition("os.fsync(descriptor)")
    writing.write_text(f"{before}pass{after}")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    # A `sync` by anything else on this machine saves the file.
    assert any(after_a_power_loss(work, f"new{n}", env=environment) != f"new{n}" for n in range(3))


def test_the_disk_can_be_full(work):
    work.lab.fault(HOST, "full-disk")
    assert "No space left" in work.sh("head -c 1M /dev/zero 2>&1 >/opt/big", check=False)
    work.lab.fault(HOST, "clear")
    work.sh("head -c 1M /dev/zero >/opt/big")
