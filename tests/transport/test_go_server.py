"""Logins at Go's SSH server, which Teleport and Tailscale are built on. rclone has one, with no shell."""

import subprocess

import pytest

from jetprov.transport.dialer import Dialer
from jetprov.transport.link import LoginRefused
from jetprov.transport.ssh_config import resolve
from jetprov.transport.target import Target
from tests.needs import program
from tests.transport.servers import free_port, new_key


@pytest.fixture
def log_in(client, sshd, tmp_path, cleanup):
    def log_in(server_flags, keys=(), password=None):
        port = free_port()
        command = [program("rclone"), "serve", "sftp", tmp_path, "--config=", f"--addr=127.0.0.1:{port}"]
        command += ["--key", sshd.host_keys["ed25519"], *server_flags]
        server = cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        cleanup.callback(server.terminate)
        assert any("listening" in line for line in server.stderr)
        client.configure("User nvidia", *(f"IdentityFile {key}" for key in keys), key=tmp_path / "missing")
        target = Target("cam", "cam", port=port, password=password, ssh_args=("-F", str(client.config)))
        connection = Dialer().connect(resolve(target), target)
        cleanup.callback(connection.cut)
        return connection.spawn("echo inside").receive(6)

    return log_in


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
def test_the_right_key_may_come_after_a_wrong_one(log_in, tmp_path, kind):
    wrong, right = new_key(tmp_path / "wrong"), new_key(tmp_path / "right", kind)
    assert log_in([f"--authorized-keys={right}.pub"], [wrong, right]) == b"inside"


def test_the_password_may_come_after_a_wrong_key(log_in, tmp_path):
    flags, keys = ["--authorized-keys=", "--user=nvidia", "--pass=sesame"], [new_key(tmp_path / "wrong")]
    assert log_in(flags, keys, "sesame") == b"inside"
    with pytest.raises(LoginRefused, match=r"it refused .*wrong, the password"):
        log_in(flags, keys, "not-it")


def test_a_server_that_needs_no_secret(log_in):
    assert log_in(["--authorized-keys=", "--no-auth"]) == b"inside"
