"""What a released jetprov left on a board and in a state folder still works. See record.py."""

import shutil
import tarfile
from pathlib import Path

import pytest
import yaml

from jetprov.engine.task.fingerprints import fingerprint
from jetprov.modules.contract import Module
from jetprov.parsing.arguments import validate
from jetprov.registry import discover
from tests.stored.record import KEPT, PROJECT

HERE = Path(__file__).parent
FINGERPRINTS = yaml.safe_load((HERE / "fingerprints.yml").read_text())


@pytest.fixture(params=sorted(HERE.glob("*.tar.gz")), ids=lambda path: path.name.partition(".")[0])
def stored(request, memory):
    """The release has applied site.yml twice, for releases 1 and 2 of an application, and run drift."""
    board = memory.board
    for folder in KEPT:
        board.remove(folder)
    with request.param.open("rb") as file, tarfile.open(fileobj=file) as archive:
        board.root.call(archive.extractall, "/", numeric_owner=True, filter="fully_trusted")
        state = [member for member in archive if member.name.startswith("srv/")]
        archive.extractall(memory.folder / "unpacked", state, filter="data")
    shutil.move(memory.folder / "unpacked/srv/project/.jetprov", memory.folder)
    shutil.copytree(PROJECT, memory.folder, dirs_exist_ok=True)
    board.reboot()
    memory.site = memory.folder / "site.yml"
    return memory


def test_there_is_no_false_drift_and_nothing_to_apply(stored):
    host = stored.run("drift", stored.site).expect(0).host
    assert (host["status"], host["differences"], host["findings"]) == ("ok", [], [])
    assert stored.apply(stored.site).expect(0).host["status"] == "ok"


def test_true_drift_is_found_and_blamed_on_the_board(stored):
    stored.sh("""
        cd /opt/app; chmod 755 data; echo x | tee data/model app.conf /etc/sysctl.conf /etc/rc.local
        rm current; mkdir logs; systemctl stop app
    """)
    differences = stored.run("drift", stored.site).expect(3).host["differences"]
    tasks = ["Folder", "Model", "Settings", "Swappiness", "Link", "Old logs", "Service"]
    assert {one["key"] for one in differences} >= {"file:/etc/rc.local", *(f"task:{name}" for name in tasks)}
    assert {one["moved"] for one in differences} == {"board"}


@pytest.mark.parametrize(("milliseconds", "status"), [(10, "passed"), (12, "failed")])
def test_the_baseline_still_judges(stored, milliseconds, status):
    stored.board.write("/opt/app/milliseconds", f"{milliseconds}\n")
    (gate,) = stored.apply(stored.site, "--gates").host["gates"]
    assert (gate["status"], gate["limit"]) == (status, pytest.approx(11))


def test_both_runs_roll_back(stored):
    app, files = stored.board.systemd.unit("app"), lambda: stored.board.files("/opt/app")
    starts = app.starts
    assert stored.run("rollback").expect(0).host["remaining"] == []
    assert files() == {"app.conf": "release = 1\n", "data/model": "model 1\n", "milliseconds": "10\n"}
    assert (stored.sh("stat -c '%U %a' /opt/app/data/model"), app.starts) == ("nvidia 640", starts + 1)

    first = stored.sh("ls /var/lib/jetprov/journal").split()[0]
    stored.run("rollback", "--run", first).expect(0)
    assert files() == {"app.conf": "release = 0\n", "logs/app.log": "one line\n", "milliseconds": "10\n"}
    assert stored.sh("ls /opt/app").split() == ["app.conf", "logs", "milliseconds"]
    assert stored.board.read("/etc/sysctl.conf") == "vm.dirty_ratio=5\n"
    assert app.file_state == "disabled"


def test_the_old_journal_still_protects_someone_elses_edit(stored):
    stored.sh("cd /opt/app; echo mine >edit; mv edit app.conf")
    assert "/opt/app/app.conf" in stored.run("rollback").expect(1).host["message"]
    assert stored.board.read("/opt/app/app.conf") == "mine\n"


def test_the_old_runs_are_in_the_history(stored):
    listing = stored.lab.jetprov("history", stored.inventory).expect(0).stdout
    assert (listing.count("apply"), listing.count("drift")) == (2, 1)


@pytest.mark.parametrize("recorded", FINGERPRINTS, ids=lambda key: next(iter(FINGERPRINTS[key])))
def test_a_task_keeps_its_fingerprint(recorded):
    """Otherwise drift says that the playbook has changed, and --fix does not repair the board."""
    ((module, written),) = FINGERPRINTS[recorded].items()
    model = discover("jetprov.modules", Module)[module].Arguments
    arguments = validate(model, written, origin=None, what=module)
    assert fingerprint(arguments, [], None).startswith(recorded)
