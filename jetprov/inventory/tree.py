"""Groups and hosts as the sources of an inventory give them, whatever their format."""

import graphlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.inventory.host_names import check_host_count, expand_hosts
from jetprov.parsing.error_collector import Mistakes, suggest
from jetprov.parsing.values import Map, merged, source_text


@dataclass
class Group:
    hosts: list[str] = field(default_factory=list)
    parents: dict[str, Origin | None] = field(default_factory=lambda: {"all": None})
    variables: Map = field(default_factory=Map)


class Tree:
    """A group or a host may be written in several places, which add up."""

    def __init__(self, mistakes: Mistakes) -> None:
        self.mistakes = mistakes
        self.groups = defaultdict(Group, all=Group(parents={}), ungrouped=Group())
        self.hosts: dict[str, Map] = {}
        # The file being read, and the one that first named each host.
        self.file: Path | None = None
        self.files: dict[str, Path | None] = {}
        self._declared = {"all", "ungrouped"}
        self._mentions: dict[str, Origin | None] = {}

    def declare(self, name: str) -> Group:
        self._declared.add(name)
        return self.groups[name]

    def mention(self, name: str, origin: Origin | None) -> Group:
        """A group that some other place has to declare."""
        self._mentions.setdefault(name, origin)
        return self.groups[name]

    def add_variables(self, name: str, variables: Map) -> None:
        self.groups[name].variables = merged(self.groups[name].variables, variables)

    def add_entry(self, group: str, entry: str, variables: Map, origin: Origin | None) -> None:
        """An entry may have ranges and a port."""
        names, port = expand_hosts(entry, origin)
        if port is not None:
            variables = merged({"ansible_port": port}, variables)
        self.add_hosts(group, names, variables, origin)

    def add_hosts(self, group: str, names: Sequence[str], variables: Map, origin: Origin | None) -> None:
        new = [name for name in names if name not in self.hosts]
        check_host_count(len(self.hosts) + len(new), origin)
        self.groups[group].hosts += names
        for name in names:
            if name not in self.hosts:
                self.hosts[name], self.files[name] = variables, self.file
            elif variables:
                self.hosts[name] = merged(self.hosts[name], variables)

    def check_mentions(self) -> None:
        for name, origin in self._mentions.items():
            if name not in self._declared:
                remedy = suggest(name, self._declared, f"Add a section [{name}], which may be empty.")
                self.mistakes.add(InputError(f"there is no group '{name}'", origin, remedy))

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
