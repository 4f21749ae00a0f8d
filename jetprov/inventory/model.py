"""An inventory once it is loaded."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.inventory.patterns import select_hosts
from jetprov.parsing.placeholders import OnDemand
from jetprov.parsing.values import Map, merged, origin_of

# What one source says about each group, or about each host.
Variables = Mapping[str, Map]

# Names for the controller, which a pattern may use although the inventory does not list them.
_LOCAL_NAMES = ("localhost", "127.0.0.1")


class _Groups(OnDemand):
    """A template that reads one group does not copy the others, for each host of the fleet."""

    def __init__(self, groups: Mapping[str, list[str]]) -> None:
        self._groups = groups

    def __getitem__(self, name: str) -> list[str]:
        return list(self._groups[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def __repr__(self) -> str:
        return repr(self._groups)


@dataclass(frozen=True)
class Inventory:
    path: Path
    hosts: list[str]
    groups: dict[str, list[str]]
    # Each host's groups and each kind of source, from low to high precedence. The inventory file is first.
    memberships: Mapping[str, Sequence[str]]
    group_sources: Sequence[Variables]
    host_sources: Sequence[Variables]
    # The file that first names each host.
    files: Mapping[str, Path | None] = field(default_factory=dict)
    # What flags and ansible.cfg set, for the hosts that have no such variable.
    defaults: Mapping[str, object] = field(default_factory=dict)
    # Those whose group_vars and host_vars were read.
    folders: Sequence[Path] = ()

    def select(
        self, pattern: str, origin: Origin | None = None, absent: list[InputError] | None = None
    ) -> list[str]:
        named = {name: [name] for name in _LOCAL_NAMES if name in re.split(r"[\s,:&!]", pattern)}
        members = named | self._members if named else self._members
        return select_hosts(pattern, members, origin or origin_of(pattern), absent)

    def is_implicit(self, host: str) -> bool:
        """Whether it is the controller, which is in no group, not even in `all`."""
        return host in _LOCAL_NAMES and host not in self.memberships

    def variables(self, host: str) -> Mapping[str, object]:
        """A host's variables, not yet rendered."""
        implicit = self.is_implicit(host)
        groups = [] if implicit else [group for group in self.memberships[host] if group != "all"]
        local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
        inline, *folders = self.group_sources
        layers = [
            self.defaults,
            *(inline.get(group) for group in ("all", *groups)),
            *(folder.get("all") for folder in folders),
            *(folder.get(group) for folder in folders for group in groups),
            local if implicit else None,
            *(source.get(host) for source in self.host_sources),
        ]
        is_address = host.replace(".", "").isdigit() or ":" in host
        file = (self.files.get(host) or self.path).absolute()
        magic = {
            "inventory_hostname": host,
            "inventory_hostname_short": host if is_address else host.partition(".")[0],
            "group_names": sorted(groups),
            "groups": _Groups(self.groups),
            "inventory_dir": str(file.parent),
            "inventory_file": str(file),
        }
        return merged(*filter(None, layers), magic)

    def definitions(self) -> Iterator[Map]:
        """Every set of variables that the user wrote, overridden or not."""
        for source in (*self.group_sources, *self.host_sources):
            yield from source.values()

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        return self.groups | {host: [host] for host in self.hosts}
