import re
import subprocess

import pytest

from jetprov.transport.link import HostKeyRefused
from tests.transport.servers import PATIENCE, echoes, keygen, new_key, public


@pytest.fixture
def name(sshd):
    return f"[127.0.0.1]:{sshd.port}"


@pytest.fixture
def real(sshd):
    return public(sshd.host_keys["ed25519"])


@pytest.fixture
def other(tmp_path):
    return public(new_key(tmp_path / "other"))


def test_an_unknown_key_is_refused_with_its_fingerprint_before_any_login(client, start_sshd):
    server = start_sshd()
    client.trust()
    error = client.fails(HostKeyRefused, port=server.port)
    assert keygen("-lf", server.host_keys["ed25519"]).split()[1] in error.message
    assert "--accept-new-host-keys" in error.remedy
    assert client.known_hosts.read_text() == ""
    assert "Accepted" not in server.logged()


@pytest.mark.parametrize(
    "consent",
    [
        {"accept_new_host_keys": True},
        {"ssh_args": ("-o", "StrictHostKeyChecking=accept-new")},
        {"ssh_args": ("-o", "StrictHostKeyChecking=no")},
    ],
)
def test_consent_records_a_new_key_but_never_covers_a_changed_one(client, name, real, other, consent):
    client.known_hosts.write_text(f"elsewhere {other}")  # with no line end
    assert echoes(client.start(**consent))
    assert client.known_hosts.read_text() == f"elsewhere {other}\n{name} {real}\n"
    client.trust(f"{name} {other}")
    assert "has changed" in client.fails(HostKeyRefused, **consent).message


def test_the_remedy_for_a_reflashed_board_works(client, name, other):
    client.trust(f"{name} {other}")
    command = re.search("`(.*)`", client.fails(HostKeyRefused).remedy)[1]
    subprocess.run(command, shell=True, check=True, capture_output=True)
    assert echoes(client.start(accept_new_host_keys=True))


def test_threads_that_meet_one_host_record_it_once(client, name, real, background):
    client.known_hosts.unlink()
    for start in [background(lambda: client.start(accept_new_host_keys=True)) for _ in range(6)]:
        start.result(PATIENCE)
    assert client.known_hosts.read_text() == f"{name} {real}\n"


def test_hashed_entries_are_written_and_read(client):
    client.trust()
    client.start(accept_new_host_keys=True, ssh_args=("-o", "HashKnownHosts=yes"))
    assert client.known_hosts.read_text().startswith("|1|")
    assert echoes(client.start())


@pytest.mark.parametrize(
    "lines",
    [
        "{name} {other}\n{name} {real}",
        "first,{name} {real} a comment",
        "[127.0.0.?]:* {real}",
        "127.0.0.1 {real}",
        "127.0.0.1 {other}\n{name} {real}",
        "@cert-authority * {other}\n@revoked * {other}\nnonsense\n\n# note\n{name} {real}",
    ],
)
def test_known_hosts_is_read_as_ssh_reads_it(client, name, real, other, lines):
    client.trust(lines.format(name=name, real=real, other=other))
    assert echoes(client.start())


@pytest.mark.parametrize(
    "line",
    ["[127.0.0.1]:1 {real}", "[127.0.0.1]:*,!{name} {real}", "127.0.0.1 {other}", "@cert-authority * {real}"],
)
def test_entries_that_do_not_vouch_for_the_host_leave_it_unknown(client, name, real, other, line):
    client.trust(line.format(name=name, real=real, other=other))
    assert "is unknown" in client.fails(HostKeyRefused).message


@pytest.mark.parametrize("kind", ["ecdsa", "rsa"])
def test_the_key_type_on_file_is_the_one_asked_for(client, sshd, name, kind):
    client.trust(f"{name} {public(sshd.host_keys[kind])}")
    assert echoes(client.start())


def test_a_revoked_key_is_refused_though_it_is_also_trusted(client, name, real):
    client.trust(f"{name} {real}", f"@revoked * {real}")
    assert "revoked" in client.fails(HostKeyRefused, accept_new_host_keys=True).message


@pytest.mark.parametrize("binary", [False, True])
def test_revoked_host_keys_setting(client, tmp_path, real, other, binary):
    def revoke(key):
        (tmp_path / "list").write_text(key + "\n")
        keygen("-k", "-f", tmp_path / "krl", tmp_path / "list")

    client.configure(f"RevokedHostKeys {tmp_path / ('krl' if binary else 'list')}")
    revoke(other)
    assert echoes(client.start())
    revoke(real)
    assert "revoked" in client.fails(HostKeyRefused).message


def test_host_key_alias_replaces_name_and_port(client, real):
    client.trust(f"bench {real}")
    assert echoes(client.start(ssh_args=("-o", "HostKeyAlias=bench")))


@pytest.mark.parametrize("setting", ["UserKnownHostsFile", "GlobalKnownHostsFile"])
def test_every_listed_file_is_read(client, tmp_path, setting):
    moved = client.known_hosts.rename(tmp_path / "with space")
    client.configure(f'{setting} {tmp_path}/missing "{moved}"')
    assert echoes(client.start())


def test_keys_can_be_accepted_and_thrown_away(client):
    client.configure("UserKnownHostsFile /dev/null", "StrictHostKeyChecking no")
    assert echoes(client.start())


def test_a_key_that_cannot_be_recorded_is_refused(client):
    client.configure(f"UserKnownHostsFile {client.config}/below_a_file")
    assert "cannot add" in client.fails(HostKeyRefused, accept_new_host_keys=True).message
