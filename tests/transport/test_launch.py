"""Starting the program. Here sudo is a script that notes what reaches it; lab boards have the real one."""

import shutil

import pytest

from jetprov.transport.link import StartFailed, Unreachable
from jetprov.transport.target import Privilege
from tests.transport.servers import echoes, public

PROMPT = 'printf "$3" >&2; read -r password || exit 1; echo "$password" >>$0.heard'
RUN = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """A PATH on which the login user is not root, and sudo is what the test makes it."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("sh", "cat"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))

    def install(name, script):
        (folder / name).write_text(f'#!/bin/sh\necho "$@" >>$0.called\n{script}\n')
        (folder / name).chmod(0o755)
        return folder

    install("id", "echo 1000")
    return install


@pytest.fixture
def login_script(client, start_sshd):
    def start(script):
        server = start_sshd(f"ForceCommand {script}")
        client.trust(f"* {public(server.host_keys['ed25519'])}")
        return server.port

    return start


def test_the_password_goes_to_the_prompt_and_not_on_the_command_line(client, tools):
    folder = tools("sudo", f"{PROMPT}; {RUN}")
    assert echoes(client.start(local=True, privilege=Privilege.ROOT, become_password="pä $s"))
    assert (folder / "sudo.heard").read_text() == "pä $s\n"
    assert "pä" not in (folder / "sudo.called").read_text()


def test_no_prompt_no_password_even_if_the_command_line_is_echoed(client, tools):
    tools("sudo", f'echo "$@" >&2; {RUN}')
    assert echoes(client.start(local=True, privilege=Privilege.ROOT, become_password="secret"))


@pytest.mark.parametrize("privilege", [Privilege.ROOT, Privilege.ROOT_IF_POSSIBLE])
def test_a_second_prompt_means_a_wrong_password_and_gets_no_answer(client, tools, privilege):
    folder = tools("sudo", f"{PROMPT}; {PROMPT}")
    error = client.fails(StartFailed, local=True, privilege=privilege, become_password="hunter2")
    assert error.message == "sudo rejected the password"
    assert (folder / "sudo.heard").read_text() == "hunter2\n"


@pytest.mark.parametrize(
    ("sudo", "password", "cause"),
    [
        (None, None, "sudo is not installed"),
        ("echo sudo: a password is required >&2; exit 1", None, "a password is required"),
        (f"{PROMPT}; echo not allowed >&2; exit 1", "secret", "not allowed"),
    ],
)
def test_root_out_of_reach_is_an_error_or_a_fallback(client, tools, sudo, password, cause):
    if sudo:
        tools("sudo", sudo)
    settings = {"local": True, "become_password": password}
    assert cause in client.fails(StartFailed, privilege=Privilege.ROOT, **settings).message
    assert echoes(client.start(privilege=Privilege.ROOT_IF_POSSIBLE, **settings))


@pytest.mark.parametrize(("uid", "privilege"), [(0, Privilege.ROOT), (1000, Privilege.USER)])
def test_sudo_is_left_alone_when_not_needed(client, tools, uid, privilege):
    tools("id", f"echo {uid}")
    folder = tools("sudo", RUN)
    assert echoes(client.start(local=True, privilege=privilege))
    assert not (folder / "sudo.called").exists()


def test_a_password_with_a_line_break_is_refused(client):
    error = client.fails(StartFailed, local=True, privilege=Privilege.ROOT, become_password="a\nb")
    assert "line break" in error.message


@pytest.mark.parametrize("python", ["python-nine", "/usr/bin/env python-nine", "$(true)"])
@pytest.mark.parametrize("local", [False, True])
def test_no_python(client, python, local):
    error = client.fails(StartFailed, python=python, local=local)
    assert error.message == f"{python} was not found"
    assert "ansible_python_interpreter" in error.remedy


def test_a_python_that_does_not_start_is_quoted(client, tools):
    tools("python2", "echo Unknown option: -I >&2; exit 2")
    assert "Unknown option: -I" in client.fails(StartFailed, local=True, python="python2").message


def test_noise_from_the_login_is_skipped(client, login_script):
    port = login_script('seq 100000; seq 9 >&2; printf "no line end"; eval "$SSH_ORIGINAL_COMMAND"')
    assert echoes(client.start(port=port))


def test_a_login_that_waits_for_input_meets_the_deadline(client, login_script):
    port = login_script("echo Press enter; read key")
    assert "did not start in 2 s: Press enter" in client.fails(Unreachable, port=port, timeout=2).message


def test_an_account_without_a_shell(client, login_script):
    port = login_script("echo This account is not available; exit 1")
    assert "This account is not available" in client.fails(StartFailed, port=port).message


def test_a_connection_that_ends_during_the_start_is_worth_a_retry(client, login_script):
    assert "connection ended" in client.fails(Unreachable, port=login_script("kill -KILL $$")).message
