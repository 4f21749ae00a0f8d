"""When gates are measured, whom they blame, and what is undone."""

import subprocess

import pytest
import yaml

from tests.driving import JETPROV, command_gate, finish

pytestmark = pytest.mark.memory

BOARDS = ["agx-xavier-32.7.2"]
# Fails while the setting is bad, and notes each time that it is measured.
GATE = command_gate("echo measured >> /opt/app/log; ! grep -q bad /opt/app/setting")
WORKLOAD = """
cat > /etc/systemd/system/workload.service <<END
[Service]
ExecStartPre=/bin/sh -c "echo started >> /opt/app/starts"
ExecStart=/bin/sleep infinity
END
systemctl daemon-reload; systemctl stop workload; systemctl reset-failed; systemctl start workload
"""
PAUSING = command_gate("! systemctl is-active workload", pause_services=["workload"])


def write(name, content="good", path=None, more=""):
    return f"- {{name: {name}, copy: {{dest: /opt/app/{path or name}, content: {content}}}{more}}}\n"


def log(work):
    return work.sh("cat /opt/app/log", check=False).split()


@pytest.fixture(autouse=True)
def guarded(work):
    work.sh("printf good > /opt/app/setting")
    work.declare(jetson_gates=[GATE])


def test_gates_run_before_the_first_change_and_after_each_and_never_on_a_converged_board(work):
    loop = "- copy: {dest: '/opt/app/{{ item }}', content: x}\n  loop: [b, c, d]\n"
    playbook = work.playbook(write("a") + loop + write("e", more=", gates: false"))
    work.apply(playbook).expect(0)
    assert len(log(work)) == 3
    assert work.apply(playbook).expect(0).host["status"] == "ok"
    assert len(log(work)) == 3
    assert work.apply(playbook, "--gates").expect(0).host["gates"][0]["status"] == "passed"
    assert len(log(work)) == 4


@pytest.mark.lab
def test_a_broken_gate_undoes_the_whole_run_newest_first_and_runs_its_handlers_again(work):
    tasks = (
        write("first", "fine", "setting", ", notify: note")
        + "- meta: flush_handlers\n"
        + write("extra")
        + write("breaks", "bad", "setting")
        + write("never")
    )
    handlers = "- {name: note, shell: 'cat /opt/app/setting >> /opt/app/seen; echo >> /opt/app/seen'}"
    result = work.apply(work.playbook(tasks, handlers)).expect(1)
    assert result.host["status"] == "rolled_back"
    assert [result.tasks[name] for name in ("first", "extra", "breaks")] == ["undone"] * 3
    assert result.host["gates"][0]["after_task"] == "breaks"
    assert result.host["gates"][0]["measurements"][-1]["status"] == "passed"
    assert work.sh("cat /opt/app/seen").split() == ["fine", "good"]
    assert work.sh("ls /opt/app").split() == ["log", "seen", "setting"]


def test_a_gate_that_a_handler_breaks_blames_the_task_that_notified_it(work):
    work.sh("printf good > /opt/app/staged")
    tasks = write("stage", "bad", "staged", ", notify: activate")
    result = work.apply(
        work.playbook(tasks, "- {name: activate, command: cp /opt/app/staged /opt/app/setting}")
    )
    assert result.expect(1).host["status"] == "rolled_back"
    assert result.host["gates"][0]["after_task"] == "stage"
    assert work.sh("cat /opt/app/setting") == "good"


def test_undo_stops_at_a_command_and_lists_what_remains(work):
    tasks = write("early") + "- {name: command, command: /bin/true}\n" + write("breaks", "bad", "setting")
    result = work.apply(work.playbook(tasks)).expect(1)
    assert result.host["status"] == "failed"
    assert result.host["remaining"] == ["early", "command"]
    assert result.tasks == {"early": "changed", "command": "changed", "breaks": "undone"}
    assert work.sh("cat /opt/app/setting /opt/app/early") == "goodgood"


def test_a_command_with_its_own_undo_is_rolled_back(work):
    playbook = work.playbook("""
        - shell: printf bad > /opt/app/setting
          undo: printf {{ 'good' }} > /opt/app/setting
    """)
    assert work.plan(playbook).host["tasks"][0]["undoable"]
    assert work.apply(playbook).expect(1).host["status"] == "rolled_back"


def test_a_board_whose_gate_does_not_recover_is_failed_not_rolled_back(work):
    work.declare(
        jetson_gates=[command_gate("! grep bad /opt/app/setting >> /opt/app/scar && ! test -s /opt/app/scar")]
    )
    result = work.apply(work.playbook(write("breaks", "bad", "setting"))).expect(1)
    assert result.host["status"] == "failed"
    assert "has not recovered" in result.host["message"]


def test_a_block_marked_one_change_is_measured_only_as_a_whole(work):
    block = "- name: both\n  one_change: true\n  block:\n"
    block += "    " + write("breaks", "bad", "setting") + "    " + write("mends", "fine", "setting")
    assert work.apply(work.playbook(block)).expect(0).host["gates"][0]["after_task"] == "both"
    assert len(log(work)) == 2


def test_measuring_at_the_end_measures_once_and_still_undoes(work):
    work.declare(jetson_gates=[GATE], jetson_gates_when="end")
    result = work.apply(work.playbook(write("a") + write("breaks", "bad", "setting") + write("b"))).expect(1)
    assert set(result.tasks.values()) == {"undone"}
    assert len(log(work)) == 4


def test_a_gate_that_failed_already_lets_a_later_change_cure_it(work):
    work.sh("printf bad > /opt/app/setting")
    uncured = work.apply(work.playbook(write("a"))).expect(1)
    assert (uncured.host["status"], uncured.tasks) == ("failed", {"a": "changed"})
    assert uncured.host["gates"][0]["failed_before"]
    assert "failed before this run too" in uncured.host["message"]
    cured = work.apply(work.playbook(write("b") + write("cure", "good", "setting"))).expect(0)
    assert cured.host["gates"][0]["status"] == "passed"


@pytest.mark.lab
def test_changes_go_when_a_failing_gate_gets_worse(work):
    work.sh("cp /opt/models/resnet50-dla.engine /opt/app/engine")
    work.declare(
        jetson_gates=[{"name": "dla", "type": "dla_contexts", "engine": "/opt/app/engine", "min": 20}]
    )
    swap = "- {name: swap, copy: {src: /opt/models/yolo-dla.engine, remote_src: true, dest: /opt/app/engine}}"
    result = work.apply(work.playbook(swap)).expect(1)
    assert (result.host["status"], result.tasks) == ("failed", {"swap": "undone"})
    assert [one["measured"] for one in result.host["gates"][0]["measurements"]] == [16, 2, 16]


@pytest.mark.lab
def test_a_probe_that_hangs_has_failed_and_is_ended(work):
    work.declare(jetson_gates=[command_gate("! grep -q bad /opt/app/setting || sleep 4321", timeout=3)])
    assert work.apply(work.playbook(write("breaks", "bad", "setting"))).host["status"] == "rolled_back"
    assert work.sh("pgrep -fx 'sleep 4321'", check=False) == ""


@pytest.mark.lab
def test_a_gate_that_cannot_be_measured_stops_the_board_before_its_first_change_unless_optional(work):
    busy = {"name": "dla", "type": "dla_contexts", "engine": "/opt/models/resnet50-dla.engine", "min": 1}
    work.sh("systemd-run --unit=holder sh -c 'exec sleep infinity < /dev/nvhost-ctrl-nvdla0'")
    try:
        work.declare(jetson_gates=[busy])
        result = work.apply(work.playbook(write("a"))).expect(1)
        assert (result.host["status"], result.host["gates"][0]["status"]) == ("failed", "not_measured")
        assert "pause_services" in result.host["remedy"]
        assert work.sh("ls /opt/app") == "setting"
        work.declare(jetson_gates=[busy | {"optional": True}])
        findings = work.apply(work.playbook(write("a"))).expect(0).host["findings"]
        assert ("gate-not-measured", "warning") in [(one["rule"], one["severity"]) for one in findings]
    finally:
        work.sh("systemctl stop holder")


@pytest.mark.lab
def test_a_workload_is_paused_once_a_run(work):
    work.sh(WORKLOAD)
    work.declare(jetson_gates=[PAUSING])
    keep_running = "- {name: running, systemd: {name: workload, state: started}}\n"
    result = work.apply(work.playbook(write("a") + keep_running + write("b"))).expect(0)
    assert result.tasks["running"] == "ok"
    assert work.sh("systemctl is-active workload; wc -l < /opt/app/starts").split() == ["active", "2"]


@pytest.mark.lab
def test_a_paused_workload_that_a_task_stops_stays_stopped(work):
    work.sh(WORKLOAD)
    work.declare(jetson_gates=[PAUSING])
    work.apply(work.playbook("- systemd: {name: workload, state: stopped}")).expect(0)
    assert work.sh("sleep 1; systemctl is-active workload", check=False) == "inactive"


@pytest.mark.lab
def test_the_board_starts_a_paused_workload_again_when_the_controller_is_killed(work):
    work.sh(WORKLOAD)
    work.declare(jetson_gates=[PAUSING | {"cmd": "touch /opt/app/probing; sleep 2"}])
    running = work.start(work.playbook(write("a")))
    work.wait_for("test -e /opt/app/probing && ! systemctl is-active workload")
    running.kill()
    finish(running)
    work.wait_for("systemctl is-active workload")


def test_a_failed_task_undoes_its_own_change_and_leaves_earlier_ones(work):
    loop = "- {name: loop, copy: {dest: '/opt/app/{{ item }}', content: x}, loop: [b, missing/c]}\n"
    result = work.apply(work.playbook(write("a") + loop + write("never"))).expect(1)
    assert (result.host["status"], result.tasks) == ("failed", {"a": "changed", "loop": "failed"})
    assert work.sh("ls /opt/app").split() == ["a", "log", "setting"]


def test_a_failed_check_in_a_block_takes_the_block_with_it(work):
    block = "- one_change: true\n  block:\n    " + write("a") + "    - {name: check, command: /bin/false}\n"
    assert work.apply(work.playbook(block)).expect(1).tasks == {"a": "undone", "check": "failed"}


def test_later_lists_add_gates_and_replace_those_of_the_same_name(work):
    work.declare(
        jetson_gates=[command_gate("false"), command_gate("false", "skipped")], jetson_extra_gates=[GATE]
    )
    playbook = work.playbook(write("a"), head="gates: [{name: own, type: command, cmd: 'true'}]")
    result = work.apply(playbook, "--skip-gate", "skipped").expect(0)
    assert [gate["name"] for gate in result.host["gates"]] == ["app", "own"]
    assert result.report["skipped_gates"] == ["skipped"]


def test_changing_a_board_without_gates_shows_how_to_add_one(work):
    work.declare()
    (finding,) = work.apply(work.playbook(write("a"))).expect(0).host["findings"]
    assert (finding["rule"], "jetson_gates" in finding["remedy"]) == ("no-gates", True)


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ({}, "failed"),
        ({"undo": "exit 7", "ignore_errors": True}, "failed"),
        ({"undo": "printf good > /opt/app/setting", "register": "r", "changed_when": "r.rc == 0"}, "passed"),
    ],
)
def test_a_failed_command_that_breaks_a_gate_is_never_called_recovered_unless_it_is(work, more, status):
    task = {"name": "half", "shell": "printf bad > /opt/app/setting; exit 1", **more}
    host = work.apply(work.playbook(yaml.safe_dump([task]))).expect(1).host
    assert (host["status"], host["gates"][0]["measurements"][-1]["status"]) == ("failed", status)
    assert host["remaining"] == (["half"] if status == "failed" else [])


@pytest.mark.lab
@pytest.mark.parametrize("together", [True, False])
def test_a_restart_that_failed_is_repeated_once_the_file_before_it_is_back(work, together):
    work.sh(WORKLOAD.replace("[Service]", "[Service]\nExecStartPre=/bin/grep -q good /opt/app/setting"))
    work.declare(jetson_gates=[command_gate("systemctl is-active workload")])
    tasks = "    " + write("breaks", "bad", "setting") + "    - systemd: {name: workload, state: restarted}\n"
    result = work.apply(work.playbook(f"- one_change: {together}\n  block:\n{tasks}")).expect(1)
    assert result.host["status"] == ("failed" if together else "rolled_back")
    assert work.sh("systemctl is-active workload") == "active"


@pytest.mark.lab
def test_handlers_after_an_undo_neither_miss_a_new_unit_nor_start_a_stopped_one(work):
    work.sh(WORKLOAD + "systemctl stop workload")
    tasks = """
        - copy: {dest: /etc/systemd/system/new.service, content: "[Service]\\nExecStart=/bin/sleep 99\\n"}
          notify: both
        - meta: flush_handlers
        - copy: {dest: /opt/app/setting, content: bad}
    """
    handlers = "- {name: both, systemd: {name: '{{ item }}', state: restarted}, loop: [new, workload]}"
    assert work.apply(work.playbook(tasks, handlers)).expect(1).host["status"] == "rolled_back"
    assert work.sh("systemctl is-active new workload", check=False).split() == ["inactive"] * 2


@pytest.mark.lab
def test_an_undo_works_on_a_full_disk(work):
    hold = "touch /opt/app/holding; until test -e /run/go; do sleep 0.1; done; false"
    work.declare(jetson_gates=[command_gate(f"! grep -q bad /opt/app/setting || {{ {hold}; }}")])
    running = work.start(work.playbook(write("breaks", "bad", "setting")))
    work.wait_for("test -e /opt/app/holding")
    work.lab.fault(work.lab.hosts[0], "full-disk")
    work.sh("touch /run/go")
    result = finish(running)
    work.lab.fault(work.lab.hosts[0], "clear")
    assert result.expect(1).host["status"] == "rolled_back"
    assert work.sh("rm /run/go; cat /opt/app/setting") == "good"


@pytest.mark.lab
def test_a_reader_that_goes_away_does_not_stop_the_undo(work):
    command = [JETPROV, "apply", work.inventory, work.playbook(write("breaks", "bad", "setting"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, len(log(work)), work.sh("cat /opt/app/setting")) == (1, 4, "good")


def test_a_first_baseline_is_kept_when_a_later_task_fails_and_its_change_stays(work):
    timed = command_gate("cat /opt/app/time", figure="([0-9]+)", max_regression="10%", higher_is_better=False)
    work.declare(jetson_gates=[timed])
    work.apply(work.playbook(write("time", "'10'") + "- file: {path: /opt/app/no/such}")).expect(1)
    work.sh("printf 20 > /opt/app/time")
    assert work.apply("--gates").expect(1).host["gates"][0]["limit"] == pytest.approx(11)
