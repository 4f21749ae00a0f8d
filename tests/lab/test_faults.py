import errno
import shutil
import socket
import subprocess
import time

import pytest

from jetprov.errors import InputError
from jetprov.lab.errors import LabError, LabUnavailable
from jetprov.lab.host import lab_home
from tests.driving import eventually, jetprov
from tests.needs import lacking

HOST = "agx-xavier-32.7.2-1"
INSTALL = "apt-get install -y nvidia-l4t-jetson-multimedia-api"


@pytest.fixture(scope="module")
def shared_lab(start_module_lab):
    return start_module_lab("agx-xavier-32.7.2")


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.fault(HOST, "clear")


def ssh(lab, command):
    argv = ["ssh", "-F", lab.ssh_config, "-o", "BatchMode=yes", HOST, command]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(argv, text=True, **pipes)


def over_ssh(lab, command, stdin=""):
    stdout, stderr = ssh(lab, command).communicate(stdin, timeout=60)
    return (stdout + stderr).strip()


def greeted(lab):
    connection = socket.create_connection(("127.0.0.1", lab.board(HOST).port), timeout=60)
    assert connection.recv(256).startswith(b"SSH-")
    return connection


def sshd_connections(lab):
    return len(lab.sh(HOST, "ss -Htn state established sport = :22").stdout.splitlines())


def test_a_cut_link_resets_both_ends_and_admits_nobody(lab):
    with greeted(lab) as connection:
        jetprov("lab", "fault", lab.directory, HOST, "cut-link").expect(0)
        with pytest.raises(ConnectionResetError):
            connection.recv(1)
    eventually(lambda: sshd_connections(lab) == 0)
    assert "Connection" in over_ssh(lab, "hostname")
    lab.fault(HOST, "clear")
    assert over_ssh(lab, "hostname") == HOST


def test_a_stalled_link_moves_nothing_and_resumes_where_it_was(lab):
    with ssh(lab, "echo ready; read word; echo $word | tee /tmp/heard") as session:
        assert session.stdout.readline() == "ready\n"
        lab.fault(HOST, "stall-link")
        print("hello", file=session.stdin, flush=True)
        with pytest.raises(TimeoutError):
            socket.create_connection(("127.0.0.1", lab.board(HOST).port), timeout=0.5)
        assert session.poll() is None
        lab.sh(HOST, "test ! -e /tmp/heard")
        lab.fault(HOST, "clear")
        assert session.stdout.readline() == "hello\n"


def test_a_stalled_link_acknowledges_nothing_and_hides_that_one_end_has_gone(lab):
    eventually(lambda: sshd_connections(lab) == 0)
    with greeted(lab) as connection:
        lab.fault(HOST, "stall-link")
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 500)
        connection.sendall(b"SSH-2.0-test\r\n")
        with pytest.raises(TimeoutError) as raised:
            connection.recv(1)
        assert raised.value.errno == errno.ETIMEDOUT
    assert sshd_connections(lab) == 1


def test_the_link_counts_what_the_board_receives(lab):
    before = lab.board(HOST).bytes_received()
    over_ssh(lab, "cat > /dev/null; head -c 500000 /dev/zero", "x" * 100_000)
    assert 100_000 < lab.board(HOST).bytes_received() - before < 200_000


def test_a_power_loss_lets_nothing_tidy_up_and_keeps_the_disk(lab):
    before = lab.board(HOST).boot_id()
    lab.sh(HOST, "systemd-run -p 'ExecStop=touch /root/stopped' sleep infinity; touch /root/kept /run/lost")
    with ssh(lab, "trap 'touch tidied' EXIT HUP TERM; echo ready; cat") as session:
        assert session.stdout.readline() == "ready\n"
        lab.fault(HOST, "power-loss")
        assert session.wait(60) == 255
    assert lab.board(HOST).boot_id() not in (None, before)
    found = lab.sh(HOST, "ls /root/stopped /root/kept /run/lost /home/nvidia/tidied", check=False)
    assert found.stdout == "/root/kept\n"


def test_a_full_disk_refuses_writes_across_a_reboot_and_spares_the_host(lab):
    lab.sh(HOST, "head -c 1M /dev/zero > /root/old")
    lab.fault(HOST, "full-disk")
    lab.reboot(HOST)
    for path in ("/etc/new", "/var/lib/new", "/tmp/new"):
        assert "No space left on device" in lab.sh(HOST, f"head -c 1M /dev/zero > {path}", False).stderr
    assert over_ssh(lab, "df --output=avail / | tail -1") == "0"
    assert shutil.disk_usage(lab_home()).free > 0
    lab.sh(HOST, "rm /root/old /etc/new /var/lib/new /tmp/new; head -c 500K /dev/zero > /root/new")
    lab.fault(HOST, "clear")
    lab.sh(HOST, "head -c 10M /dev/zero > /root/new; rm /root/new")


def test_apt_and_dpkg_find_their_locks_held_by_a_named_process(lab):
    lab.fault(HOST, "apt-lock")
    lab.fault(HOST, "apt-lock")
    for command in (INSTALL, "apt-get update", "apt-get clean"):
        assert "(unattended-upgr)" in lab.sh(HOST, command, check=False).stderr
    assert "lock" in lab.sh(HOST, "dpkg --configure -a", check=False).stderr
    lab.fault(HOST, "clear")
    lab.sh(HOST, "dpkg --configure -a")


@pytest.mark.parametrize("by_power_loss", [False, True])
def test_a_board_that_does_not_return_works_until_it_goes_down(lab, by_power_loss):
    lab.fault(HOST, "no-return")
    assert over_ssh(lab, "hostname") == HOST
    if by_power_loss:
        lab.fault(HOST, "power-loss")
    else:
        with pytest.raises(LabError, match="stopped"):
            lab.reboot(HOST)
    assert "Connection" in over_ssh(lab, "hostname")
    lab.fault(HOST, "clear")
    assert over_ssh(lab, "hostname") == HOST


def test_the_next_packages_script_fails_until_cleared_and_then_does_its_work(lab):
    def state(package):
        return lab.sh(HOST, f"dpkg-query -W -f '${{db:Status-Status}}' {package}").stdout

    lab.sh(HOST, "rm /etc/nvpmodel.conf")
    lab.fault(HOST, "failing-script")
    failed = lab.sh(HOST, "dpkg -i /srv/jetson/*/pool/nvidia-l4t-tools_32.7.2*", check=False)
    assert "post-installation script subprocess returned error" in failed.stderr
    lab.sh(HOST, INSTALL, check=False)
    assert state("nvidia-l4t-tools") == "half-configured"
    assert state("nvidia-l4t-jetson-multimedia-api") == "installed"
    lab.fault(HOST, "clear")
    lab.sh(HOST, "test ! -e /etc/nvpmodel.conf && dpkg --configure -a && test -e /etc/nvpmodel.conf")
    assert state("nvidia-l4t-tools") == "installed"


def test_a_package_without_a_script_fails_too(lab):
    lab.fault(HOST, "failing-script")
    assert lab.sh(HOST, "apt-get install -y nvidia-l4t-camera", check=False).returncode == 100
    assert "half configured" in lab.sh(HOST, "dpkg --audit").stdout
    lab.fault(HOST, "clear")
    assert lab.sh(HOST, "dpkg --configure -a > /dev/null; dpkg --audit").stdout == ""


def test_a_wrong_clock_fools_logins_sudo_and_apt_but_not_the_host(lab):
    def as_root(command):
        return over_ssh(lab, f"sudo -S -p '' {command}", f"{lab.password}\n")

    try:
        lab.fault(HOST, "wrong-clock")
    except LabUnavailable as reason:
        lacking(str(reason))
    assert over_ssh(lab, "date +%Y") == "1970"
    for python in ("python3", "python3.11"):
        assert as_root(f"{python} -ISc 'import time; time.sleep(0.01); print(time.gmtime()[0])'") == "1970"
    assert "is not valid yet" in as_root("sh -c 'rm /var/lib/apt/lists/*Release; apt-get update'")
    assert time.gmtime().tm_year > 1970
    lab.fault(HOST, "clear")
    assert over_ssh(lab, "date +%Y") == as_root("date +%Y") == str(time.gmtime().tm_year)


def test_an_unknown_fault_is_refused(lab):
    with pytest.raises(InputError, match="no fault 'cut-lnik'") as raised:
        lab.fault(HOST, "cut-lnik")
    assert "cut-link" in raised.value.remedy
