"""`jetson_maintenance_window`."""

from datetime import datetime

import pytest

from jetprov.engine import window
from tests.driving import command_gate

NIGHTS = {"schedule": "0 2 * * *", "duration": "2h", "timezone": "UTC"}
TWO_FILES = """
    - {name: First, copy: {dest: /opt/app/a, content: a}}
    - {name: Second, copy: {dest: /opt/app/b, content: b}}
"""


@pytest.fixture
def set_time(monkeypatch):
    return lambda text: monkeypatch.setattr(window, "now", lambda: datetime.fromisoformat(f"{text}+00:00"))


def at_write(board, path, action):
    board.at_request(lambda one: one["verb"] == "write" and one["path"] == path, lambda _: action())


@pytest.mark.parametrize(
    ("schedule", "duration", "opens", "last_minute", "closes"),
    [
        # Over midnight, from Friday into Saturday. Berlin is an hour ahead of UTC in winter.
        ("0 23 * * FRI", "3h", "2027-01-08 22:00", "2027-01-09 00:59", "2027-01-09 01:00"),
        ("0 23 * * FRI", "3h", "2027-07-09 21:00", "2027-07-09 23:59", "2027-07-10 00:00"),
        # The clocks go forward at 02:00, so there is no 02:30, and it opens at 03:00.
        ("30 2 * * *", "1h", "2027-03-28 01:00", "2027-03-28 01:59", "2027-03-28 02:00"),
        ("0 1 * * *", "3h", "2027-03-28 00:00", "2027-03-28 02:59", "2027-03-28 03:00"),
        # The clocks go back, so there are two of 02:15, and it opens at the first.
        ("15 2 * * *", "30m", "2027-10-31 00:15", "2027-10-31 00:44", "2027-10-31 00:45"),
    ],
)
def test_it_is_open_for_its_duration(set_time, schedule, duration, opens, last_minute, closes):
    own = window.Window(schedule=schedule, duration=duration, timezone="Europe/Berlin")
    start, end = datetime.fromisoformat(opens), datetime.fromisoformat(closes)
    minute = end - datetime.fromisoformat(last_minute)
    for time in (start + minute * number for number in range(-120, 300)):
        set_time(time.isoformat())
        assert (not own.objection()) == (start <= time < end), time


def test_outside_it_nothing_changes_and_an_undo_is_not_put_off(memory, set_time):
    memory.declare(jetson_maintenance_window=NIGHTS)
    play = memory.playbook(TWO_FILES)
    set_time("2027-01-04 12:00")
    refused = memory.apply(play).expect(3).host
    assert (refused["status"], refused["held"], memory.board.files("/opt/app")) == (
        "not_attempted",
        "window",
        {},
    )
    assert "closed until Tue 2027-01-05 02:00 (UTC)" in refused["message"]
    set_time("2027-01-05 02:00")
    memory.apply(play, "--resume").expect(0)
    set_time("2027-01-05 12:00")
    assert memory.apply(play).expect(0).host["status"] == "ok"
    memory.run("rollback", play).expect(0)
    assert memory.board.files("/opt/app") == {}


@pytest.mark.parametrize(("gate", "code", "left"), [("true", 3, {"a": "a"}), ("! test -e /opt/app/a", 1, {})])
def test_a_change_that_has_begun_is_measured_or_undone_after_it_closes(memory, set_time, gate, code, left):
    memory.board.service("app")
    memory.declare(
        jetson_maintenance_window=NIGHTS, jetson_gates=[command_gate(gate) | {"pause_services": ["app"]}]
    )
    set_time("2027-01-05 03:59")
    at_write(memory.board, "/opt/app/a", lambda: set_time("2027-01-05 04:00"))
    (measured,) = memory.apply(memory.playbook(TWO_FILES)).expect(code).host["gates"]
    assert (measured["status"], memory.board.files("/opt/app")) == ("passed" if left else "failed", left)


def test_no_reboot_starts_after_it_has_closed(memory, set_time):
    memory.declare(jetson_maintenance_window=NIGHTS)
    play = memory.playbook("- {one_change: true, block: [copy: {dest: /opt/app/a, content: a}, reboot: ]}")
    set_time("2027-01-05 03:59")
    at_write(memory.board, "/opt/app/a", lambda: set_time("2027-01-05 04:00"))
    host = memory.apply(play, "--allow-reboot").expect(3).host
    assert (host["status"], memory.board.boots) == ("reboot_pending", 1)
    assert "maintenance window" in host["message"]
    set_time("2027-01-06 02:00")
    memory.apply(play, "--allow-reboot").expect(0)
    assert memory.board.boots == 2


@pytest.mark.parametrize("command", [("apply", "--gates"), ("audit", "--allow-pause")])
def test_outside_it_no_workload_is_paused(memory, set_time, command):
    memory.board.service("app")
    memory.declare(
        jetson_maintenance_window=NIGHTS, jetson_gates=[command_gate("true") | {"pause_services": ["app"]}]
    )
    unit = memory.board.systemd.unit("app")
    for time, status, restarts in (("12:00", "not_measured", 0), ("02:30", "passed", 1)):
        set_time(f"2027-01-05 {time}")
        starts = unit.starts
        (gate,) = memory.run(*command).host["gates"]
        assert (gate["status"], unit.starts - starts) == (status, restarts)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"schedule": "02:00"}, "five fields"),
        ({"schedule": "0 2 30 2 *"}, "five fields"),
        ({"duration": 2}, "with a unit"),
        ({"timezone": "Berlin"}, "Europe/Berlin"),
        ({"timezone": "../etc"}, "Europe/Berlin"),
    ],
)
def test_a_mistake_is_found_before_any_board_is_reached(memory, wrong, words):
    memory.declare(jetson_maintenance_window=NIGHTS | wrong)
    said = memory.apply(memory.playbook(TWO_FILES)).expect(2).stderr
    assert (words in said, "all.yml:" in said, memory.board.logins) == (True, True, 0)
