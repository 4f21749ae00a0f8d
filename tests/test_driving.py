"""The tests' own tools hide nothing, and leave nothing behind for the next test."""

import pytest

from tests.driving import finish
from tests.needs import program
from tests.workspace_fixtures import RESET

BOARDS = ["xavier-nx-35.4.1"]


def test_a_wait_ends_with_the_output_of_an_apply_that_has_exited(work):
    work.start(work.playbook("- no_such_module: {}"))
    with pytest.raises(AssertionError, match=r"(?s)exited with 2 before false.*no_such_module"):
        work.wait_for("false")


def test_a_run_that_lost_its_link_keeps_the_board_until_its_command_ends_or_the_board_is_reset(work):
    (host,) = work.lab.hosts
    running = work.start(work.playbook("- shell: touch /opt/app/holding; sleep 1000"))
    work.wait_for("test -e /opt/app/holding")
    work.lab.fault(host, "cut-link")
    finish(running).expect(4)
    work.lab.fault(host, "clear")
    play = work.playbook("- copy: {dest: /opt/app/next, content: x}")
    refused = work.apply(play).expect(1).host
    assert "another run is changing this board" in refused["message"]
    assert "lost its connection" in refused["remedy"]
    work.sh(RESET)
    work.apply(play).expect(0)


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_program_skips_a_test_but_fails_it_under_ci(ci, outcome, monkeypatch):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome, match="no-such-program is not installed"):
        program("no-such-program")
