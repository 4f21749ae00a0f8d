"""Runs that are interrupted, killed, cut off or doubled."""

import signal

import pytest

from tests.driving import command_gate, finish

BOARDS = ["xavier-nx-35.4.1"]
HOLD = "touch /opt/app/holding; until test -e /opt/app/go; do sleep 0.1; done"
HOLDING = f"- name: hold\n  shell: {HOLD}\n"
LATER = "- {name: later, copy: {dest: /opt/app/later, content: x}}\n"
SETTING = "- {name: setting, copy: {dest: /opt/app/setting, content: new}, notify: note}\n"
NOTE = "- {name: note, shell: echo ran >> /opt/app/handled}"


@pytest.fixture
def fault(work):
    yield lambda kind: work.lab.fault(work.lab.hosts[0], kind)
    work.sh("touch /opt/app/go")
    work.lab.fault(work.lab.hosts[0], "clear")


def holding(work, playbook):
    running = work.start(playbook)
    work.wait_for("test -e /opt/app/holding")
    return running


def kill(work, running):
    running.kill()
    finish(running)
    work.sh("touch /opt/app/go")


def test_ctrl_c_finishes_the_step_in_hand_and_still_reports(work):
    running = holding(work, work.playbook(HOLDING + LATER))
    running.send_signal(signal.SIGINT)
    work.sh("sleep 1; touch /opt/app/go")
    result = finish(running).expect(1)
    assert (result.tasks, result.report["halted"]) == ({"hold": "changed"}, "it was interrupted")
    assert work.apply(work.playbook(LATER), "--resume").expect(0).tasks == {"later": "changed"}


def test_a_second_run_is_told_who_holds_the_board(work):
    running = holding(work, work.playbook(HOLDING))
    second = work.apply(
        work.write("second.yml", "- {hosts: all, become: true, tasks: [{command: /bin/true}]}")
    )
    rootless = work.apply(work.write("third.yml", "- {hosts: all, tasks: [{command: /bin/true}]}"))
    work.sh("touch /opt/app/go")
    first = finish(running).expect(0)
    assert "another run" in rootless.expect(1).host["message"]
    assert first.report["run_id"] in second.expect(1).host["message"]


@pytest.mark.parametrize("kind", ["cut-link", "stall-link", "power-loss"])
def test_a_lost_link_is_unreachable_with_its_outcome_unknown(work, fault, kind):
    work.declare(ansible_timeout=5)
    running = holding(work, work.playbook(HOLDING + LATER))
    fault(kind)
    result = finish(running).expect(4)
    assert result.host["status"] == "unreachable"
    assert "outcome unknown" in result.host["message"]


def test_a_quiet_command_outlasts_the_silence_limit(work):
    work.declare(ansible_timeout=4)
    work.apply(work.playbook("- command: sleep 7")).expect(0)


def test_the_next_run_runs_the_handler_that_a_dead_run_owed(work):
    playbook = work.playbook(SETTING + HOLDING, NOTE)
    kill(work, holding(work, playbook))
    assert "unfinished-run" in [finding["rule"] for finding in work.plan(playbook).host["findings"]]
    for _ in range(2):
        assert work.apply(playbook).expect(0).tasks["setting"] == "ok"
        assert work.sh("cat /opt/app/handled") == "ran"


def test_a_failed_task_does_not_lose_an_earlier_tasks_handler(work):
    same_name = "- {name: setting, copy: {dest: /proc/setting, content: x}}"
    work.apply(work.playbook(SETTING + same_name, NOTE)).expect(1)
    assert work.sh("ls /opt/app") == "setting"
    work.apply(work.playbook(SETTING, NOTE)).expect(0)
    assert work.sh("cat /opt/app/handled") == "ran"


def test_a_change_that_a_dead_run_never_measured_is_measured_and_undone(work):
    work.declare(jetson_gates=[command_gate(f"! test -e /opt/app/setting || {{ {HOLD}; false; }}")])
    kill(work, holding(work, work.playbook(SETTING, NOTE)))
    result = work.apply(work.playbook(LATER, NOTE)).expect(0)
    assert any("never measured" in finding["message"] for finding in result.host["findings"])
    assert "setting" not in work.sh("ls /opt/app")


def test_a_handler_that_a_dead_run_never_measured_takes_its_notifier_with_it(work):
    work.sh("printf old | tee /opt/app/setting /opt/app/live")
    work.declare(jetson_gates=[command_gate(f"! grep -q new /opt/app/live || {{ {HOLD}; false; }}")])
    kill(
        work,
        holding(work, work.playbook(SETTING, "- {name: note, command: cp /opt/app/setting /opt/app/live}")),
    )
    work.apply(work.playbook(LATER)).expect(0)
    assert work.sh("cat /opt/app/setting /opt/app/live") == "oldold"


def test_a_wrong_clock_on_the_board_changes_nothing(work, fault):
    fault("wrong-clock")
    for text in ("one", "two"):
        work.apply(work.playbook(f"- copy: {{dest: /opt/app/setting, content: {text}}}")).expect(0)
    work.run("rollback").expect(0)
    assert work.sh("cat /opt/app/setting") == "one"


@pytest.mark.parametrize("later", ["old", "someone else's, so the change is not undone"])
def test_a_power_loss_in_a_transfer_leaves_the_old_file_whole_and_the_next_run_tidies_up(work, fault, later):
    work.sh("printf old > /opt/app/big")
    with (work.folder / "big").open("wb") as big:
        big.truncate(400 << 20)
    running = work.start(work.playbook("- copy: {src: big, dest: /opt/app/big}"))
    work.wait_for("ls /opt/app/.jetprov-*")
    fault("power-loss")
    finish(running).expect(4)
    assert work.sh("cat /opt/app/big") == "old"
    work.sh(f'cd /opt/app; printf "{later}" > edit; mv edit big')
    work.apply(work.playbook(LATER)).expect(0)
    assert work.sh("ls -A /opt/app").split() == ["big", "later"]
    assert work.sh("cat /opt/app/big") == later


def test_a_full_disk_fails_the_task_and_changes_nothing(work, fault):
    work.sh("printf old > /opt/app/setting")
    playbook = work.playbook(SETTING, NOTE)
    fault("full-disk")
    result = work.apply(playbook)
    fault("clear")
    assert "No space left" in result.expect(1).host["message"]
    assert work.sh("ls -A /opt/app; cat /opt/app/setting").split() == ["setting", "old"]
