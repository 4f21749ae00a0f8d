"""The lab's stand-ins against transcripts of NVIDIA's own programs, and its boot scripts and userland."""

import pytest

from jetprov.lab.errors import LabError
from tests.captures import cases

ORIN, XAVIER, THOR = "agx-orin-35.4.1-1", "agx-xavier-32.7.4-1", "thor-38.4.0-1"
TRANSCRIPTS = {ORIN: "cases-r35.3.1-agx-orin.txt", XAVIER: "cases-r32.7.4-agx-xavier.txt"}
# The first case of each of these is played, in this order.
COMMANDS = """\
nvpmodel -q
runuser -u nvidia -- /usr/sbin/nvpmodel -q
nvpmodel -m 99
nvpmodel -m MAXN
nvpmodel -m {other} </dev/null
echo no | nvpmodel -m {other}
nvpmodel -p -f /tmp/mine.conf
nvpmodel -f /tmp/mine.conf -m {other} </dev/null
nvpmodel -f /tmp/absent.conf
jetson_clocks --store /tmp/s.conf </dev/null
jetson_clocks --restore /tmp/s.conf
jetson_clocks --restore /tmp/none
jetson_clocks --bogus
runuser -u nvidia -- jetson_clocks --show"""
PREPARE = "cp /etc/nvpmodel.conf /tmp/mine.conf; jetson_clocks --store /tmp/s.conf; nvpmodel -d cool"


@pytest.fixture(scope="module")
def lab(start_module_lab):
    return start_module_lab(*(host[:-2] for host in (ORIN, XAVIER, THOR)))


def told(lab, host, command):
    done = lab.sh(host, command, check=False)
    return done.stdout, bool(done.stderr), done.returncode


@pytest.mark.parametrize(("host", "other", "refused"), [(ORIN, 0, "no"), (XAVIER, 1, "yes")])
def test_nvpmodel_and_jetson_clocks_answer_as_the_real_ones(lab, samples, host, other, refused):
    real = {case.command: case for case in reversed(cases(samples, TRANSCRIPTS[host]))}
    lab.sh(host, PREPARE)
    for command in [f"echo {refused} | nvpmodel -m {other}", *COMMANDS.format(other=other).splitlines()]:
        case = real[command]
        assert told(lab, host, command) == (case.out, bool(case.err), case.code), command
        if " -f " in command:
            assert lab.sh(host, "cat /var/lib/nvpmodel/conf_file_path").stdout == case.recorded
    lab.sh(host, "nvpmodel -f /etc/nvpmodel.conf")


def test_nvbootctrl_and_nvfancontrol_answer_as_the_real_ones(lab, samples):
    slots = cases(samples, "nvbootctrl-r35.3.1.txt")
    for case in [*cases(samples, "nvfancontrol-r35.3.1.txt"), *slots]:
        if case is slots[4]:
            lab.sh(ORIN, "touch /var/lib/jetson-lab/rootfs-ab")
        assert told(lab, ORIN, case.command) == (case.out, bool(case.err), case.code), case.command


def test_a_restore_puts_the_fan_daemon_back_as_it_was(lab):
    script = """systemctl stop nvfancontrol; jetson_clocks --store /tmp/old; systemctl start nvfancontrol
        jetson_clocks --restore /tmp/old; systemctl is-active nvfancontrol"""
    assert told(lab, ORIN, script)[0].endswith("\ninactive\n")


def test_three_boots_that_nothing_confirms_end_in_recovery(lab):
    lab.sh(
        ORIN,
        "systemctl disable nv-l4t-bootloader-config; cd /var/lib/jetson-lab/unconfirmed-boots; touch 0 1",
    )
    lab.reboot(ORIN)
    with pytest.raises(LabError, match="recovery kernel"):
        lab.reboot(ORIN)


def test_ubuntu_24_04_has_private_homes_deb822_sources_and_a_socket_that_owns_the_ssh_port(lab):
    script = """stat -c %a /home/nvidia; apt-get update | grep -om1 'srv/ubuntu noble'
        echo Port 2222 > /etc/ssh/sshd_config.d/port.conf; systemctl restart ssh; ss -Hltn | grep -o ':22*'
        systemctl daemon-reload; systemctl restart ssh.socket; ss -Hltn | grep -o ':22*'"""
    assert lab.sh(THOR, script).stdout.split() == ["750", "srv/ubuntu", "noble", ":22", ":2222"]
