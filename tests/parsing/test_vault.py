"""The format, the `vault` command, and both against ansible-vault."""

import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from jetprov.cli.commands.vault import app
from jetprov.errors import InputError
from jetprov.parsing.vault import encrypt, parse_envelope
from jetprov.parsing.vault_passwords import VaultId, use_vault_ids
from jetprov.parsing.yaml_loader import load_yaml, parse_yaml
from jetprov.templating.scope import Scope
from tests.ansible_tools import ansible, write_files

ONE, TWO = ("--vault-password-file", "one"), ("--vault-id", "prod@two-client")
FILES = {
    "one": "first-password\r\n",
    "two-client": '#!/bin/sh\n[ "$*" = "--vault-id prod" ] && echo second-password',
    "vars.yml": "token: abc-123\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, FILES))
    # The editor's session would leave its handlers in this process.
    monkeypatch.setattr("signal.signal", lambda *_: None)


def vault(*arguments, **options):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


@settings(max_examples=10)
@given(st.binary(max_size=40), st.binary(min_size=1, max_size=9))
def test_any_bytes_come_back_and_only_with_their_password(plain, password):
    envelope = parse_envelope(encrypt(plain, password), None)
    assert (envelope.open(password), envelope.open(password + b"x")) == (plain, None)


def test_ansible_reads_ours_and_we_read_ansibles(tmp_path):
    write_files(tmp_path, {"other.yml": "b: 2\n"})
    vault("encrypt", *ONE, "vars.yml")
    vault("encrypt", *TWO, "other.yml")
    assert Path("other.yml").read_text().startswith("$ANSIBLE_VAULT;1.2;AES256;prod\n")
    Path("new").write_text("third-password")
    ansible("vault", "rekey", *ONE, *TWO, "--new-vault-id", "dev@new", "vars.yml", "other.yml", cwd=tmp_path)
    assert vault("view", "--vault-id", "new", "vars.yml", "other.yml") == "token: abc-123\nb: 2\n"


@pytest.mark.long
def test_inline_values_both_ways(tmp_path):
    theirs = ansible("vault", "encrypt_string", *ONE, "{{ é }}", "--name", "a", cwd=tmp_path)
    use_vault_ids([VaultId("one")])
    assert Scope(parse_yaml(theirs, "f")).get("a") == "{{ é }}"
    task = "copy: {content: '{{ a }}', dest: said}"
    play = f"- {{hosts: localhost, gather_facts: no, vars_files: [ours.yml], tasks: [{task}]}}"
    write_files(
        tmp_path, {"ours.yml": vault("encrypt_string", *TWO, "-n", "a", input="{{ é }}"), "p.yml": play}
    )
    ansible("playbook", *TWO, "p.yml", cwd=tmp_path)
    assert Path("said").read_text() == "{{ é }}"


def test_a_file_through_its_life_stays_private_and_leaves_nothing(tmp_path, monkeypatch):
    Path("link.yml").symlink_to("vars.yml")
    vault("encrypt", *ONE, "link.yml")
    monkeypatch.setenv("VISUAL", 'f() { echo "$1" >where; cp "$1" "$1~"; echo "more: 1" >>"$1"; }; f')
    vault("edit", *ONE, "link.yml")
    assert not Path(Path("where").read_text().strip()).parent.exists()
    vault("rekey", *ONE, "--new-vault-id", TWO[1], "link.yml")
    assert b"abc-123" not in Path("vars.yml").read_bytes()
    vault("decrypt", *TWO, "link.yml")
    assert Path("vars.yml").read_text() == "token: abc-123\nmore: 1\n"
    vault("create", *ONE, "new.yml")
    assert vault("view", *ONE, "new.yml") == "more: 1\n"
    assert {Path(name).stat().st_mode & 0o777 for name in ("vars.yml", "new.yml")} == {0o600}
    assert sorted(os.listdir()) == sorted([*FILES, "link.yml", "new.yml", "where"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("encrypt", *ONE, "vars.yml", "sealed"), "encrypted already"),
        (("encrypt", *ONE, *TWO, "vars.yml"), "--encrypt-vault-id"),
        (("encrypt", "--vault-id", "absent", "vars.yml"), "No such file"),
        (("encrypt", *ONE, "vars.yml", "./one"), "holds the vault password"),
        (("decrypt", *ONE, "sealed", "--output", "one"), "holds the vault password"),
        (("decrypt", *ONE, "sealed", "vars.yml"), "not encrypted"),
        (("decrypt", *TWO, "sealed"), "no vault password that was given"),
        (("decrypt", *ONE, "cut"), "damaged"),
        (("create", *ONE, "vars.yml"), "exists"),
        (("edit", *ONE, "sealed"), "nothing was saved"),
    ],
)
def test_a_refusal_changes_no_file(tmp_path, monkeypatch, arguments, words):
    sealed = encrypt(b"x", b"first-password")
    write_files(tmp_path, {"sealed": sealed, "cut": sealed[:-30]})
    monkeypatch.setenv("VISUAL", 'f() { echo y >"$1"; false; }; f')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=words):
        vault(*arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_saved_on_windows_still_opens():
    Path("f").write_bytes(b"\xef\xbb\xbf" + encrypt(b"v: 1", b"first-password").replace(b"\n", b" \r\n"))
    use_vault_ids([VaultId("one")])
    assert load_yaml(Path("f")) == {"v": 1}


def test_a_value_without_its_password_fails_only_where_it_is_used():
    text = "open: 1\n" + vault("encrypt_string", *TWO, "-n", "closed", "x")
    use_vault_ids([VaultId("one")])
    scope = Scope(parse_yaml(text, "f"))
    assert scope.get("open") == 1
    with pytest.raises(InputError, match=r"f:2:9: .* for the id 'prod'"):
        scope.get("closed")


def test_whoever_could_read_a_vault_still_can_until_it_is_decrypted(monkeypatch):
    vault("encrypt", *ONE, "vars.yml")
    Path("vars.yml").chmod(0o640)
    monkeypatch.setenv("VISUAL", "echo 'more: 1' >>")
    modes = []
    for command in (("edit",), ("rekey", "--new-vault-id", "one"), ("decrypt",)):
        vault(*command, *ONE, "vars.yml")
        modes.append(Path("vars.yml").stat().st_mode & 0o777)
    assert modes == [0o640, 0o640, 0o600]


def test_an_edit_keeps_both_versions_of_a_file_that_changed_meanwhile(monkeypatch):
    vault("encrypt", *ONE, "vars.yml")
    monkeypatch.setenv("VISUAL", "echo pulled >vars.yml; echo mine >")
    with pytest.raises(InputError, match="changed while"):
        vault("edit", *ONE, "vars.yml")
    (mine,) = Path().glob("vars.yml.*~")
    assert (Path("vars.yml").read_text(), vault("view", *ONE, str(mine))) == ("pulled\n", "mine\n")
