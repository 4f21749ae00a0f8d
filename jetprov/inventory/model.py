"""An inventory once it is loaded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jetprov.errors import Origin
from jetprov.inventory.patterns import select_hosts
from jetprov.language.values import Map, merged, origin_of

# What one source says about each group, or about each host.
Variables = Mapping[str, Map]


@dataclass(frozen=True)
class Inventory:
    path: Path
    hosts: list[str]
    groups: dict[str, list[str]]
    # Each host's groups and each kind of source, from low to high precedence. The inventory file is first.
    memberships: Mapping[str, Sequence[str]]
    group_sources: Sequence[Variables]
    host_sources: Sequence[Variables]

    def select(self, pattern: str, origin: Origin | None = None) -> list[str]:
        return select_hosts(pattern, self._members, origin or origin_of(pattern))

    def variables(self, host: str) -> Mapping[str, object]:
        """A host's variables, not yet rendered."""
        groups = [group for group in self.memberships[host] if group != "all"]
        inline, *folders = self.group_sources
        layers = [
            *(inline.get(group) for group in ("all", *groups)),
            *(folder.get("all") for folder in folders),
            *(folder.get(group) for folder in folders for group in groups),
            *(source.get(host) for source in self.host_sources),
        ]
        is_address = host.replace(".", "").isdigit() or ":" in host
        magic = {
            "inventory_hostname": host,
            "inventory_hostname_short": host if is_address else host.partition(".")[0],
            "group_names": sorted(groups),
            "groups": self.groups,
            **self._location,
        }
        return merged(*filter(None, layers), magic)

    def definitions(self) -> Iterator[Map]:
        """Every set of variables that the user wrote, overridden or not."""
        for source in (*self.group_sources, *self.host_sources):
            yield from source.values()

    @cached_property
    def _location(self) -> dict[str, str]:
        path = self.path.absolute()
        return {"inventory_dir": str(path.parent), "inventory_file": str(path)}

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        return self.groups | {host: [host] for host in self.hosts}
