"""Passwords, sudo and Python 3.6, which only a lab board can offer."""

import pytest

from jetprov.transport.connector import Connector
from jetprov.transport.link import StartFailed, Unreachable
from jetprov.transport.target import Privilege, Target
from tests.transport.servers import ECHO, WHOAMI, echoes, new_key

BOARD = "agx-xavier-32.7.2-1"
NO_KEYS = ("-o", "PubkeyAuthentication=no")


@pytest.fixture(scope="module")
def lab(start_module_lab):
    return start_module_lab("agx-xavier-32.7.2")


@pytest.fixture
def start(lab):
    with Connector() as connector:

        def start(privilege=Privilege.USER, program=WHOAMI, ssh_args=(), **settings):
            args = ("-F", str(lab.ssh_config), "-o", "IdentityAgent=none", *ssh_args)
            return connector.start(Target(BOARD, BOARD, ssh_args=args, **settings), program, privilege)

        yield start


@pytest.fixture
def sudo_rule(lab):
    yield lambda rule: lab.sh(BOARD, f"echo '{rule}' >/etc/sudoers.d/zz-test")
    lab.sh(BOARD, "rm -f /etc/sudoers.d/zz-test")


def is_root(link):
    return int(link.read(10)) == 0


def test_the_stub_runs_on_python_3_6_in_the_c_locale(start):
    program = "import os, sys\nos.write(1, bytes(sys.version_info[:2]) + 'é'.encode())".encode()
    assert start(program=program).read(4) == b"\3\6" + "é".encode()


def test_password_login(start, lab):
    assert not is_root(start(ssh_args=NO_KEYS, password=lab.password))
    with pytest.raises(Unreachable, match="refused the password"):
        start(ssh_args=NO_KEYS, password="wrong")


def test_many_wrong_keys_do_not_use_up_the_turn_of_the_password(start, lab, tmp_path):
    keys = [word for number in range(7) for word in ("-i", str(new_key(tmp_path / str(number))))]
    assert not is_root(start(ssh_args=keys, password=lab.password))


@pytest.mark.parametrize("privilege", [Privilege.ROOT, Privilege.ROOT_IF_POSSIBLE])
def test_sudo_with_a_password(start, lab, privilege):
    link = start(privilege, WHOAMI + b"\n" + ECHO, become_password=lab.password)
    assert is_root(link)
    assert echoes(link)


def test_a_wrong_sudo_password_is_no_reason_to_fall_back(start):
    with pytest.raises(StartFailed, match="sudo rejected the password"):
        start(Privilege.ROOT_IF_POSSIBLE, become_password="wrong")


def test_a_missing_sudo_password(start):
    with pytest.raises(StartFailed, match=r"password is required\n.* -K"):
        start(Privilege.ROOT)
    assert not is_root(start(Privilege.ROOT_IF_POSSIBLE))


@pytest.mark.parametrize("password", [None, "unused"])
def test_sudo_that_wants_no_password_is_sent_none(start, sudo_rule, password):
    sudo_rule("ALL ALL=(ALL) NOPASSWD: ALL")
    assert is_root(start(Privilege.ROOT, become_password=password))


@pytest.mark.parametrize("also", ["use_pty", "!use_pty"])
def test_sudo_that_requires_a_terminal(start, lab, sudo_rule, also):
    sudo_rule(f"Defaults requiretty, {also}")
    link = start(Privilege.ROOT_IF_POSSIBLE, WHOAMI + b"\n" + ECHO, become_password=lab.password)
    assert is_root(link)
    link.write(bytes(range(256)) * 99)
    assert link.read(256 * 99) == bytes(range(256)) * 99


@pytest.fixture
def sshd_settings(lab):
    def change(*lines, script=""):
        text = "".join(f"{line}\n" for line in lines)
        lab.sh(BOARD, f"printf '{text}' | cat - /run/sshd_config >/etc/ssh/sshd_config; {script}")
        lab.sh(BOARD, "systemctl reset-failed ssh; systemctl restart ssh")

    lab.sh(BOARD, "cp -a /etc/ssh/sshd_config /etc/shadow /run")
    yield change
    change(script="cp -a /run/shadow /etc")


@pytest.mark.parametrize(
    "methods", ["password,publickey", "publickey,keyboard-interactive", "keyboard-interactive"]
)
def test_a_server_that_wants_two_methods_or_asks_questions(start, lab, sshd_settings, methods):
    sshd_settings(f"AuthenticationMethods {methods}", "KbdInteractiveAuthentication yes", "UsePAM yes")
    assert not is_root(start(password=lab.password))
    if methods == "keyboard-interactive":
        with pytest.raises(Unreachable, match="it refused the password"):
            start(password="wrong")
    elif methods == "password,publickey":
        with pytest.raises(Unreachable, match="after the password it also wants publickey"):
            start(password=lab.password, ssh_args=NO_KEYS)


def test_a_server_that_wants_no_key_or_password(start, sshd_settings):
    sshd_settings("PermitEmptyPasswords yes", script="passwd -d nvidia")
    assert not is_root(start(ssh_args=NO_KEYS))


def test_an_expired_password(start, lab, sshd_settings):
    sshd_settings("KbdInteractiveAuthentication yes", "PasswordAuthentication no", script="passwd -e nvidia")
    with pytest.raises(StartFailed, match="password has expired\nLog in once with ssh"):
        start()
    with pytest.raises(Unreachable, match="If the password has expired"):
        start(password=lab.password, ssh_args=NO_KEYS)


def test_a_user_whom_sudo_refuses(start, lab, sudo_rule):
    sudo_rule("ALL ALL=(ALL) !ALL")
    with pytest.raises(StartFailed, match="cannot become root") as caught:
        start(Privilege.ROOT, become_password=lab.password)
    assert lab.password not in str(caught.value)
    assert not is_root(start(Privilege.ROOT_IF_POSSIBLE, become_password=lab.password))
