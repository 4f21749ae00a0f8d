import getpass
import shutil

import pytest

from jetprov.transport.link import Unreachable
from jetprov.transport.ssh_config import resolve
from jetprov.transport.target import Target
from tests.transport.servers import echoes, free_port


def route(client, *args, **settings):
    return resolve(Target("cam-01", "board", ssh_args=("-F", str(client.config), *args), **settings))


def test_include_is_followed(client, tmp_path):
    included = client.config.rename(tmp_path / "included")
    client.config.write_text(f"Include {included}\n")
    assert echoes(client.start())


def test_match_applies_only_where_it_matches(client):
    client.configure("Match exec false", "Port 1", "Match originalhost board", "Port 2")
    assert route(client).port == 2


def test_a_match_that_ssh_does_not_know_is_an_error_and_not_a_match(client):
    client.configure("Match colour green")
    assert "colour" in client.fails(Unreachable).message


def test_proxy_jump_none_means_no_jump(client):
    client.configure("Host board", "ProxyJump none", "Host *", "ProxyJump gate")
    assert route(client).jump is None


def test_the_inventory_wins_over_arguments_and_config(client):
    client.configure("User configured")
    found = route(client, "-o", "Port=2", "-o", "User=argued", port=1, user="declared")
    assert (found.port, found.user) == (1, "declared")
    assert route(client).user == "configured"


def test_a_missing_identity_file_is_skipped(client, tmp_path):
    client.configure(f"IdentityFile {tmp_path}/missing")
    assert echoes(client.start())


def test_tokens_and_variables_in_paths_are_expanded(client, sshd, tmp_path, monkeypatch):
    monkeypatch.setenv("KEYS", str(tmp_path))
    shutil.copy(sshd.user_key, tmp_path / f"board 127.0.0.1 {getpass.getuser()}")
    client.configure(key="${KEYS}/%n %h %r")
    assert echoes(client.start())


def test_jump_hosts_are_taken_apart(client):
    client.configure("Host ::1", "HostName %h")
    last = route(client, "-J", "ssh://ann@first:11,bob@[::1]:12").jump
    assert (last.user, last.host, last.port) == ("bob", "::1", 12)
    assert (last.jump.user, last.jump.port, last.jump.jump) == ("ann", 11, None)


def test_a_loop_of_jumps_is_reported(client):
    client.configure("Host board", "ProxyJump gate", "Host gate", "ProxyJump board")
    assert "loop" in client.fails(Unreachable).message


def test_a_host_name_never_becomes_an_option(client, tmp_path):
    assert "is not a host name" in client.fails(Unreachable, host=f"-E{tmp_path}/log").message
    assert not (tmp_path / "log").exists()


@pytest.mark.parametrize(
    ("args", "cause"), [(("stray",), "'stray' is not an option"), (("-o",), "-o"), (("-o", "Prot=1"), "prot")]
)
def test_bad_arguments_are_named(client, args, cause):
    assert cause in client.fails(Unreachable, ssh_args=args).message


def test_a_machine_without_ssh_is_told_what_to_install(client, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "openssh-client" in client.fails(Unreachable).remedy


def test_proxy_command_runs_in_a_shell_with_its_tokens(client, tmp_path):
    client.configure(
        f"ProxyCommand echo %n >{tmp_path}/ran && ssh -F {client.config} -o ProxyCommand=none -W %h:%p gate"
    )
    assert echoes(client.start())
    assert (tmp_path / "ran").read_text() == "board\n"


def test_a_failing_proxy_command_is_quoted(client):
    client.configure("ProxyCommand echo no tunnel >&2")
    assert "no tunnel" in client.fails(Unreachable, port=free_port()).message
