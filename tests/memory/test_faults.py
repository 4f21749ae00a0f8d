"""The faults and the programs that a test can give a board in memory."""

import pytest

from tests.driving import command_gate
from tests.memory.lab import KILLED

TWO_FILES = """
    - copy: {dest: /opt/app/a, content: a}
    - copy: {dest: /opt/app/b, content: b}
"""


def writes(path):
    return lambda request: request["verb"] == "write" and request["path"] == path


@pytest.mark.parametrize(
    ("kind", "left", "boots"),
    [
        ("lost-link", {"a": "a"}, 1),
        ("killed-controller", {"a": "a"}, 1),
        ("killed-agent", {}, 1),
        ("power-loss", {}, 2),
    ],
)
def test_a_fault_strikes_at_its_request_and_the_next_run_finishes(memory, kind, left, boots):
    play = memory.playbook(TWO_FILES)
    memory.board.fault_at(writes("/opt/app/a"), kind)
    result = memory.apply(play)
    assert result.code == KILLED if kind == "killed-controller" else result.host["status"] == "unreachable"
    assert (memory.board.files("/opt/app"), memory.board.boots, memory.board.lock) == (left, boots, None)
    memory.apply(play).expect(0)
    assert memory.board.files("/opt/app") == {"a": "a", "b": "b"}


def test_a_fault_can_be_given_the_number_of_its_request(memory):
    memory.board.fault_at(3, "killed-agent")
    assert memory.run("facts").host["status"] == "unreachable"
    assert len(memory.board.requests) == 4


def test_boards_of_several_kinds_have_files_and_programs_of_their_own(start_memory):
    work = start_memory("agx-orin-35.4.1:2", "xavier-nx-35.4.1", "nano-32.7.4", "orin-nano-36.4.3")
    for board in work.lab:
        board.program(
            "healthy", lambda board: board.name != "nano-32.7.4-1" or not board.exists("/opt/app/b")
        )
    work.declare(jetson_gates=[command_gate("healthy")])
    result = work.apply(work.playbook(TWO_FILES), "--limit", "nano-32.7.4-1")
    assert result.statuses == {"nano-32.7.4-1": "rolled_back"}
    result = work.apply(work.playbook(TWO_FILES), "--limit", "!nano-32.7.4-1").expect(0)
    assert len({host["facts"]["jetson"]["module"] for host in result.hosts.values()}) == 3
    assert [board.exists("/opt/app/b") for board in work.lab] == [True, True, True, False, True]


def test_a_service_crashes_as_the_boards_clock_runs(memory):
    board = memory.board
    board.service("app", lambda board: not board.exists("/opt/app/bad"), crashes_after=3, restart="always")
    unit = board.systemd.unit("app")
    memory.sh("touch /opt/app/bad; systemctl restart app")
    board.advance(2)
    assert (unit.state, unit.restarts) == ("active", 0)
    board.advance(9.5)
    assert (unit.substate, unit.restarts) == ("auto-restart", 2)
    board.remove("/opt/app/bad")
    board.advance(60)
    assert (unit.state, unit.restarts) == ("active", 3)


def test_a_full_disk_and_a_refused_login_reach_the_report(memory):
    memory.lab.fault(0, "full-disk")
    assert "No space left" in memory.apply(memory.playbook(TWO_FILES)).stdout
    memory.lab.fault(0, "clear")
    memory.board.login_works = lambda board: False
    assert memory.run("facts").host["status"] == "unreachable"


def test_a_mistake_in_a_tests_program_is_not_hidden(memory_lab):
    lab = memory_lab("nano-32.7.4").__enter__()
    lab[0].program("broken", lambda board: 1 / 0)
    lab.sh(0, "broken || true")
    with pytest.raises(ZeroDivisionError):
        lab.__exit__()
