"""Reboots happen with leave only, when the board is free, and are proven by a new boot."""

import pytest

from tests.driving import Workspace, command_gate

BOARDS = ["agx-orin-35.4.1"]
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
AROUND = """
    - {name: reboot, reboot: {test_command: test -d /opt/app}}
    - {name: later, copy: {dest: /opt/app/later, content: x}}
"""


@pytest.mark.memory
def test_without_leave_the_rest_is_applied_and_the_board_is_reboot_pending(work):
    boot = work.sh(BOOT_ID)
    assert work.plan(work.playbook(AROUND)).host["tasks"][0]["needs_reboot"]
    result = work.apply(work.playbook(AROUND)).expect(3)
    assert (result.host["status"], result.tasks["later"]) == ("reboot_pending", "changed")
    assert "staged, any reboot completes it" in result.host["message"]
    assert work.sh(BOOT_ID) == boot


@pytest.mark.memory
def test_a_reboot_handler_without_leave_stays_due_until_the_board_has_rebooted(work):
    playbook = work.playbook(
        "- {copy: {dest: /opt/app/a, content: x}, notify: boot}", "- {name: boot, reboot: }"
    )
    work.apply(playbook).expect(3)
    assert work.apply(playbook, "--allow-reboot").expect(0).host["reboots"] == 1
    assert work.apply(playbook).expect(0).host["status"] == "ok"

    work.run("rollback", "--run", work.sh("ls /var/lib/jetprov/journal").split()[0]).expect(0)
    work.apply(playbook).expect(3)
    work.lab.reboot(work.lab.hosts[0])
    assert work.apply(playbook).expect(0).host["status"] == "ok"


@pytest.mark.memory
def test_a_rollback_that_lacked_leave_to_reboot_is_finished_by_the_next(work):
    work.apply(work.playbook("- copy: {dest: /opt/app/a, content: x}\n- reboot:"), "--allow-reboot").expect(0)
    assert "needs a reboot" in work.run("rollback").expect(1).host["message"]
    assert work.run("rollback", "--allow-reboot").expect(0).host["reboots"] == 1


def test_a_bsp_move_and_a_power_mode_share_one_reboot(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.7.2"), tmp_path)
    work.declare(jetson_l4t="32.7.4", jetson_bsp_upgrade=True, jetson_power_mode="MODE_10W")
    host = work.apply("--allow-reboot").expect(0).host
    jetson = host["facts"]["jetson"]
    assert (host["reboots"], jetson["kernel"], jetson["power_mode"]) == (1, "4.9.337-tegra", "MODE_10W")
    assert [task["needs_reboot"] for task in host["tasks"][:2]] == [True, True]


def test_with_leave_work_goes_on_in_a_new_boot(work):
    boot = work.sh(BOOT_ID)
    work.declare(jetson_allow_reboot=True, jetson_reboot_check="true")
    result = work.apply(work.playbook(AROUND)).expect(0)
    assert (result.host["reboots"], result.tasks) == (1, {"reboot": "changed", "later": "changed"})
    assert work.sh(BOOT_ID) != boot


def test_a_board_at_work_is_not_rebooted_and_claims_no_mode(work):
    boot = work.sh(BOOT_ID)
    work.declare(jetson_power_mode="MAXN", jetson_reboot_check="echo the arm is moving; false")
    result = work.apply("--allow-reboot").expect(3)
    assert "the arm is moving" in result.host["message"]
    assert result.host["facts"]["jetson"]["power_mode"] == "MODE_30W"
    assert work.sh(BOOT_ID) == boot


def test_an_undo_reboots_again_so_that_the_old_setting_is_live(work):
    work.sh("echo 'C /run/live - - - - /opt/app/setting' > /etc/tmpfiles.d/live.conf")
    work.declare(jetson_gates=[command_gate("! test -e /run/live")])
    playbook = work.playbook("- copy: {dest: /opt/app/setting, content: bad}\n- reboot:")
    result = work.apply(playbook, "--allow-reboot").expect(1)
    assert (result.host["status"], result.host["reboots"]) == ("rolled_back", 2)


def test_a_canary_that_does_not_return_halts_the_rollout(start_lab, tmp_path):
    work = Workspace(start_lab("agx-orin-35.4.1:2"), tmp_path)
    for host in work.lab.hosts:
        work.lab.fault(host, "no-return")
    work.declare(jetson_power_mode="MAXN", jetson_reboot_timeout=5)
    hosts = work.apply("--allow-reboot").expect(4).hosts.values()
    spared, lost = sorted(hosts, key=lambda host: host["status"])
    assert (spared["status"], lost["status"]) == ("not_attempted", "unreachable")
    assert "did not come back within 5 s" in lost["message"]
