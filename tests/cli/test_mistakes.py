"""Mistakes are found before any board is touched. The board here is a port that notices a visit."""

import socket
import textwrap

import pytest

from tests.driving import jetprov


@pytest.fixture
def attempt(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as board:
        board.setblocking(False)

        def run(*flags, variables="", tasks=None):
            host = f"{{ansible_host: 127.0.0.1, ansible_port: {board.getsockname()[1]}, ansible_timeout: 1}}"
            head = f"all:\n  hosts:\n    cam-01: {host}\n  vars:\n"
            (tmp_path / "inventory.yml").write_text(head + textwrap.indent(variables, "    "))
            (tmp_path / "play.yml").write_text(
                "- hosts: all\n  tasks:\n" + textwrap.indent(tasks or "", "    ")
            )
            files = ["inventory.yml", *(["play.yml"] if tasks else [])]
            result = jetprov("apply", *files, *flags, cwd=tmp_path).expect(2)
            with pytest.raises(BlockingIOError):
                board.accept()
            assert result.stdout == ""
            return result.stderr

        yield run


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("jetson_powermode: MAXN", "Did you mean 'jetson_power_mode'?"),
        ("jetson_clocks: maybe", "true or false"),
        ("jetson_clocks: '{{ undefined_name }}'", "undefined_name"),
        ("jetson_l4t: 5.1.2", "not JetPack's number"),
        ("jetson_libraries: [{name: a, src: libmissing.so}]", "'libmissing.so' does not exist"),
        ("jetson_libraries: [{name: a, scr: liba.so}]", "Did you mean 'src'?"),
        ("jetson_gates: [{name: a, type: dla_context}]", "Did you mean 'dla_contexts'?"),
        ("jetson_gates: [{name: a, type: command, cdm: x}]", "Did you mean 'cmd'?"),
        ("jetson_gates: [{name: a, type: command, cmd: x}, {name: a, type: command, cmd: y}]", "two gates"),
        ("jetson_gates_when: ende", "Did you mean 'end'?"),
        ("ansible_connection: winrm", "winrm"),
    ],
)
def test_a_bad_variable_is_shown_at_its_line(attempt, line, says):
    said = attempt(variables=line)
    assert "inventory.yml:5:" in said
    assert line in said
    assert says in said


def test_every_mistake_of_a_playbook_is_shown_at_once_even_in_tasks_that_would_not_run(attempt):
    tasks = [
        "- file: {path: /a, state: directroy}",
        "- {file: {path: /a, mode: 644}, when: ansible_hostname == 'other'}",
        "- {systemd: {name: '{{ ansible_hostname }}', state: stoped}, tags: never}",
        "- copy: {dest: /a, src: missing.txt}",
        "- copy: {dest: '{{ nowhere }}', content: x}",
        "- command: echo 'unclosed",
        "- file: {path: \"/{{ '' }}\", state: absent}",
    ]
    said = attempt(tasks="\n".join(tasks))
    assert [line for line in range(3, 10) if f"play.yml:{line}:" not in said] == []
    assert "Did you mean 'directory'?" in said
    assert "Did you mean 'stopped'?" in said


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["-l", "cam-1"], "Did you mean 'cam-01'?"),
        (["-l", "all:!cam-01"], "no host matched"),
        (["-t", "powr"], "Did you mean 'power'?"),
        (["--skip-gate", "dla"], "no gate is named 'dla'"),
        (["--max-failures", "few"], "percentage"),
        (["--resume"], "no apply to resume"),
    ],
)
def test_a_flag_that_would_silently_do_nothing_is_refused(attempt, flags, says):
    assert says in attempt(*flags)


def test_a_password_on_the_offending_line_is_not_shown(attempt):
    said = attempt(variables="ansible_become_password: 'hunter2{{'")
    assert "inventory.yml:5:" in said
    assert "hunter2" not in said
