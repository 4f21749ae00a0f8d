"""The same tests on a board in memory and on a lab board, which hold the first to the second."""

from contextlib import ExitStack, closing

import pytest

from jetprov.checks import boot, services
from jetprov.errors import JetprovError
from jetprov.remote.connection import Connection
from jetprov.remote.content import Content
from jetprov.remote.reader import addressed
from jetprov.remote.reads import Query, ReadText
from jetprov.remote.steps import Run, Write
from jetprov.transport.connector import Connector
from jetprov.transport.link import LinkLost
from jetprov.transport.target import Privilege, Target
from tests.driving import command_gate

BOARDS = ["agx-orin-35.4.1"]
UNIT = "[Service]\\nExecStart={}\\n{}\\n[Install]\\nWantedBy=multi-user.target\\n"


@pytest.fixture(params=["memory", "work"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def log_in(either):
    (host,) = either.lab.hosts
    target = Target(host, host)
    if config := getattr(either.lab, "ssh_config", None):
        target = Target(host, host, ssh_args=("-F", str(config)), become_password=either.lab.password)
    with Connector() as connector, ExitStack() as logins:
        yield lambda how=Privilege.ROOT: logins.enter_context(closing(Connection(connector, target, how)))


def install(work, name, command, more=""):
    work.sh(f"printf '{UNIT.format(command, more)}' >/etc/systemd/system/{name}.service")
    work.sh("systemctl daemon-reload")


def test_the_facts_name_the_same_board(either):
    host = either.run("facts").expect(0).host
    jetson = host["facts"]["jetson"]
    assert {key: jetson[key] for key in ("part_number", "l4t", "kernel", "tensorrt", "power_mode")} == {
        "part_number": "p3701-0000",
        "l4t": "35.4.1",
        "kernel": "5.10.120-tegra",
        "tensorrt": "8.5.2",
        "power_mode": "MODE_30W",
    }
    assert (jetson["dla_cores"], host["findings"]) == (2, [])


def test_requests_are_made_as_their_user(either, log_in):
    root, user = log_in(), log_in(Privilege.USER)
    assert [(one.greeting.is_root, one.greeting.login) for one in (root, user)] == [
        (True, "nvidia"),
        (False, "nvidia"),
    ]
    either.sh("echo secret >/opt/app/private; chmod 600 /opt/app/private")
    assert root.reader().get(ReadText("/opt/app/private")) == "secret\n"
    for reader in (root.reader("nvidia"), user.reader()):
        with pytest.raises(JetprovError, match="Permission denied"):
            reader.get(ReadText("/opt/app/private"))
        assert reader.get(Query(["sh", "-c", "id -un; echo $HOME"])).stdout == "nvidia\n/home/nvidia\n"
    write = Write("~/note", Content.of(b"mine"))
    assert root.exchange([addressed(write.request(), "nvidia")], write.content.chunks()) == [{"value": None}]
    assert either.sh("stat -c '%U %a' /home/nvidia/note") == "nvidia 644"


def test_programs_end_in_the_same_ways(log_in):
    reader = log_in().reader()
    endings = [
        reader.get(query)
        for query in (
            Query(["no-such-program"]),
            Query(["sh", "-c", "cat; systemctl is-active ssh; exit 3"], stdin="in\n"),
            Query(["echo", "$HOME", "~/x", "$UNSET"], expand=True),
            Query(["sleep", "5"], timeout=0.1),
        )
    ]
    assert [(one.code, one.stdout, one.timed_out) for one in endings] == [
        (127, "", False),
        (3, "in\nactive\n", False),
        (0, "/root /root/x $UNSET\n", False),
        (-15, "", True),
    ]


def test_the_lock_and_the_last_program_follow_the_agents_end(either, log_in):
    first, second = log_in(), log_in()
    first.lock("run 1")
    first.call({"verb": "on_exit", "argv": ["touch", "/opt/app/cancelled"]})
    first.call({"verb": "on_exit", "argv": ["touch", "/opt/app/ended"]})
    with pytest.raises(JetprovError, match="another run is changing this board: run 1"):
        second.lock("run 2", patience=0)
    assert either.sh("ls /opt/app") == ""
    first.close()
    second.lock("run 2")
    either.wait_for("test -e /opt/app/ended")
    assert either.sh("ls /opt/app") == "ended"


def test_a_reboot_ends_logins_and_keeps_only_the_disk_and_enabled_units(either, log_in):
    for name in ("kept", "lost"):
        install(either, name, "/bin/sleep 1000")
    either.sh("systemctl enable --now kept; systemctl start lost; touch /run/mark /opt/app/mark")
    connection, other = log_in(), log_in()
    before = connection.greeting.boot_id
    connection.reboot(addressed(Run(["systemctl", "reboot"]).request(), None), 60)
    assert connection.greeting.boot_id != before
    with pytest.raises(LinkLost):
        other.reader().get(ReadText("/etc/hostname"))
    assert either.sh("systemctl is-active kept lost; ls /run/mark /opt/app/mark", check=False).split() == [
        "active",
        "inactive",
        "/opt/app/mark",
    ]


def test_units_fail_and_restart_in_the_same_ways(either):
    install(either, "dies", "/bin/false")
    install(either, "loops", "/bin/false", "Restart=always\\nRestartSec=0.2")
    install(either, "once", "/bin/false", "Type=oneshot")
    codes = either.sh("for unit in dies loops once absent; do systemctl start $unit; echo $?; done")
    assert codes.split() == ["0", "0", "1", "5"]
    either.wait_for("systemctl is-failed loops >/dev/null")

    def shown(name):
        keys = "LoadState,ActiveState,Result,NRestarts,UnitFileState"
        rows = dict(line.split("=") for line in either.sh(f"systemctl show -p {keys} {name}").split())
        return [rows[key] for key in keys.split(",")]

    assert shown("dies") == shown("once") == ["loaded", "failed", "exit-code", "0", "disabled"]
    assert shown("loops") == ["loaded", "failed", "exit-code", "5", "disabled"]
    assert shown("absent") == ["not-found", "inactive", "success", "0", ""]
    either.sh("systemctl reset-failed dies loops once; systemctl mask absent")
    assert shown("absent") == ["masked", "inactive", "success", "0", "masked"]


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("systemctl stop app", "passed"),
        ("sed -i s,sleep.*,false, $unit; systemctl daemon-reload; systemctl restart app", "has failed"),
        (
            "sed -i 's,sleep.*,false\\nRestart=always\\nRestartSec=3,' $unit; systemctl daemon-reload; "
            "systemctl restart app",
            "is restarting in a loop",
        ),
    ],
)
def test_the_services_check_comes_to_the_same_verdict(either, log_in, script, verdict):
    install(either, "app", "/bin/sleep 1000")
    either.sh("systemctl enable --now app")
    reader = log_in().reader()
    before = services.ask(reader)()
    either.sh(f"unit=/etc/systemd/system/app.service; {script}")
    found = services.judge(reader, before, stopped=(), sleep=lambda seconds: either.sh(f"sleep {seconds}"))
    either.sh("systemctl disable --now app; systemctl reset-failed app", check=False)
    assert found.status == "passed" if verdict == "passed" else f"app.service {verdict}" in found.message


def test_the_boot_check_comes_to_the_same_verdict(either, log_in):
    reader = log_in().reader()
    before = boot.ask(reader)()
    assert (before.problems, boot.judge(reader, before).status) == ([], "passed")
    either.sh("mv /boot/Image /boot/aside")
    found = boot.judge(reader, before)
    either.sh("mv /boot/aside /boot/Image")
    assert (found.status, "/boot/Image" in found.message) == ("failed", True)


def test_a_change_is_applied_seen_to_drift_and_rolled_back(either):
    either.sh("echo old >/opt/app/conf; mkdir /opt/app/tree; echo leaf >/opt/app/tree/leaf")
    play = either.playbook("""
        - {name: conf, copy: {dest: /opt/app/conf, content: new, owner: nvidia, mode: "0640"}}
        - {name: tree, file: {path: /opt/app/tree, state: absent}}
    """)
    assert either.apply(play).expect(0).tasks == {"conf": "changed", "tree": "changed"}
    assert either.sh("stat -c '%n %U %a' /opt/app/*") == "/opt/app/conf nvidia 640"
    either.run("drift", play).expect(0)
    either.sh("echo 'vm.swappiness=1' >/etc/sysctl.conf.new; mv /etc/sysctl.conf.new /etc/sysctl.conf")
    assert [one["key"] for one in either.run("drift", play).host["differences"]] == ["file:/etc/sysctl.conf"]
    either.run("rollback").expect(0)
    assert either.sh("cat /opt/app/conf /opt/app/tree/leaf").split() == ["old", "leaf"]


def test_a_change_that_fails_a_gate_is_undone(either):
    either.sh("echo good >/opt/app/conf")
    either.declare(jetson_gates=[command_gate("grep -q good /opt/app/conf")])
    result = either.apply(either.playbook("- copy: {dest: /opt/app/conf, content: bad}"))
    assert (result.host["status"], either.sh("cat /opt/app/conf")) == ("rolled_back", "good")


def test_the_board_reverts_a_change_that_locks_the_controller_out(either):
    play = either.playbook("- {systemd: {name: ssh, state: stopped}, confirm_within: 1}")
    assert either.apply(play).host["status"] == "rolled_back"
    assert either.sh("systemctl is-active ssh") == "active"
    either.wait_for("test ! -e /var/lib/jetprov/revert")
