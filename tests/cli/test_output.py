"""What a person, a log and a program see."""

import os
import pty
import re
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.driving import JETPROV, jetprov

BOARDS = ["orin-nano-36.4.3:2"]
FIRST, SECOND = "orin-nano-36.4.3-1", "orin-nano-36.4.3-2"
EXAMPLE = Path(__file__).parents[2] / "inventory" / "fleet.yml"


def on_a_terminal(*arguments):
    own_end, its_end = pty.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "110", "LINES": "40"}
    process = subprocess.Popen(
        [JETPROV, *map(str, arguments)], stdout=its_end, stderr=its_end, env=environment
    )
    os.close(its_end)
    shown = b""
    with suppress(OSError), open(own_end, "rb", buffering=0) as screen:
        while chunk := screen.read(65536):
            shown += chunk
    assert process.wait() == 0, shown
    return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", shown.decode())


def test_a_log_gets_plain_lines_with_diffs_and_a_recap_of_every_board(work):
    work.sh("echo old > /opt/app/conf")
    playbook = work.playbook(
        '- {name: Configure, copy: {dest: /opt/app/conf, content: "new\\n", mode: "0600"}}'
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        work.declare(SECOND, ansible_port=closed.getsockname()[1])
        said = jetprov("apply", "-i", work.inventory, playbook, "--diff").expect(4).stdout
    assert "\x1b" not in said
    assert f"{FIRST}  changed  Configure\n" in said
    assert "/opt/app/conf mode: 0644 -> 0600\n" in said
    assert "    -old\n    +new\n" in said
    assert re.search(rf"^{FIRST} +changed +1 changed$", said, re.MULTILINE)
    assert re.search(rf"^{SECOND} +unreachable$", said, re.MULTILINE)


def test_a_terminal_gets_a_bar_for_each_board_and_each_transfer(work):
    with (work.folder / "model.bin").open("wb") as model:
        model.truncate(60_000_000)
    shown = on_a_terminal("apply", work.inventory, work.playbook("- copy: {src: model.bin, dest: /opt/app/}"))
    assert re.search(r"boards +[━╸╺ ]+0/2", shown)
    assert re.search(rf"{SECOND} +[━╸╺ ]+0/1", shown)
    assert re.search(r"of 60.0 MB +model.bin", shown)


@pytest.mark.memory
def test_what_a_board_says_stays_text(work):
    playbook = work.playbook(r"""- shell: printf '[bold]x[/] \033]0;title\007'; false""")
    said = jetprov("apply", work.inventory, playbook, "-l", FIRST).expect(1).stdout
    assert r"[bold]x[/] \x1b]0;title\x07" in said


def test_the_exit_code_is_the_lowest_that_applies(work):
    work.declare(
        SECOND, ansible_ssh_common_args="-F none -o UserKnownHostsFile=none -o GlobalKnownHostsFile=none"
    )
    result = work.apply(work.playbook("- command: /bin/false")).expect(1)
    assert result.statuses == {FIRST: "failed", SECOND: "unreachable"}
    assert "--accept-new-host-keys" in result.hosts[SECOND]["remedy"]


def test_a_wrong_sudo_password_is_named_and_not_shown(work):
    work.declare(ansible_become_password="hunter2")
    result = work.apply(work.playbook("- command: /bin/true"), "-l", FIRST).expect(1)
    assert "sudo" in result.host["message"]
    assert "hunter2" not in result.stdout + result.stderr


def test_facts_work_without_root_and_say_what_they_could_not_read(work):
    inventory = yaml.safe_load(work.inventory.read_text())
    del inventory["all"]["vars"]["ansible_become_password"]
    work.inventory.write_text(yaml.safe_dump(inventory))
    host = work.run("facts", "-l", FIRST).expect(0).host
    assert (host["facts"]["jetson"]["power_mode"], host["facts"]["jetson"]["clocks_locked"]) == ("25W", None)
    assert "needs-root" in [finding["rule"] for finding in host["findings"]]


@pytest.mark.skipif(Path("/etc/nv_tegra_release").exists(), reason="this machine is a Jetson")
def test_a_local_connection_says_that_this_machine_is_no_jetson(tmp_path):
    (tmp_path / "local.yml").write_text("all: {hosts: {here: {ansible_connection: local}}}")
    assert "not a Jetson" in jetprov("facts", tmp_path / "local.yml").expect(0).stdout
    facts = jetprov("facts", tmp_path / "local.yml", "--json").host["facts"]
    assert (facts["jetson"], facts["kernel"]) == (None, os.uname().release)


def test_hosts_and_tasks_are_listed_without_connecting():
    assert jetprov("apply", EXAMPLE, "--list-hosts", "-l", "robots").expect(0).stdout == "robot-a\nrobot-b\n"
    assert "[power]" in jetprov("plan", EXAMPLE, "--list-tasks").expect(0).stdout
