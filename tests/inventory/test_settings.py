import os
from pathlib import Path

import pytest

from jetprov.cli.commands.apply import Plan
from jetprov.cli.options import project_from
from jetprov.engine.preflight.checks import preflight
from jetprov.engine.project.options import Options
from jetprov.errors import InputError
from jetprov.inventory.settings import load_settings
from jetprov.transport.target import Privilege
from jetprov.validate import validate_project
from tests.ansible_tools import write_files
from tests.driving import jetprov

CONFIG = """\
[defaults]
inventory = inv/hosts ; a remark
roles_path = nowhere:shared
remote_user: nvidia
remote_port = 2200
timeout = 7
forks = 3
host_key_checking = False
stdout_callback = yaml
[privilege_escalation]
become = yes
"""
PROJECT = {
    "ansible.cfg": CONFIG,
    "inv/hosts": "cam-01\ncam-02 ansible_user=own ansible_port=22",
    "shared/app/tasks/main.yml": "- command: id",
    "site.yml": "---\n- hosts: all\n  roles: [app]",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("ANSIBLE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(write_files(tmp_path, PROJECT))


def project(**given):
    return project_from("plan", Plan(**given), Path("site.yml"))


def test_the_file_reaches_the_connection_and_the_inventory_wins():
    loaded = project()
    first, second = preflight(loaded).values()
    target = first.target
    assert (target.user, target.port, target.timeout, target.accept_new_host_keys) == (
        "nvidia",
        2200,
        7,
        True,
    )
    assert (second.target.user, second.target.port) == ("own", 22)
    assert (first.privilege, loaded.options.forks) == (Privilege.ROOT, 3)


def test_a_flag_beats_the_environment_which_beats_the_file(monkeypatch):
    monkeypatch.setenv("ANSIBLE_FORKS", "4")
    monkeypatch.setenv("ANSIBLE_BECOME", "false")
    assert [project(forks=forks).options.forks for forks in (None, 5)] == [4, 5]
    privileges = [preflight(project(become=become))["cam-01"].privilege for become in (False, True)]
    assert privileges == [Privilege.USER, Privilege.ROOT]


def test_a_playbook_that_says_no_beats_become(tmp_path):
    write_files(tmp_path, {"site.yml": "- {hosts: all, become: false, roles: [app]}"})
    assert preflight(project(become=True))["cam-01"].privilege == Privilege.USER


def test_the_command_says_what_it_ignores_and_that_keys_are_not_checked(tmp_path):
    result = jetprov("plan", "site.yml", "-b", "--list-hosts", cwd=tmp_path, env=dict(os.environ)).expect(0)
    assert result.stdout.split() == ["cam-01", "cam-02"]
    assert "ansible.cfg:8: HOST KEY CHECKING IS OFF" in result.stderr
    assert "ignored: stdout_callback" in result.stderr


def test_validate_lists_what_is_ignored_with_its_line(tmp_path):
    write_files(tmp_path, {"inv/hosts": "cam-01\ncam-02 ansible_executable=/bin/bash"})
    report = jetprov("validate", "site.yml", "--json", cwd=tmp_path, env=dict(os.environ)).expect(0).report
    assert [(one["rule"], one["file"], one["line"]) for one in report["findings"]] == [
        ("host-key-checking-off", "ansible.cfg", 8),
        ("ignored-setting", "ansible.cfg", 9),
        ("ignored-setting", "inv/hosts", 2),
    ]


def test_where_the_file_is_found(tmp_path, monkeypatch):
    write_files(
        tmp_path, {"home/.ansible.cfg": "[defaults]\nforks=1", "etc/ansible.cfg": "[defaults]\ninventory=h"}
    )
    tmp_path.chmod(0o777)
    settings = load_settings()
    assert (settings.forks, "anyone may write" in settings.warnings[0].message) == (1, True)
    monkeypatch.setenv("ANSIBLE_CONFIG", "etc")
    assert load_settings().inventory == [Path("etc/h")]


def test_how_the_file_was_saved_makes_no_difference(tmp_path):
    clean = load_settings()
    write_files(tmp_path, {"ansible.cfg": "\ufeff" + CONFIG.replace("\n", " \r\n")})
    assert load_settings() == clean


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("forks = 1", 1, "[defaults]"),
        ("[defaults]\nforks", 2, "neither a section"),
        ("[defaults]\nforks = 1\nforks = 2", 3, "twice"),
        ("[defaults]\nforks = 5 # few", 2, "starts with ';'"),
        ("[defaults]\nhost_key_checking = Flase", 2, "true or false"),
        ("[defaults]\nhash_behaviour = merge", 2, "combine"),
        ("[ssh_connection]\nssh_args = -o 'a", 2, "not closed"),
        ("[privilege_escalation]\nbecome_method = su", 2, "sudo"),
    ],
)
def test_a_bad_file_names_its_line_and_cause(tmp_path, text, line, words):
    write_files(tmp_path, {"ansible.cfg": text})
    with pytest.raises(InputError) as caught:
        load_settings()
    assert words in str(caught.value)
    assert caught.value.origin.line == line


def test_ssh_args_come_first_and_a_variable_replaces_them(tmp_path):
    ssh = "[ssh_connection]\nssh_args = -J gate -o 'StrictHostKeyChecking no'\nssh_extra_args = -4"
    hosts = "cam-01 ansible_ssh_common_args=-C\ncam-02 ansible_ssh_args='-F own'"
    write_files(tmp_path, {"ansible.cfg": CONFIG + ssh, "inv/hosts": hosts})
    assert [access.target.ssh_args for access in preflight(project()).values()] == [
        ("-J", "gate", "-o", "StrictHostKeyChecking no", "-C", "-4"),
        ("-F", "own", "-4"),
    ]
    assert "OFF: ssh_args has StrictHostKeyChecking no" in load_settings().notices[-1].message


@pytest.mark.parametrize(
    "start", ["--- # cameras\n", "---\r\n", "%YAML 1.1\n---\n", "#!/usr/bin/env ansible-playbook\n"]
)
def test_a_playbook_is_told_from_an_inventory_however_it_starts(start):
    Path("site.yml").write_bytes(f"{start}- hosts: all".encode())
    Path("site.yml").chmod(0o755)
    assert list(project().plays_by_host) == ["cam-01", "cam-02"]


def test_validate_names_unread_files(tmp_path):
    files = {"site.yml": "- hosts: all", "host_vars/cam-01.yml": ""}
    write_files(tmp_path, {**files, "inv/host_vars/cam-1.yml": "", "group_vars/all.YML": ""})
    problems = validate_project(Path("inv/hosts"), Path("site.yml"), Options(command="plan")).problems
    assert sorted((Path(one.origin.source).name, one.origin.line, one.severity) for one in problems) == [
        ("all.YML", 0, "info"),
        ("cam-1.yml", 0, "info"),
    ]
