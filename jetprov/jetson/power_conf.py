"""nvpmodel.conf: a board's power modes. Ids differ between boards, so there is no table of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from jetprov.errors import JetprovError, UnreadableOutput

_HEADER = re.compile(r"<\s*(\w+)((?:\s+\w+=[^\s>]+)*)\s*>")


class UnreadableConf(UnreadableOutput):
    def __init__(self, what: str, text: str, line: int = 0) -> None:
        super().__init__(what, text)
        self.line = line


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
    # On r32, and only for modules whose fan nvpmodel controls.
    default_fan: str | None = None

    @property
    def cores(self) -> list[int]:
        """The CPU cores that any mode turns on or off."""
        arguments = {argument for mode in self.modes.values() for _, argument in mode.settings}
        return sorted(int(core[1]) for name in arguments if (core := re.fullmatch(r"CORE_([0-9]+)", name)))

    def find(self, wanted: str, owner: str = "this board") -> PowerMode:
        """By name in any letter case, or by id."""
        for mode in self.modes.values():
            if mode.name.casefold() == wanted.casefold():
                return mode
        if wanted.isdecimal() and int(wanted) in self.modes:
            return self.modes[int(wanted)]
        known = ", ".join(f"{mode.name} ({mode.id})" for mode in self.modes.values())
        raise JetprovError(f"{owner} has no power mode '{wanted}'", f"Its modes are: {known}.")


def parse_conf(text: str, *, strict: bool = False) -> PowerConf:
    """`strict` refuses a setting that no PARAM section defines, on which nvpmodel crashes."""
    modes: dict[int, PowerMode] = {}
    default = default_fan = section = None
    defined: set[tuple[str, str]] = set()
    fields: dict[str, str] = {}
    settings: dict[tuple[str, str], str] = {}
    for number, raw in enumerate(text.splitlines(), 1):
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
                elif section == "FAN_CONFIG":
                    default_fan = fields["DEFAULT"]
            elif line and (section is None or line.startswith("<")):
                raise ValueError(line)
            elif line and section == "PARAM":
                defined.add((fields["NAME"], line.split()[0].removesuffix("_KNEXT")))
            elif line and section == "POWER_MODEL":
                parameter, argument, value = line.split()
                if strict and (parameter, argument) not in defined:
                    raise UnreadableConf("a setting that no PARAM section above it defines", raw, number)
                settings[parameter, argument] = value
        except (KeyError, ValueError):
            raise UnreadableConf("a line of nvpmodel.conf", raw, number) from None
    if default is None or default not in modes:
        raise UnreadableConf("nvpmodel.conf, which needs a PM_CONFIG whose DEFAULT is one of its modes", text)
    return PowerConf(modes, default, default_fan)
