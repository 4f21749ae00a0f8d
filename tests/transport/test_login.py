import os
import pwd
import shutil
import socket
import subprocess
import sys
import threading

import paramiko
import pytest

from jetprov.transport.link import Unreachable
from tests.transport.servers import echoes, free_port, new_key


@pytest.fixture
def keyless(client, tmp_path):
    client.configure(key=tmp_path / "missing")
    return client


@pytest.fixture
def agent(tmp_path_factory, monkeypatch):
    """Adds keys to an ssh-agent of the test's own, and returns the arguments that choose it."""
    address = tmp_path_factory.mktemp("agent") / "socket"
    askpass = address.with_name("askpass")
    askpass.write_text("#!/bin/sh\ntouch $0.asked; exit 1\n")
    askpass.chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(askpass))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    with subprocess.Popen(["ssh-agent", "-D", "-a", address], stdout=subprocess.PIPE) as process:
        process.stdout.readline()

        def add(*keys):
            environment = {**os.environ, "SSH_AUTH_SOCK": str(address)}
            subprocess.run(["ssh-add", "-q", *keys], env=environment, check=True)
            return ("-o", f"IdentityAgent={address}")

        add.address, add.has_asked = address, askpass.with_suffix(".asked").exists
        yield add
        process.terminate()


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
@pytest.mark.parametrize("passphrase", ["", "sésame"])
def test_key_files(keyless, sshd, tmp_path, kind, passphrase):
    key = sshd.authorize(new_key(tmp_path / "key %h", kind, passphrase))
    assert echoes(keyless.start(private_key=key, password=passphrase or None))


@pytest.mark.parametrize(("kind", "form"), [("rsa", "PEM"), ("rsa", "PKCS8"), ("ecdsa", "PKCS8")])
def test_a_locked_pem_key(keyless, sshd, tmp_path, kind, form):
    key = sshd.authorize(new_key(tmp_path / "key", kind, "sesame", "-m", form))
    assert echoes(keyless.start(private_key=key, password="sesame"))


@pytest.mark.parametrize("password", [None, "not-it"])
def test_a_locked_key_is_said_to_be_locked(keyless, sshd, tmp_path, password):
    key = sshd.authorize(new_key(tmp_path / "key", passphrase="sesame"))
    error = keyless.fails(Unreachable, private_key=key, password=password)
    assert f"{key} is locked" in error.message
    assert "ssh-add" in error.remedy


def test_a_key_is_loaded_once_a_run(keyless, sshd, tmp_path):
    key = sshd.authorize(new_key(tmp_path / "key"))
    keyless.start(private_key=key)
    key.write_text("gone")
    assert echoes(keyless.start(private_key=key))


def test_wrong_missing_and_broken_keys(keyless, tmp_path):
    wrong = new_key(tmp_path / "wrong")
    assert f"it refused {wrong}" in keyless.fails(Unreachable, private_key=wrong).message
    assert "does not exist" in keyless.fails(Unreachable, private_key=tmp_path / "absent").message
    assert "not a usable private key" in keyless.fails(Unreachable, private_key=keyless.config).message
    assert "no key or password" in keyless.fails(Unreachable).message


def test_a_server_that_takes_no_passwords_says_so(keyless):
    assert "takes only publickey" in keyless.fails(Unreachable, password="secret").message


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
def test_agent_from_the_environment(keyless, sshd, agent, tmp_path, monkeypatch, kind):
    _, setting = agent(sshd.authorize(new_key(tmp_path / "key", kind)))
    monkeypatch.setenv("SSH_AUTH_SOCK", setting.partition("=")[2])
    assert echoes(keyless.start(ssh_args=("-o", "IdentityAgent=SSH_AUTH_SOCK")))
    keyless.fails(Unreachable)  # IdentityAgent none


def test_an_agent_that_is_gone_is_passed_over(client, tmp_path):
    assert echoes(client.start(ssh_args=("-o", f"IdentityAgent={tmp_path}/gone")))


def test_identities_only_takes_just_the_named_key_from_the_agent(keyless, sshd, agent, tmp_path):
    key = sshd.authorize(new_key(tmp_path / "key"))
    args = (*agent(key), "-o", "IdentitiesOnly=yes")
    subprocess.run(
        ["ssh-keygen", "-qp", "-a", "1", "-N", "sesame", "-f", key], check=True, capture_output=True
    )
    keyless.fails(Unreachable, ssh_args=args)
    half = (tmp_path / "key.pub").rename(tmp_path / "half.pub")
    assert echoes(keyless.start(ssh_args=args, private_key=key))
    assert echoes(keyless.start(ssh_args=args, private_key=half))


def test_a_key_that_the_agent_declines_to_use_is_passed_over(keyless, sshd, agent, tmp_path):
    agent("-c", sshd.authorize(new_key(tmp_path / "needs_confirming")))
    assert echoes(keyless.start(ssh_args=agent(sshd.user_key)))
    assert agent.has_asked()


def test_the_user_is_not_asked_about_a_key_that_the_server_would_not_take(keyless, sshd, agent, tmp_path):
    agent("-c", new_key(tmp_path / "unrelated"))
    assert echoes(keyless.start(ssh_args=agent(sshd.user_key)))
    assert not agent.has_asked()


def test_an_agents_path_that_an_older_ssh_does_not_expand(keyless, sshd, agent, tmp_path, monkeypatch):
    agent(sshd.user_key)
    home = pwd.getpwuid(os.getuid()).pw_dir
    older = tmp_path / "ssh"
    unexpanded = f"identityagent ~/{os.path.relpath(agent.address, os.path.realpath(home))}"
    older.write_text(f'#!/bin/sh\n{shutil.which("ssh")} "$@" | sed "s|^identityagent.*|{unexpanded}|"\n')
    older.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert echoes(keyless.start())


def test_a_stale_certificate_does_not_spoil_its_key(keyless, sshd, tmp_path):
    sshd.certify(new_key(tmp_path / "former", "ecdsa")).rename(tmp_path / "key-cert.pub")
    assert echoes(keyless.start(private_key=sshd.authorize(new_key(tmp_path / "key"))))


def test_a_server_with_only_the_standard_name_of_curve25519(client, start_sshd):
    server = start_sshd("KexAlgorithms curve25519-sha256")
    assert echoes(
        client.start(port=server.port, ssh_args=("-o", "HostKeyAlias=new"), accept_new_host_keys=True)
    )


def test_a_crowded_agent(keyless, sshd, agent, tmp_path):
    args = agent(*(new_key(tmp_path / f"key{number}") for number in range(8)))
    assert "IdentitiesOnly" in keyless.fails(Unreachable, ssh_args=args).remedy
    assert echoes(keyless.start(ssh_args=args, private_key=sshd.user_key))


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_certificates_beside_the_key_named_or_in_the_agent(keyless, sshd, agent, tmp_path, kind):
    key = new_key(tmp_path / "key", kind)
    certificate = sshd.certify(key)
    assert echoes(keyless.start(private_key=key))
    assert echoes(keyless.start(ssh_args=agent(key)))
    moved = certificate.rename(tmp_path / "moved")
    keyless.fails(Unreachable, private_key=key)
    assert echoes(keyless.start(private_key=key, ssh_args=("-o", f"CertificateFile={moved}")))


class Refuser(paramiko.ServerInterface):
    """Stands in for an old sshd, and notes the passwords that reach it."""

    def __init__(self, host_key, cleanup):
        self.passwords = []
        self._server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = self._server.getsockname()[1]
        threading.Thread(target=self._serve, args=(host_key,), daemon=True).start()

    def _serve(self, host_key):
        transport = paramiko.Transport(self._server.accept()[0])
        transport.local_version = "SSH-2.0-OpenSSH_7.6p1"
        transport.add_server_key(paramiko.PKey.from_path(host_key))
        transport.start_server(server=self)

    def get_allowed_auths(self, username):
        return "publickey,password"

    def check_auth_password(self, username, password):
        self.passwords.append(password)
        return paramiko.AUTH_FAILED


@pytest.fixture
def refuser(sshd, cleanup):
    return Refuser(sshd.host_keys["ed25519"], cleanup)


def test_an_rsa_certificate_on_an_old_server(keyless, sshd, refuser, tmp_path):
    key = new_key(tmp_path / "key", "rsa")
    sshd.certify(key)
    error = keyless.fails(Unreachable, port=refuser.port, private_key=key)
    assert "older than 7.8" in error.message
    assert "ed25519" in error.remedy


def test_a_wrong_password_is_named_but_not_shown(keyless, refuser):
    error = keyless.fails(Unreachable, port=refuser.port, password="hunter2")
    assert refuser.passwords == ["hunter2"]
    assert "refused the password" in error.message
    assert "hunter2" not in str(error)


def test_the_password_never_goes_to_a_jump_host(client, refuser):
    error = client.fails(Unreachable, password="hunter2", ssh_args=("-J", f"gate:{refuser.port}"))
    assert "cannot log in to the jump host" in error.message
    assert refuser.passwords == []


def test_a_name_that_is_not_found(client, monkeypatch):
    def not_found(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", not_found)
    error = client.fails(Unreachable, ssh_args=("-o", "HostName=cam.invalid"))
    assert error.message == "the name cam.invalid was not found"


def test_a_resolver_that_hangs(client, monkeypatch, cleanup):
    released = threading.Event()
    cleanup.callback(released.set)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: released.wait())
    assert "not found" in client.fails(Unreachable, timeout=1).message


def test_a_refused_connection(client):
    assert "refused the connection" in client.fails(Unreachable, port=free_port()).message


def test_a_port_that_never_speaks_and_one_that_never_answers(client):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server:
        port = server.getsockname()[1]
        assert (
            "did not complete an SSH login in 1 s" in client.fails(Unreachable, port=port, timeout=1).message
        )
        # The first connection still fills the backlog, so the kernel ignores this one.
        assert "no answer in 1 s" in client.fails(Unreachable, port=port, timeout=1).message


def test_a_server_with_no_algorithm_in_common(client, start_sshd):
    server = start_sshd("Ciphers chacha20-poly1305@openssh.com")
    assert "shares no algorithm" in client.fails(Unreachable, port=server.port).message


def test_a_broken_handshake_prints_no_traceback(client):
    script = f"""
import logging, socket, threading
from jetprov.transport.connector import Connector, Privilege, Target
from jetprov.transport.link import Unreachable
logging.basicConfig()
server = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=lambda: server.accept()[0].close()).start()
target = Target("a", "a", port=server.getsockname()[1], ssh_args=("-F", "{client.config}"))
try:
    Connector().start(target, b"", Privilege.USER)
except Unreachable as error:
    print(error)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "handshake" in result.stdout
    assert result.stderr == ""
