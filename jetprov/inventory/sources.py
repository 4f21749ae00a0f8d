"""Tells by its content what a source of hosts is: YAML, INI, a program, a folder or a list of names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.inventory.ini_format import read_ini
from jetprov.inventory.plugin_format import read_with_ansible
from jetprov.inventory.program_format import read_program
from jetprov.inventory.tree import Tree
from jetprov.inventory.variable_files import entries_of
from jetprov.inventory.yaml_format import read_yaml
from jetprov.parsing.values import Map
from jetprov.parsing.yaml_loader import check_vault_header, read_source

_NOT_SOURCES = ("group_vars", "host_vars", "vars_plugins", "__pycache__")
_IGNORED_SUFFIXES = (".bak", ".cfg", ".md", ".orig", ".pyc", ".pyo", ".retry", ".rpm", ".rst", ".swp", ".txt")
_YAML_SUFFIXES = (".yml", ".yaml", ".json")
_FIRST_LINE = re.compile(r"^[ \t]*(?!---[ \t]*(?:#|$)|%YAML )([^#;\s].*)", re.MULTILINE)
_YAML_LINE = re.compile(r"""[-{%"'`]|\[\s*(\{|$)|[^=#]*:(\s|$)""")
_INI_LINE = re.compile(r"\[[^\s{]+\]|\S*[^\s:]\s+\w+=")
_PLUGIN = re.compile(r"""^plugin: +(["']?\w.*)""", re.MULTILINE)
_PLAYS = re.compile(r"-(\s|$)|\[\s*(\{|$)")


def is_host_list(path: Path) -> bool:
    return "," in str(path) and not os.path.lexists(path)


def is_playbook(path: Path) -> bool:
    """A playbook is a list, which no inventory is."""
    if not os.path.isfile(path) or _is_program(path):
        return False
    return bool(_PLAYS.match(_first_line(read_source(path)[0])))


def files_of(source: Path) -> list[Path]:
    """A folder's files in the order of their names, so that a later one overrides."""
    if not os.path.isdir(source):
        return [source]
    entries = [entry for entry in entries_of(source) if entry.name not in _NOT_SOURCES]
    return [file for entry in entries if entry.suffix not in _IGNORED_SUFFIXES for file in files_of(entry)]


def read_hosts(path: Path, tree: Tree, earlier: Sequence[Path] = ()) -> None:
    if is_host_list(path):
        tree.file = None
        for entry in filter(None, map(str.strip, str(path).split(","))):
            tree.add_entry("ungrouped", entry, Map(), Origin("--inventory"))
        return
    tree.file = path
    if _is_program(path):
        read_program(path, tree)
        return
    text, is_secret = read_source(path)
    check_vault_header(text, path)
    line = _first_line(text)
    if text.startswith("#!/") and not _PLAYS.match(line):
        raise InputError(
            "this is a program, and is not executable", Origin(str(path), 1), "Run chmod +x on it."
        )
    plugin = _PLUGIN.search(text)
    if plugin or path.suffix == ".toml":
        origin = Origin(str(path), text.count("\n", 0, plugin.start()) + 1 if plugin else 0)
        read_with_ansible(path, tree, origin, earlier if plugin and "constructed" in plugin[1] else ())
        return
    is_ini = _INI_LINE.match(line) or not (path.suffix in _YAML_SUFFIXES or _YAML_LINE.match(line))
    (read_ini if is_ini else read_yaml)(text, str(path), tree, is_secret=is_secret)


def _first_line(text: str) -> str:
    found = _FIRST_LINE.search(text.replace("\r", "\n"))
    return found[1][:1000].strip() if found else ""


def _is_program(path: Path) -> bool:
    """Every file is executable on some file systems, and a playbook may have a #! line."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK)):
        return False
    with path.open("rb") as file:
        line = file.readline(200)
    return line.startswith((b"#!", b"\x7fELF")) and b"ansible-playbook" not in line
