"""The history, in both databases: old versions, two runs at once, a kill, retention and size."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from jetprov.drift.unreported import Untold
from jetprov.errors import InputError, JetprovError
from jetprov.history import database, retention
from jetprov.history.baselines import Baseline, Key, load_baseline, save_baseline
from jetprov.history.boards import Taken, Update, load_memories
from jetprov.history.runs import gate_figures, list_runs, load_report, save_run
from jetprov.history.states import State, packed
from jetprov.history.timeline import visits_of
from jetprov.report.model import GateReport, HostReport, Report, TaskReport
from tests.driving import jetprov

# As the first release wrote it.
VERSION_1 = Path(__file__).with_name("history-version-1.sqlite")
BASELINE = Key("cam-01", "speed", "resnet")
WRITER = """
import os, signal, sys
from pathlib import Path
from jetprov.history import database, retention
from tests.history.test_history import report, save_run
folder, name = database.locate(Path(sys.argv[1]), sys.argv[2]), sys.argv[3]
if name == "killed":
    # With all rows written, and a cache so small that they have reached the file.
    def die(store, at):
        if not sys.argv[2]:
            store.execute("PRAGMA cache_size = 1")
        store.execute("INSERT INTO blobs VALUES (1, 1, ?)", (bytes(3000000),))
        os.kill(os.getpid(), signal.SIGKILL)
    retention.prune = die
sys.stdin.read()
for number in range(15):
    save_run(folder, report(f"{name}-{number}", ["a", "b"], number))
"""


def report(run_id, hosts=("cam-01",), figure=1.5):
    gate = GateReport(name="speed", type="latency", status="passed", measured=figure, limit=9)
    tasks = [TaskReport(name=f"Task {number}", module="copy") for number in range(30)]
    host = HostReport(status="ok", facts={"jetson": {"l4t": "35.4.1"}}, gates=[gate], tasks=tasks)
    return Report(command="drift", run_id=run_id, hosts=dict.fromkeys(hosts, host))


def day(number):
    return (datetime(2026, 1, 1, tzinfo=timezone.utc) + timedelta(days=number)).isoformat()


def state(**values):
    return State({"board": packed(values)})


def writer(folder, url, name):
    command = [sys.executable, "-c", WRITER, str(folder), url, name]
    return subprocess.Popen(command, stdin=subprocess.PIPE, cwd=Path(__file__).parents[2])


def test_a_file_of_the_first_release_opens_whole(tmp_path):
    shutil.copy(VERSION_1, tmp_path / database.FILE)
    with closing(sqlite3.connect(tmp_path / database.FILE)) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (1,)
    save_run(tmp_path, report("new"))
    assert load_baseline(tmp_path, BASELINE).model_dump() == {
        "figures": {"median_ms": 4.5},
        "conditions": {"power_mode": "MAXN"},
        "run_id": "20260101-000000.000-abcd",
        "taken_at": "2026-01-01T00:00:00+00:00",
    }
    assert load_report(tmp_path) == report("new")


def test_runs_at_once_lose_nothing_and_a_killed_one_leaves_nothing(tmp_path, url, place):
    writers = [writer(tmp_path, url, name) for name in ("one", "two", "killed")]
    for process in writers:
        process.stdin.close()
    assert [process.wait() for process in writers] == [0, 0, -signal.SIGKILL]
    runs = {run.run_id for run in list_runs(place)}
    assert runs == {f"{name}-{number}" for name in ("one", "two") for number in range(15)}
    assert load_report(place, "two-7") == report("two-7", ["a", "b"], 7)
    assert len(gate_figures(place)["b"]["speed"]) == 30
    with database.transaction(place) as store:
        assert url or store.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        assert store.execute("SELECT count(*) FROM blobs WHERE id = 1").fetchone() == (0,)


def test_a_slow_run_does_not_put_an_old_good_state_back(place):
    first, second = Taken(at=day(0), run_id="first"), Taken(at=day(1), run_id="second")
    for taken in (first, second):
        save_run(
            place, report(taken.run_id), {"cam-01": Update({"good": taken}, good=state(by=taken.run_id))}
        )
    save_run(place, report("slow"), {"cam-01": Update(good=state(by="slow"), amends=first)})
    sight = Taken(at=day(2), run_id="slower", first_sight=True)
    save_run(place, report("slower"), {"cam-01": Update({"good": sight}, good=state(by="slower"))})
    assert load_memories(place, ["cam-01"])["cam-01"].good == state(by="second")


def test_news_is_known_only_once_it_has_been_told(place):
    untold, notes = Untold(), {"reported": "unreachable", "silent_since": day(0)}
    untold.take("cam-01", notes, has_news=True)
    save_run(place, report("one"), {"cam-01": Update(notes)})
    before = load_memories(place, ["cam-01"])["cam-01"].notes
    untold.told(place)
    after = load_memories(place, ["cam-01"])["cam-01"].notes
    assert (before.reported, after.reported, after.silent_since) == (None, "unreachable", day(0))


def test_a_damaged_state_is_noticed_when_it_is_loaded(place):
    save_run(place, report("one"), {"cam-01": Update(good=state(l4t="1"))})
    with database.transaction(place) as store:
        store.execute(
            "UPDATE blobs SET data = ? WHERE id = ?",
            (
                b"x",
                packed({"l4t": "1"}).id,
            ),
        )
    with pytest.raises(JetprovError, match=r"move it away|from a backup"):
        load_memories(place, ["cam-01"])


def test_retention_keeps_baselines_and_last_good_states(place):
    save_baseline(place, BASELINE, Baseline(figures={"ms": 1}, conditions={}, run_id="0"), replace=False)
    save_run(place, report("0"), {"cam-01": Update(good=state(l4t="good"))}, at=day(0))
    for number in range(1, 30):
        update = Update(seen=state(l4t=str(number)))
        save_run(place, report(str(number), figure=number), {"cam-01": update}, at=day(number))
    retention.keep_days(place, 2, day(29))
    assert [run.run_id for run in list_runs(place)] == ["29", "28", "27"]
    assert [one.measured for one in gate_figures(place)["cam-01"]["speed"]] == [27, 28, 29]
    assert [visit.state for visit in visits_of(place, "cam-01")] == [state(l4t=str(n)) for n in (27, 28, 29)]
    with pytest.raises(InputError, match="no run '3'"):
        load_report(place, "3")

    save_run(place, report("years later", ["other"]), at=day(900))
    assert [run.run_id for run in list_runs(place)] == ["years later"]
    memory = load_memories(place, ["cam-01"])["cam-01"]
    assert (memory.good, memory.seen) == (state(l4t="good"), state(l4t="29"))
    assert load_baseline(place, BASELINE)
    with database.transaction(place) as store:
        # Two states with their parts, and the one visit's report and facts.
        assert store.execute("SELECT count(*) FROM blobs").fetchone() == (6,)


def test_a_quiet_night_takes_under_100_bytes_a_board(tmp_path):
    hosts = [f"camera-{number:03}" for number in range(250)]
    night = Report(
        command="drift", run_id="", hosts={host: HostReport(facts={"name": host}) for host in hosts}
    )
    updates = {host: Update(seen=state(serial=host)) for host in hosts}
    sizes = []
    for number in range(5):
        save_run(tmp_path, night, updates, at=day(number))
        sizes.append((tmp_path / database.FILE).stat().st_size)
    assert sizes[-1] - sizes[0] < 4 * 250 * 100


def test_hostile_names_stay_text(place):
    names = ["'); DROP TABLE runs;--", "%", "a\nb\x1b[2J", "[red]"]
    save_run(place, report("' OR 1 --", [*names, "\udcff"]), {name: Update(seen=state()) for name in names})
    assert list(load_report(place, "' OR 1 --").hosts) == [*names, "\\udcff"]
    assert [len(visits_of(place, name)) for name in (*names, "_")] == [1, 1, 1, 1, 0]
    with pytest.raises(InputError):
        load_report(place, "' OR 2 --")


def test_a_damaged_record_is_an_error_with_a_remedy(place):
    save_run(place, report("one"))
    with database.transaction(place) as store:
        store.execute("UPDATE blobs SET data = ?", (b"x",))
    with pytest.raises(JetprovError, match=r"move it away|from a backup"):
        load_report(place)


def test_the_command_lists_runs_and_sets_the_retention(tmp_path, url, place):
    save_run(place, report("old"), at=day(-9000))
    save_run(place, report("new"), at=day(-8999))
    shown = json.loads(
        jetprov("history", "--state-dir", tmp_path, "--state", url, "--keep-days", "7", "--json").stdout
    )
    assert (shown["keep_days"], [(run["run_id"], run["statuses"]) for run in shown["runs"]]) == (
        7,
        [("new", {"ok": 1})],
    )
