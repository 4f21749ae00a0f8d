"""The `login` check and the revert timer, against a real sshd."""

import pytest

from tests.driving import Workspace
from tests.engine.guard.boards import everywhere, stops_at_one_board, touched, where
from tests.engine.guard.fleets import checks, rules, with_status

BOARDS = ["xavier-nx-35.4.1:2"]
CONFIG = "/etc/ssh/sshd_config"
RESTART = "- {name: restart, systemd: {name: ssh, state: restarted}}"


def setting(line, more=""):
    return f"- {{lineinfile: {{path: {CONFIG}, line: {line}, validate: sshd -t -f %s}}{more}}}\n"


def test_a_setting_that_refuses_the_login_stops_at_the_canary(work):
    play = work.playbook(setting("AllowUsers deploy", ", notify: restart"), RESTART)
    assert checks(stops_at_one_board(work, "rolled_back", play))["login"] == "failed"
    assert where(work, f"grep deploy {CONFIG}") == []
    work.run("facts").expect(0)


@pytest.mark.long
@pytest.mark.parametrize("more", ["", ", confirm_within: 10"], ids=["default", "deadline"])
def test_a_new_port_is_tried_where_a_socket_unit_owns_it(start_lab, tmp_path, more):
    work = Workspace(start_lab("thor-38.4.0:2"), tmp_path)
    work.declare(ansible_timeout=5)
    task = f"- {{lineinfile: {{path: {CONFIG}, regexp: '^#?Port ', line: Port 2222}}, notify: restart{more}}}"
    assert checks(stops_at_one_board(work, "rolled_back", work.playbook(task, RESTART)))["login"] == "failed"
    assert where(work, f"grep 2222 {CONFIG}") == []
    work.lab.reboot(*touched(work))
    work.run("facts").expect(0)


@pytest.mark.long
def test_a_declared_change_of_user_is_no_alarm(start_lab, tmp_path):
    work = Workspace(start_lab("xavier-nx-35.4.1:2"), tmp_path)
    everywhere(
        work,
        """useradd -m -p '*' deploy; cp -r /home/nvidia/.ssh /home/deploy; chown -R deploy: /home/deploy
        echo 'deploy ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/deploy""",
    )
    play = work.playbook(setting("AllowUsers deploy", ", vars: {ansible_user: deploy}"))
    for host in work.apply(play).expect(0).hosts.values():
        assert "login-changed" in rules(host)
    work.run("facts", "-e", "ansible_user=deploy").expect(0)


@pytest.mark.long
def test_a_handler_that_takes_the_network_down_cuts_off_one_board_and_it_reverts(start_lab, tmp_path):
    work = Workspace(start_lab("xavier-nx-35.4.1:2"), tmp_path)
    work.declare(ansible_timeout=4)
    everywhere(work, "echo ip link set lo up > /opt/network")
    play = work.playbook(
        "- {copy: {dest: /opt/network, content: ip link set lo down}, notify: load}",
        "- {name: load, command: sh /opt/network}",
    )
    assert "reverts" in with_status(work.apply(play).expect(4), "unreachable")["remedy"]
    (canary,) = touched(work)
    work.wait_for("grep -q up /opt/network && test ! -e /var/lib/jetprov/revert", canary)
    work.run("facts").expect(0)
    assert touched(work) == [canary]


@pytest.mark.long
def test_a_playbook_without_root_raises_no_alarm(work):
    play = work.write("user.yml", "- {hosts: all, tasks: [{shell: echo a > note}]}")
    for host in work.apply(play).expect(0).hosts.values():
        assert checks(host) == dict.fromkeys(("login", "services", "boot"), "passed")
    assert touched(work) == []
