"""What `adopt` writes: which variables boards share, and which a group has already decided."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from jetprov.findings import Finding
from jetprov.inventory.model import Inventory
from jetprov.parsing.values import Map, merged, source_text
from jetprov.report.format_values import visible

_VERSIONS = ("jetson_l4t", "jetson_kernel", "jetson_packages")
_PIN = "jetson_bsp_pin"
_ORDER = (*_VERSIONS, _PIN, "jetson_power_mode", "jetson_clocks", "jetson_fan_profile", "jetson_gates")


@dataclass
class Adopted:
    variables: dict[str, Any] = field(default_factory=dict)
    # Comments, by the variable that each is about. That need not be among the variables.
    comments: dict[str, str] = field(default_factory=dict)

    def text(self) -> str:
        """As a file of variables."""
        lines = []
        for name in _ORDER:
            if name in self.comments:
                # A board's words must not end the comment.
                lines.append(f"# {visible(' '.join(self.comments[name].split()))}\n")
            if name in self.variables:
                value = self.variables[name]
                flow = None if isinstance(value, dict | list) else False
                lines.append(
                    yaml.safe_dump({name: value}, default_flow_style=flow, sort_keys=False, width=200)
                )
        return "".join(lines)

    def defer_to(self, declared: Map) -> list[Finding]:
        """Leaves out what the host's groups declare. Returns a warning for each value that differs."""
        origins = {name: declared.key_origin(name) for name in declared if declared[name] is not None}
        if _PIN not in origins and (pinned := [name for name in _VERSIONS if name in origins]):
            # A declared version is pinned unless the group says otherwise.
            declared, origins[_PIN] = merged(declared, {_PIN: True}), origins[pinned[0]]
        findings = []
        for name in [name for name in self.variables if name in origins]:
            own, wanted = _plain(self.variables.pop(name)), _plain(declared[name])
            self.comments.pop(name, None)
            if own != wanted:
                message = (
                    f"{name} is {own} on this board, and was left out: {origins[name]} makes it {wanted}"
                )
                remedy = (
                    "An apply gives the board the group's value. To keep its own, declare it for the host."
                )
                self.comments[name] = f"{message}."
                findings.append(Finding("group-declares-otherwise", "warning", message, remedy))
        return findings


def declared_by_groups(inventory: Inventory, host: str, replaced: Collection[Path]) -> Map:
    """Without what is in the files that are about to be replaced."""
    gone = {path.resolve() for path in replaced}

    def staying(variables: Map) -> Map:
        kept = Map()
        for name, value in variables.items():
            origin = variables.key_origin(name)
            if not origin or Path(origin.source).resolve() not in gone:
                kept.put(name, value, origin, origin)
        return kept

    sources = [{group: staying(one) for group, one in source.items()} for source in inventory.group_sources]
    return merged(replace(inventory, group_sources=sources, host_sources=()).variables(host))


def take_shared(boards: Sequence[Adopted]) -> Adopted:
    """Moves what all the boards have alike out of each."""
    return Adopted(
        _take_alike([one.variables for one in boards]), _take_alike([one.comments for one in boards])
    )


def _take_alike(tables: Sequence[dict[str, Any]]) -> dict[str, Any]:
    alike = {
        name: value
        for name, value in tables[0].items()
        if all(name in one and one[name] == value for one in tables)
    }
    for table in tables:
        for name in alike:
            del table[name]
    return alike


def _plain(value: object) -> object:
    """A version is the same with and without quotes."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return str(value).lower() if isinstance(value, bool) else source_text(value)
