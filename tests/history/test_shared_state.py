"""The state in PostgreSQL: two checkouts, a server that is away or lost, the password, and the copy."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest

from jetprov.errors import InputError, JetprovError
from jetprov.history import database, retention
from jetprov.history.baselines import Baseline, load_baseline, save_baseline
from jetprov.history.boards import Taken, Update, load_memories
from jetprov.history.resume_state import load_applies, note_apply
from jetprov.history.runs import gate_figures, list_runs, load_report, save_run
from jetprov.history.sharing import open_state
from jetprov.history.timeline import visits_of
from jetprov.report.model import HostReport, Report
from tests.driving import command_gate, jetprov
from tests.history.postgres import PASSWORD
from tests.history.test_history import BASELINE, VERSION_1, day, report, state

BOARDS = ["agx-orin-35.4.1"]
TWO_FILES = """
    - {name: First, copy: {dest: /opt/app/a, content: a}}
    - {name: Second, copy: {dest: /opt/app/b, content: b}}
"""


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def shows_password(text):
    return any(part in text for part in (*PASSWORD.split("/"), quote(PASSWORD, safe="")))


def test_a_colleague_knows_the_drift_the_runs_and_what_to_roll_back(memory, url, tmp_path, monkeypatch):
    monkeypatch.setenv("JETPROV_STATE", url)
    play, other = memory.playbook(TWO_FILES), ("--state-dir", tmp_path / "other")
    memory.apply(play).expect(0)
    memory.board.write("/opt/app/a", "edited")
    assert memory.run("drift", play, "--fail-on", "new").expect(3).host["news"]
    assert not memory.run("drift", play, "--fail-on", "new", *other).expect(0).host["news"]
    assert memory.apply(play, "--resume", *other).expect(0).hosts == {}
    memory.run("rollback", play, "--force", *other).expect(0)
    assert memory.board.files("/opt/app") == {}
    runs = jetprov("history", "--json").expect(0).report["runs"]
    assert [run["command"] for run in runs] == ["apply", "drift", "drift", "rollback"]
    jetprov("report", "--command", "apply", "-o", tmp_path / "apply.json").expect(0)
    assert json.loads((tmp_path / "apply.json").read_text())["run_id"] == runs[0]["run_id"]
    assert not [path for path in tmp_path.rglob("*") if path.name in (database.FILE, "applies.json")]


@pytest.mark.parametrize("way", ["shared", "copied", "late"])
def test_a_change_that_a_colleague_has_seen_rejected_reaches_no_other_board(start_memory, postgres, url, way):
    work = start_memory("agx-orin-35.4.1:2")
    work.declare(jetson_gates=[command_gate("! test -e /opt/app/a")])
    play, (canary, other) = work.playbook(TWO_FILES), work.lab.hosts
    with ThreadPoolExecutor(1) as controller:
        controller.submit(int).result()
        if way == "late":
            work.board.at_request(
                lambda one: one["verb"] == "write" and one["path"] == "/opt/app/a",
                lambda _: controller.submit(postgres.stop).result(),
            )
        work.apply(play, "-l", canary, "--state", "" if way == "copied" else url).expect(1)
    postgres.start()
    if way != "shared":
        command = ("state", "copy") if way == "copied" else ("history", "--state-dir")
        jetprov(*command, work.folder / ".jetprov", "--state", url).expect(0)
    refused = work.apply(play, "-l", other, "--state", url, "--state-dir", work.folder / "laptop").expect(1)
    assert refused.host["held"] == "rejected"
    assert not [
        one for one in work.lab[other].requests if one["verb"] == "write" and one["path"] == "/opt/app/a"
    ]


def test_with_the_server_away_no_board_is_reached(memory, postgres, url):
    wrong = memory.apply(memory.playbook(TWO_FILES), "--state", url.replace("s3cret", "wrong")).expect(2)
    postgres.stop()
    away = memory.apply(memory.playbook(TWO_FILES), "--state", url).expect(2)
    assert "authentication failed" in wrong.stderr
    assert f"cannot use the shared state in postgresql://127.0.0.1:{postgres.port}/" in away.stderr
    assert not shows_password(wrong.stderr + away.stderr)
    assert memory.board.logins == 0


def test_a_login_that_cannot_write_changes_no_board(memory, postgres, url, tmp_path):
    open_state(tmp_path, url)
    postgres.sql(url, "CREATE USER viewer PASSWORD 'only-looks' IN ROLE pg_read_all_data")
    viewer = f"postgresql://viewer:only-looks@{url.rpartition('@')[2]}"
    assert "permission denied" in memory.apply(memory.playbook(TWO_FILES), "--state", viewer).expect(1).stderr
    assert memory.board.files("/opt/app") == {}


def test_a_lost_server_halts_the_run_and_gets_its_results_later(memory, postgres, url, tmp_path):
    def lose_server(_):
        (watch,) = (thread for thread in threading.enumerate() if thread.name == "shared state")
        controller.submit(postgres.stop).result()
        watch.join(60)

    play = memory.playbook(TWO_FILES)
    memory.board.at_request(lambda one: one["verb"] == "write" and one["path"] == "/opt/app/a", lose_server)
    with ThreadPoolExecutor(1) as controller:
        # A thread that the board starts would see only the board's files.
        controller.submit(int).result()
        halted = memory.apply(play, "--state", url).expect(1)
    assert (halted.report["halted"], halted.tasks["First"]) == ("the shared state was lost", "changed")
    assert memory.board.files("/opt/app") == {"a": "a"}
    assert "the next run stores them" in halted.stderr
    waiting = list(tmp_path.rglob("unsent/*/*.json"))
    assert not shows_password(halted.stdout + halted.stderr + "".join(path.read_text() for path in waiting))

    postgres.start()
    assert memory.apply(play, "--state", url, "--resume").expect(0).tasks == {
        "First": "ok",
        "Second": "changed",
    }
    stored = load_report(open_state(tmp_path / "elsewhere", url), halted.report["run_id"])
    assert json.loads(stored.to_json()) == halted.report
    assert waiting
    assert not any(path.exists() for path in waiting)


def test_late_results_are_stored_once_and_undo_nothing_newer(postgres, url, tmp_path):
    def night(place, number, hosts):
        notes = {"last_seen": day(number), "good": Taken(at=day(number), run_id=str(number))}
        updates = {host: Update(notes, good=state(night=str(number))) for host in hosts}
        save_run(place, report(str(number), hosts), updates, day(number))
        note_apply(place, "site.yml", report(str(number), hosts), hosts)
        baseline = Baseline(figures={"ms": number}, conditions={}, run_id="", taken_at=day(number))
        save_baseline(place, BASELINE, baseline, replace=True)

    laptop = open_state(tmp_path, url)
    postgres.stop()
    night(laptop, 1, ["a", "b"])
    shutil.copytree(tmp_path / "unsent", tmp_path / "twice" / "unsent")
    postgres.start()
    night(team := open_state(tmp_path / "team", url), 2, ["a"])
    for folder in (tmp_path, tmp_path / "twice"):
        open_state(folder, url)
    assert [run.run_id for run in list_runs(team)] == ["2", "1"]
    assert load_report(team, "1") == report("1", ["a", "b"])
    assert [one.good for one in load_memories(team, "ab").values()] == [state(night="2"), state(night="1")]
    assert (load_applies(team).last_changing_run, load_baseline(team, BASELINE).figures) == ("2", {"ms": 2})


def test_a_restart_of_the_server_between_two_uses_is_no_loss(postgres, url, tmp_path):
    server = open_state(tmp_path, url)
    postgres.stop()
    postgres.start()
    save_run(server, report("one"))
    assert (server.failure, len(list_runs(server))) == (None, 1)


def test_the_schema_of_a_newer_release_is_refused(postgres, url, tmp_path):
    open_state(tmp_path, url)
    postgres.sql(url, "UPDATE jetprov.version SET number = 999")
    with pytest.raises(JetprovError, match="newer jetprov"):
        open_state(tmp_path, url)


@pytest.mark.parametrize(
    "broken",
    [
        "mysql://ci:hunter22@127.0.0.1/fleet",
        "postgresql://ci:a@hunter22@127.0.0.1/fleet",
        "postgresql://ci:hunter22/x@127.0.0.1/fleet",
        "postgresql://ci:hunter22%zz@127.0.0.1/fleet",
        "postgresql://ci:hunter22/fleet",
        "postgresql://127.0.0.1/fleet?hunter22",
    ],
)
def test_a_broken_url_is_refused_without_being_quoted(postgres, tmp_path, broken):
    with pytest.raises(InputError, match="--state") as refusal:
        database.locate(tmp_path, broken)
    assert "hunter22" not in refusal.value.message + refusal.value.remedy


def test_state_folders_are_copied_in_whole_and_once(url, tmp_path):
    folders = [tmp_path / "one", tmp_path / "two"]
    folders[0].mkdir()
    shutil.copy(VERSION_1, folders[0] / database.FILE)
    retention.keep_days(folders[0], 4000, day(0))
    for number, folder in ((2, folders[0]), (1, folders[1])):
        hosts = ["both", folder.name]
        update = Update({"last_seen": day(number)}, seen=state(by=folder.name), good=state(by=folder.name))
        save_run(folder, report(str(number), hosts, number), dict.fromkeys(hosts, update), day(number))
        failed = Report(command="apply", run_id=str(number), hosts={folder.name: HostReport(status="failed")})
        note_apply(folder, "site.yml", failed, [folder.name])
    said = [jetprov("state", "copy", one, "--state", url).expect(0).stdout for one in (*folders, folders[0])]
    assert [line.partition("New ")[2] for line in said] == [
        "runs: 1, boards: 2, baselines: 1.\n",
        "runs: 1, boards: 1, baselines: 0.\n",
        "runs: 0, boards: 0, baselines: 0.\n",
    ]
    server = open_state(tmp_path, url)
    assert load_report(server) == load_report(folders[0])
    assert visits_of(server, "both") == visits_of(folders[1], "both") + visits_of(folders[0], "both")
    assert gate_figures(server)["two"] == gate_figures(folders[1])["two"]
    assert load_memories(server, ["both", "one"]) == load_memories(folders[0], ["both", "one"])
    assert load_baseline(server, BASELINE) == load_baseline(folders[0], BASELINE)
    applies = load_applies(server)
    assert (sorted(applies.unfinished["site.yml"]), applies.last_changing_run) == (["one", "two"], "2")
    assert retention.days_kept(server) == 4000
    assert "no history" in jetprov("state", "copy", tmp_path / "absent", "--state", url).expect(2).stderr


@pytest.mark.long
def test_ten_writers_at_once_lose_nothing(url):
    script = Path(__file__).parents[2] / "benchmarks" / "shared_state.py"
    command = [sys.executable, script, "--boards", "200", "--nights", "2", "--state", url]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (result["lost_visits"], result["lost_states"]) == (0, 0)
