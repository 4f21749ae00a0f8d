"""Start-up is quick because of what is not imported."""

import subprocess
import sys

import pytest

from jetprov.gates.contract import Gate
from jetprov.modules.contract import Module
from jetprov.registry import discover, on_demand
from tests.driving import jetprov

LISTS_ITS_IMPORTS = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from jetprov.cli.main import main
main()
"""


def imported_by(*arguments):
    command = [sys.executable, "-c", LISTS_ITS_IMPORTS, *map(str, arguments)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


@pytest.mark.parametrize(("package", "base"), [("jetprov.modules", Module), ("jetprov.gates", Gate)])
def test_every_name_and_alias_is_found_without_importing_its_file(package, base):
    assert dict(on_demand(package, base)) == discover(package, base)


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"rich", "jinja2", "yaml", "paramiko", "jetprov.engine"}


def test_only_the_modules_that_a_playbook_names_are_imported(tmp_path):
    (tmp_path / "hosts.yml").write_text("all: {hosts: {one: }}")
    (tmp_path / "play.yml").write_text("- {hosts: all, tasks: [shell: date]}")
    imported = imported_by("plan", tmp_path / "hosts.yml", tmp_path / "play.yml", "--list-tasks")
    assert "jetprov.modules.commands.command" in imported
    assert not imported & {
        "rich",
        "psycopg",
        "jetprov.modules.packages.apt",
        "jetprov.modules.jetson.library.jetson_library",
        "jetprov.gates.latency",
    }


def test_another_package_adds_a_module_by_entry_point(tmp_path):
    (tmp_path / "extra-1.dist-info").mkdir()
    (tmp_path / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    (tmp_path / "extra-1.dist-info/entry_points.txt").write_text("[jetprov.modules]\nany = extra:Extra\n")
    (tmp_path / "extra.py").write_text(
        "from jetprov.modules.commands.command import Shell\n"
        "class Extra(Shell):\n name = 'own'\n aliases = ('mine',)"
    )
    (tmp_path / "hosts.yml").write_text("all: {hosts: {one: }}")
    (tmp_path / "play.yml").write_text("- {hosts: all, tasks: [{name: Ours, mine: date}]}")
    listing = jetprov("plan", "hosts.yml", "play.yml", "--list-tasks", cwd=tmp_path, env={"PYTHONPATH": "."})
    assert "Ours" in listing.expect(0).stdout
