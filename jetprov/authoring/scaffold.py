"""The files of a new project."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import yaml

from jetprov.authoring.schemas import SCHEMAS
from jetprov.errors import InputError, Origin

INVENTORY, VARIABLES, PLAYBOOK = "inventory.yml", "group_vars/all.yml", "app.yml"
_SCHEMA_OF = {INVENTORY: "inventory", VARIABLES: "variables", PLAYBOOK: "playbook"}
# Of these and VARIABLES, one would hide the others.
_SAME_VARIABLES = ("group_vars/all", "group_vars/all.yaml", "group_vars/all.json")
_IGNORED = ".jetprov/"

_EXAMPLE_VARIABLES = """\
# What every board should be. A variable that is not set leaves that part of the board alone.
# 'jetprov adopt inventory.yml HOST' writes these from a board that you trust.

#jetson_l4t: "35.4.1"
#jetson_power_mode: MAXN
#jetson_clocks: true

# Gates are measured after each change, and a change that breaks one is undone.
#jetson_gates:
#  - {name: speed, type: latency, engine: /opt/app/model.engine, max_regression: 10%}
"""
_EXAMPLE_PLAYBOOK = """\
# Tasks of your own, written as for Ansible: jetprov apply inventory.yml app.yml
- name: Set up the application
  hosts: all
  become: true
  tasks:
    - name: Make its folder
      file: {path: /opt/app, state: directory, mode: "0755"}
"""


def inventory_text(host: str, connection: Mapping[str, object]) -> str:
    return yaml.safe_dump({"all": {"hosts": {host: None}, "vars": dict(connection)}}).replace(
        ": null\n", ":\n"
    )


def check_room(folder: Path) -> None:
    if taken := [name for name in (*_SCHEMA_OF, *_SAME_VARIABLES) if os.path.lexists(folder / name)]:
        remedy = "Name another folder. To take the variables of a board, use 'jetprov adopt'."
        raise InputError(f"it already has {', '.join(taken)}", Origin(str(folder)), remedy)


def write_project(folder: Path, inventory: str, variables: str | None) -> list[str]:
    """Gives the names of the files. The first line of each tells an editor where its schema is."""
    texts = {INVENTORY: inventory, VARIABLES: variables or _EXAMPLE_VARIABLES, PLAYBOOK: _EXAMPLE_PLAYBOOK}
    files = {}
    for name, kind in _SCHEMA_OF.items():
        schema = f".schemas/{kind}.json"
        files[schema] = json.dumps(SCHEMAS[kind](), indent=1) + "\n"
        files[name] = f"# yaml-language-server: $schema={'../' * name.count('/')}{schema}\n{texts[name]}"
    try:
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / ".gitignore").open("a+b") as ignored:
            ignored.seek(0)
            if _IGNORED.encode() not in (lines := ignored.read()).splitlines():
                ignored.write(b"\n" * bool(lines and not lines.endswith(b"\n")) + f"{_IGNORED}\n".encode())
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}", Origin(str(folder))) from None
    return [*files, ".gitignore"]
