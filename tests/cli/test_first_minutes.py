"""What a new user meets first: help, completion, `init`, and boards that will not let them in."""

import re
import socket
import subprocess

import typer
import yaml

from jetprov.cli.main import app
from tests.driving import jetprov

BOARDS = ["orin-nano-36.4.3"]


def commands(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


def test_every_commands_help_has_an_example():
    bare = [
        name
        for name, command in commands(typer.main.get_command(app))
        if f"jetprov {name}" not in f"{command.help} {command.epilog}"
    ]
    assert bare == []


def test_version_and_completion(monkeypatch):
    assert re.fullmatch(r"jetprov \d+\.\d+\.\d+\n", jetprov("--version").expect(0).stdout)
    asking = {
        "_JETPROV_COMPLETE": "complete_bash",
        "COMP_WORDS": "jetprov apply --allow-r",
        "COMP_CWORD": "2",
    }
    for name, value in asking.items():
        monkeypatch.setenv(name, value)
    assert jetprov().stdout == "--allow-reboot\n"


def test_no_color_is_heeded(tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    colour = re.compile(r"\x1b\[(\d;)*3\d")
    assert colour.search(jetprov("plan", tmp_path / "missing.yml").expect(2).stderr)
    monkeypatch.setenv("NO_COLOR", "1")
    assert not colour.search(jetprov("plan", tmp_path / "missing.yml").expect(2).stderr)


def test_a_scaffold_is_valid_and_nothing_of_the_users_is_overwritten(tmp_path):
    (tmp_path / ".gitignore").write_text("build")
    jetprov("init", tmp_path).expect(0)
    assert (tmp_path / ".gitignore").read_text() == "build\n.jetprov/\n"
    for name in ("inventory.yml", "group_vars/all.yml", "app.yml"):
        schema = (tmp_path / name).read_text().partition("\n")[0].partition("$schema=")[2]
        assert ((tmp_path / name).parent / schema).is_file()
    assert jetprov("validate", "inventory.yml", "app.yml", "--json", cwd=tmp_path).report["findings"] == []

    (tmp_path / "app.yml").write_text("mine")
    assert "already has" in jetprov("init", tmp_path).expect(2).stderr
    assert (tmp_path / "app.yml").read_text() == "mine"


def test_a_project_made_from_a_board_plans_no_change_on_it(work):
    (host,) = work.lab.hosts
    login = ("--from", f"nvidia@{host}", "--ssh-common-args", f"-F {work.lab.ssh_config}")
    folder = work.folder / "new"
    assert "-K" in jetprov("init", folder, *login).expect(1).stdout
    assert not folder.exists()

    typed = {"input": f"{work.lab.password}\n", "start_new_session": True}
    jetprov("init", folder, *login, "-K", **typed).expect(0)
    assert yaml.safe_load((folder / "group_vars/all.yml").read_text())["jetson_l4t"] == "36.4.3"
    assert not any(work.lab.password in file.read_text() for file in folder.rglob("*.yml"))
    assert jetprov("plan", folder / "inventory.yml", "-K", "--json", **typed).expect(0).host["status"] == "ok"


def test_each_failure_of_a_first_contact_has_one_line_of_cause_and_one_of_remedy(work):
    inventory = yaml.safe_load(work.inventory.read_text())["all"]
    (board,) = inventory["hosts"].values()
    other_key = work.folder / "other"
    subprocess.run(["ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", other_key], check=True)
    before_the_reflash = f"[127.0.0.1]:{board['ansible_port']} {other_key.with_suffix('.pub').read_text()}"

    def trusting(file):
        return {"ansible_ssh_common_args": f"-F none -o IdentityAgent=none -o UserKnownHostsFile={file}"}

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cases = {
            # An empty label fails before any name server is asked.
            "was not found": {"ansible_host": "cam..invalid"},
            "refused the connection": {"ansible_port": closed.getsockname()[1]},
            "cannot log in": trusting(work.lab.directory / "known_hosts")
            | {"ansible_ssh_private_key_file": str(other_key)},
            "sudo rejected the password": {"ansible_become_password": "mistyped"},
            "python9 was not found": {"ansible_python_interpreter": "python9"},
            "has changed": trusting(work.write("old_hosts", before_the_reflash)),
            "is not a Jetson": {},
        }
        hosts = {f"board-{number}": variables for number, variables in enumerate(cases.values())}
        shared = inventory["vars"] | board | {"jetson_clocks": True}
        work.write("inventory.yml", yaml.safe_dump({"all": {"hosts": hosts, "vars": shared}}))
        work.sh("cd /sys/firmware/devicetree/base && mv compatible hidden")
        try:
            reports = work.plan().expect(1).hosts
        finally:
            work.sh("cd /sys/firmware/devicetree/base && mv hidden compatible")
    for cause, report in zip(cases, reports.values(), strict=True):
        assert cause in report["message"]
        assert [len(report[part].splitlines()) for part in ("message", "remedy")] == [1, 1]
