"""The built-in checks, and the workload in the verdict."""

import pytest

from tests.driving import command_gate
from tests.engine.guard.fleets import (
    RESTART,
    SETTING,
    checks,
    gated,
    harmed,
    is_good,
    rules,
    touched,
    with_service,
    with_status,
    write,
)
from tests.memory.lab import KILLED

BOARDS = ["agx-orin-35.4.1:3"]
EXTLINUX = "/boot/extlinux/extlinux.conf"
TIMER = "/etc/systemd/system/jetprov-revert.timer"
NOTIFY = ", notify: restart"


def stops_at_the_canary(work, play, check, *flags, path=SETTING):
    host = with_status(work.apply(play, *flags).expect(1), "rolled_back")
    assert checks(host)[check] == "failed"
    work.apply(play, *flags).expect(1)
    assert (len(touched(work, path)), harmed(work)) == (1, [])
    assert not any(board.exists(TIMER) for board in work.lab)
    return host


def test_a_good_change_passes_all_three_and_leaves_no_timer(memory):
    result = with_service(memory).apply(memory.playbook(write("good", more=NOTIFY), RESTART)).expect(0)
    for host in result.hosts.values():
        assert checks(host) == dict.fromkeys(("login", "services", "boot"), "passed")
    assert not any(board.exists(TIMER) for board in memory.lab)


def test_only_a_canary_logs_in_again_for_a_change_that_cannot_touch_access(memory):
    hosts = memory.apply(memory.playbook(write("good"))).expect(0).hosts.values()
    assert sorted(("login" in checks(host), host["canary"]) for host in hosts) == [(False, False)] * 2 + [
        (True, True)
    ]


@pytest.mark.parametrize("part", ["login_works", "sudo_works"])
def test_a_change_that_locks_jetprov_out_is_undone_over_the_open_connection(memory, part):
    for board in memory.lab:
        setattr(board, part, is_good)
    stops_at_the_canary(memory, memory.playbook(write()), "login")


def test_access_is_given_back_even_past_a_command_without_an_undo(memory):
    for board in memory.lab:
        board.login_works = lambda board: not board.exists("/etc/ssh/sshd_config.d/own.conf")
        board.write("/etc/ssh/sshd_config.d/other.conf", "")
    play = memory.playbook(write(path="/etc/ssh/sshd_config.d/own.conf") + "- command: 'true'")
    assert "cannot be undone" in with_status(memory.apply(play).expect(1), "failed")["message"]
    memory.run("facts").expect(0)


def test_a_board_that_a_handler_cuts_off_reverts_by_itself(memory):
    def load(board):
        if not is_good(board):
            memory.lab.fault(board.name, "cut-link")
        board.is_reachable = is_good(board)

    for board in memory.lab:
        board.program("load", load)
    play = memory.playbook(write(more=", notify: load"), "- {name: load, command: load}")
    for _ in range(2):
        assert "reverts" in with_status(memory.apply(play).expect(4), "unreachable")["remedy"]
        (canary,) = touched(memory)
        memory.lab[canary].advance(90)
        assert (harmed(memory), memory.lab[canary].is_reachable) == ([], True)


def test_the_timer_waits_for_a_long_step(memory):
    memory.apply(memory.playbook(write("good") + "- {command: sleep 3000, undo: 'true'}")).expect(0)
    assert {board.read(SETTING) for board in memory.lab} == {"good"}


def test_a_revert_after_the_controller_died_rejects_nothing(memory):
    play = memory.playbook(write("good"))
    memory.board.fault_at(lambda request: request["verb"] == "applied", "killed-controller")
    assert memory.apply(play, "--canary", memory.board.name).code == KILLED
    memory.board.advance(90)
    assert not memory.board.exists(SETTING)
    assert set(memory.apply(play).expect(0).statuses.values()) == {"changed"}


@pytest.mark.parametrize("how", [{"crashes_after": 3, "restart": "always"}, {"crashes_after": 2}])
def test_a_service_that_crashes_after_its_restart_stops_at_the_canary(memory, how):
    host = stops_at_the_canary(
        with_service(memory, **how), memory.playbook(write(more=NOTIFY), RESTART), "services"
    )
    assert "app.service" in host["message"]
    assert all(board.systemd.unit("app").substate == "running" for board in memory.lab)


def test_the_start_limit_is_reset_for_a_unit_that_is_between_two_crashes(memory):
    board = with_service(memory, crashes_after=2, restart="always").board
    unit = board.systemd.unit("app")

    def let_it_run(_login):
        while unit.substate != "running":
            board.advance(0.1)

    board.at_request(lambda request: request.get("record", {}).get("undoing"), let_it_run)
    memory.apply(memory.playbook(write(more=NOTIFY), RESTART), "-l", board.name).expect(1)
    told = [one.get("argv", [one["verb"]]) for one in board.requests]
    assert told.index(["systemctl", "reset-failed", "--", "app.service"]) < told.index(["replay"])


def test_a_restart_blames_its_file_even_beside_a_later_change(memory):
    release = write(more=f"{NOTIFY}, tags: release")
    play = memory.playbook(release + "- {debug: , run_once: true}\n" + write("x", "/opt/app/later"), RESTART)
    result = with_service(memory, crashes_after=2).apply(play).expect(1)
    assert harmed(memory) == []
    assert set(result.statuses.values()) == {"rolled_back"}
    hosts = (
        memory.apply(
            play,
            "--tags",
            "release",
            "-l",
            ",".join(name for name, host in result.hosts.items() if checks(host).get("services") != "failed"),
        )
        .expect(1)
        .hosts
    )
    assert {host["held"] for host in hosts.values()} == {"rejected"}


def test_a_soak_watches_the_services_for_its_whole_length(memory):
    play = memory.playbook(write(more=NOTIFY), RESTART)
    stops_at_the_canary(with_service(memory, crashes_after=40), play, "services", "--soak", "60")


def test_a_paused_workload_must_run_again(memory):
    gated(with_service(memory), lambda board: True, pause_services=["app"])
    host = stops_at_the_canary(memory, memory.playbook(write()), "services")
    assert host["downtime"].keys() == {"app.service"}
    assert all(board.systemd.unit("app").substate == "running" for board in memory.lab)


def test_a_gate_that_needs_the_workload_stands_beside_one_that_pauses_it(memory):
    paused = command_gate("! systemctl is-active app", "paused", pause_services=["app"])
    with_service(memory).declare(jetson_gates=[paused, command_gate("systemctl is-active app", "running")])
    play = memory.playbook(write("good") + "- systemd: {name: app, state: started}")
    memory.apply(play).expect(0)
    memory.run("drift", play, "--gates", "--allow-pause").expect(0)


def test_a_workload_runs_while_a_command_does(memory):
    gated(with_service(memory), pause_services=["app"])
    memory.apply(memory.playbook(write("good") + "- command: systemctl is-active app")).expect(0)


@pytest.mark.parametrize("task", ["systemd: {name: app, state: stopped}", "command: systemctl stop app"])
def test_a_service_that_is_stopped_on_purpose_is_no_alarm(memory, task):
    with_service(memory).apply(memory.playbook(f"- {task}")).expect(0)


def test_what_had_failed_before_is_a_finding_and_blames_nothing(memory):
    for board in memory.lab:
        board.service("old", lambda board: False)
    for host in memory.apply(memory.playbook(write("good"))).expect(0).hosts.values():
        assert "found-before" in rules(host)


@pytest.mark.parametrize(
    ("path", "task"),
    [
        (EXTLINUX, f"replace: {{path: {EXTLINUX}, regexp: /boot/Image, replace: /boot/Missing}}"),
        ("/etc/fstab", "lineinfile: {path: /etc/fstab, line: /dev/nvme9n1 /data ext4 defaults 0 2}"),
    ],
)
def test_a_board_that_would_not_boot_is_taken_back_and_not_rebooted(memory, path, task):
    before = memory.board.read(path)
    stops_at_the_canary(memory, memory.playbook(f"- {task}\n- reboot:"), "boot", "--allow-reboot", path=path)
    assert {(board.boots, board.read(path)) for board in memory.lab} == {(1, before)}


def test_the_boot_check_does_not_quote_what_a_no_log_task_wrote(memory):
    task = "- {lineinfile: {path: /etc/fstab, line: /dev/private /data ext4 defaults 0 2}, no_log: true}"
    result = memory.apply(memory.playbook(f"{task}\n- reboot:"), "--allow-reboot").expect(1)
    assert "hidden by no_log" in with_status(result, "rolled_back")["message"]
    assert "/dev/private" not in result.stdout + result.stderr


def test_a_boot_setting_is_unmeasured_until_the_next_boot(memory):
    play = memory.playbook(f"- lineinfile: {{path: {EXTLINUX}, line: '# note'}}")
    with_status(memory.apply(play).expect(3), "reboot_pending")
    assert len(touched(memory, EXTLINUX)) == 1


def test_a_check_can_be_skipped_by_name(memory):
    play = memory.playbook(write(more=NOTIFY), RESTART)
    result = with_service(memory, crashes_after=2).apply(play, "--skip-gate", "services").expect(0)
    assert all("services" not in checks(host) for host in result.hosts.values())
