"""An inventory that is a program: it prints JSON for `--list`, and for `--host NAME` if need be."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jetprov.errors import InputError, Origin, excerpt
from jetprov.inventory.tree import Tree
from jetprov.parsing.error_collector import expect_mapping
from jetprov.parsing.values import Float, Map, Seq, Text, source_text
from jetprov.parsing.yaml_loader import MAX_DEPTH, open_value

_SECTIONS = ("hosts", "children", "vars")


def read_program(path: Path, tree: Tree) -> None:
    add_listing(_ask(path, "--list"), tree, Origin(str(path)), lambda host: _ask(path, "--host", host))


def add_listing(groups: Map, tree: Tree, origin: Origin, variables_of: Callable[[str], object]) -> None:
    meta = expect_mapping(groups.pop("_meta", None), "`_meta`", origin)
    hosts: dict[str, None] = {}
    for name, body in groups.items():
        sections = body if isinstance(body, Map) else Map({"hosts": body})
        if unknown := sorted(sections.keys() - _SECTIONS):
            remedy = 'A group has "hosts", "children" and "vars", or is a list of hosts.'
            raise InputError(f"the group '{name}' cannot have '{unknown[0]}'", origin, remedy)
        tree.declare(name)
        tree.add_hosts(name, own := _names(sections, "hosts", name, origin), Map(), origin)
        hosts |= dict.fromkeys(own)
        tree.add_variables(name, expect_mapping(sections.get("vars"), f"the vars of '{name}'", origin))
        for child in _names(sections, "children", name, origin):
            tree.declare(child).parents[name] = origin
    listed = expect_mapping(meta.get("hostvars"), "`hostvars`", origin)
    for host in hosts:
        variables = listed.get(host) if "hostvars" in meta else variables_of(host)
        tree.add_hosts("all", [host], expect_mapping(variables, f"the variables of '{host}'", origin), origin)


def _names(sections: Map, section: str, group: str, origin: Origin) -> list[str]:
    names = sections.get(section) or []
    if not isinstance(names, list) or not all(isinstance(name, str | int) and name != "" for name in names):
        raise InputError(f"the {section} of '{group}' must be a list of names", origin)
    return [source_text(name) for name in names]


def _ask(path: Path, *arguments: str) -> Map:
    call = f"the inventory program, given {' '.join(arguments)},"
    return printed_by([str(path.absolute()), *arguments], call, Origin(str(path)))


def printed_by(
    command: list[str], call: str, origin: Origin, environment: dict[str, str] | None = None
) -> Map:
    try:
        done = subprocess.run(command, capture_output=True, check=False, env=environment)
    except OSError as error:
        remedy = "Check its #! line, and that its lines do not end in CRLF."
        raise InputError(f"cannot run the inventory program: {error.strerror}", origin, remedy) from None
    if done.returncode:
        said = excerpt(done.stderr.decode(errors="replace"))
        raise InputError(f"{call} exited with {done.returncode}: {said}".rstrip(": "), origin)
    try:
        document = json.loads(done.stdout, parse_float=lambda text: Float(float(text), text, origin))
    except (ValueError, RecursionError) as error:
        # Its output is not quoted, since it may hold passwords.
        remedy = "Run it by hand. Whatever is not JSON has to go to standard error."
        raise InputError(f"{call} printed no JSON: {error}", origin, remedy) from None
    return expect_mapping(_located(document, origin, 1), "what the inventory program prints", origin)


def _located(value: Any, origin: Origin, depth: int) -> object:
    if depth > MAX_DEPTH:
        raise InputError(f"values are nested more than {MAX_DEPTH} deep", origin, "Flatten the data.")
    match value:
        case str():
            return Text(value, origin)
        case list():
            return Seq([_located(item, origin, depth + 1) for item in value], origin)
        # These two are how `ansible-inventory --list` writes !unsafe and !vault.
        case {"__ansible_unsafe": str(text)}:
            return text
        case {"__ansible_vault": str(text)}:
            return open_value(text, origin)
        case dict():
            return Map({key: _located(item, origin, depth + 1) for key, item in value.items()}, origin)
    return value
