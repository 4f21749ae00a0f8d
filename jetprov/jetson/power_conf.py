"""nvpmodel.conf: a board's power modes. Ids differ between boards, so there is no table of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from jetprov.errors import JetprovError, UnreadableOutput

_HEADER = re.compile(r"<\s*(\w+)((?:\s+\w+=[^\s>]+)*)\s*>")


@dataclass(frozen=True)
class PowerMode:
    id: int
    name: str
    # By (parameter, argument), as in ("TPC_POWER_GATING", "TPC_PG_MASK").
    settings: Mapping[tuple[str, str], str]

    def needs_reboot_from(self, other: "PowerMode") -> bool:
        """The GPU takes a different power-gating mask only before its first use."""
        return any(
            argument.endswith("_PG_MASK") and other.settings.get((parameter, argument), value) != value
            for (parameter, argument), value in self.settings.items()
        )


@dataclass(frozen=True)
class PowerConf:
    modes: Mapping[int, PowerMode]
    default: int

    def find(self, wanted: str) -> PowerMode:
        """By name in any letter case, or by id."""
        for mode in self.modes.values():
            if mode.name.casefold() == wanted.casefold():
                return mode
        if wanted.isdecimal() and int(wanted) in self.modes:
            return self.modes[int(wanted)]
        known = ", ".join(f"{mode.name} ({mode.id})" for mode in self.modes.values())
        raise JetprovError(f"this board has no power mode '{wanted}'", f"Its modes are: {known}.")


def parse_conf(text: str) -> PowerConf:
    modes: dict[int, PowerMode] = {}
    default = None
    section = None
    settings: dict[tuple[str, str], str] = {}
    for raw in text.splitlines():
        line = raw.partition("#")[0].strip()
        try:
            if header := _HEADER.fullmatch(line):
                section = header[1]
                fields = dict(field.split("=", 1) for field in header[2].split())
                if section == "POWER_MODEL":
                    settings = {}
                    modes[int(fields["ID"])] = PowerMode(int(fields["ID"]), fields["NAME"], settings)
                elif section == "PM_CONFIG":
                    default = int(fields["DEFAULT"])
            elif line and (section is None or line.startswith("<")):
                raise ValueError(line)
            elif line and section == "POWER_MODEL":
                parameter, argument, value = line.split()
                settings[parameter, argument] = value
        except (KeyError, ValueError):
            raise UnreadableOutput("a line of nvpmodel.conf", raw) from None
    if not modes or default is None:
        raise UnreadableOutput("nvpmodel.conf, which needs a POWER_MODEL and a PM_CONFIG", text)
    return PowerConf(modes, default)
