"""Loads a YAML inventory, with the group_vars and host_vars that belong to it."""

import graphlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.inventory.host_names import check_host_count, expand_hosts
from jetprov.inventory.model import Inventory
from jetprov.inventory.variable_files import load_named_variables
from jetprov.language.mistakes import Mistakes, expect_mapping, not_supported, suggest
from jetprov.language.source import parse_yaml, read_text
from jetprov.language.values import Map, Seq, Text, merged, source_text

__all__ = ["Inventory", "load_inventory"]

_SECTIONS = ("hosts", "children", "vars")
_INI_LINE = re.compile(r"^(\[[\w.:-]+\]\s*([#;].*)?$|[\w.\[\]:-]*[\w\]][ \t]+\w+=)", re.MULTILINE)
_SHAPE = "An inventory is a mapping of groups: `all:`, below it `hosts:`, and below that one `name:` a line."


def load_inventory(path: Path, playbook_dir: Path | None = None) -> Inventory:
    document = _read_document(path)
    mistakes = Mistakes()
    tree = _Tree(mistakes)
    tree.add_groups(document, "all")
    memberships = tree.memberships()
    groups: dict[str, list[str]] = {name: [] for name in tree.groups}
    for host, names in memberships.items():
        for name in names:
            groups[name].append(host)
    for name, group in tree.groups.items():
        if name != "all":
            groups[name] = list(dict.fromkeys([*(group.hosts if name != "ungrouped" else ()), *groups[name]]))

    folders = [path.parent]
    if playbook_dir is not None and playbook_dir.resolve() != path.parent.resolve():
        folders.append(playbook_dir)
    group_sources = [load_named_variables(folder / "group_vars", groups, mistakes) for folder in folders]
    host_sources = [load_named_variables(folder / "host_vars", memberships, mistakes) for folder in folders]
    mistakes.raise_any()
    inline = {name: group.variables for name, group in tree.groups.items()}
    return Inventory(
        path, list(memberships), groups, memberships, [inline, *group_sources], [tree.hosts, *host_sources]
    )


def _read_document(path: Path) -> Map:
    origin = Origin(str(path))
    if os.path.isdir(path):
        raise not_supported("a folder as the inventory", origin, "Name the YAML file inside it.")
    text = read_text(path)
    ini = not_supported("an inventory in INI format", origin, _SHAPE)
    try:
        document = parse_yaml(text, str(path))
    except InputError:
        if _INI_LINE.search(text):
            raise ini from None
        raise
    if isinstance(document, Map):
        return document
    if isinstance(document, Seq) and any(isinstance(play, Map) for play in document):
        remedy = "The inventory comes first on the command line, and then the playbook."
        raise InputError("this looks like a playbook, not an inventory", origin, remedy)
    if _INI_LINE.search(text):
        raise ini
    raise InputError("the inventory is empty" if document is None else "this is no inventory", origin, _SHAPE)


@dataclass
class _Group:
    hosts: list[str] = field(default_factory=list)
    parents: dict[str, Origin | None] = field(default_factory=dict)
    variables: Map = field(default_factory=Map)


class _Tree:
    """The groups and hosts of one file. Either may be written in several places, which add up."""

    def __init__(self, mistakes: Mistakes) -> None:
        self._mistakes = mistakes
        self.groups = defaultdict(_Group, all=_Group(), ungrouped=_Group(parents={"all": None}))
        self.hosts: dict[str, Map] = {}

    def add_groups(self, groups: Map, parent: str) -> None:
        for key, body in groups.items():
            name, origin = source_text(key), groups.key_origin(key)
            if (name, parent) != ("all", "all"):
                self.groups[name].parents[parent] = origin
            with self._mistakes.collect():
                sections = expect_mapping(body, f"the group '{name}'", origin)
                for section in sections:
                    with self._mistakes.collect():
                        self._add_section(name, sections, section)

    def _add_section(self, name: str, sections: Map, section: object) -> None:
        origin = sections.key_origin(section)
        if section not in _SECTIONS:
            layout = "A group has `hosts:`, `children:` and `vars:`; indent this under one of them."
            message = f"the group '{name}' cannot have '{source_text(section)}'"
            raise InputError(message, origin, suggest(source_text(section), _SECTIONS, layout))
        body = sections[section]
        if section != "vars" and isinstance(body, Text) and " " not in body:
            body = Map({body: None}, body.origin)
        if section != "vars" and isinstance(body, Seq):
            remedy = "Write one `name:` a line, with a colon after it and no dash in front."
            raise InputError(f"`{section}` must be a mapping, not a list", origin, remedy)
        entries, group = expect_mapping(body, f"`{section}`", origin), self.groups[name]
        if section == "vars":
            group.variables = merged(group.variables, entries)
        elif section == "children":
            self.add_groups(entries, name)
        else:
            for entry in entries:
                with self._mistakes.collect():
                    self._add_hosts(group, source_text(entry), entries[entry], entries.key_origin(entry))

    def _add_hosts(self, group: _Group, entry: str, body: object, origin: Origin | None) -> None:
        names, port = expand_hosts(entry, origin)
        if entry in _SECTIONS:
            remedy = "Indent it as far as the `hosts:` above it."
            raise InputError(f"`{entry}` stands among the hosts of a group", origin, remedy)
        variables = expect_mapping(body, f"the variables of the host '{entry}'", origin)
        if port is not None:
            variables = merged({"ansible_port": port}, variables)
        check_host_count(len(self.hosts) + sum(name not in self.hosts for name in names), origin)
        group.hosts += names
        for name in names:
            self.hosts[name] = merged(self.hosts[name], variables) if name in self.hosts else variables

    def memberships(self) -> dict[str, list[str]]:
        """Each host's groups, from low to high precedence."""
        depths: dict[str, int] = {}
        lineages: dict[str, set[str]] = {}
        for name in self._parents_first():
            parents = self.groups[name].parents
            depths[name] = max((depths[parent] + 1 for parent in parents), default=0)
            lineages[name] = {name}.union(*(lineages[parent] for parent in parents))
        ranks = {name: (depths[name], self._priority(name), name) for name in depths}
        found: dict[str, set[str]] = {host: set() for host in self.hosts}
        for name, group in self.groups.items():
            for host in group.hosts if name not in ("all", "ungrouped") else ():
                found[host] |= lineages[name]
        return {host: sorted(found[host] or lineages["ungrouped"], key=ranks.__getitem__) for host in found}

    def _parents_first(self) -> list[str]:
        parents = {name: group.parents for name, group in self.groups.items()}
        try:
            return list(graphlib.TopologicalSorter(parents).static_order())
        except graphlib.CycleError as error:
            circle = error.args[1]
            message = f"groups contain each other: {' -> '.join(circle)}"
            raise InputError(message, parents[circle[-1]][circle[-2]], "Remove one of the links.") from None

    def _priority(self, name: str) -> int:
        variables = self.groups[name].variables
        try:
            return int(source_text(variables.get("ansible_group_priority", 1)))
        except ValueError:
            origin = variables.value_origin("ansible_group_priority")
            raise InputError("ansible_group_priority must be a whole number", origin) from None
