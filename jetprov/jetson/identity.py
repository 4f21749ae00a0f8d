"""Which module is this? From the device tree, with the flash record to settle what that leaves open."""

import re
from dataclasses import dataclass

from jetprov.errors import UnreadableOutput
from jetprov.jetson.catalogue import MODULES, SOCS

_SOC = re.compile(r"nvidia,(tegra\d+)")
# The module follows the carrier; an AGX Orin that emulates a smaller module counts as that one.
_MODULE = re.compile(r"[^+]*\+(?:p\d{4}-\d{4}-as-)?(p\d{4}-\d{4})(?:-.*)?")
_SPEC = re.compile(r"(\d{4})-[^-]*-(\d{4}|)-.*")
_WITHOUT_PART_NUMBER = {"nvidia,jetson-xavier-industrial": "p2888-0008"}
# One device tree serves every AGX Xavier but the Industrial.
_STANDS_FOR_ITS_FAMILY = "p2888-0001"


@dataclass(frozen=True)
class Identity:
    soc: str
    part_number: str | None
    module: str | None
    sm: int | None
    dla_cores: int | None


def flashed_part_number(boot_control: str) -> str | None:
    """The module named by TNSPEC in nv_boot_control.conf. None where that names none, as before flashing."""
    for line in boot_control.splitlines():
        key, *value = line.split() or [""]
        if key == "TNSPEC" and value:
            if spec := _SPEC.fullmatch(value[0]):
                return f"p{spec[1]}-{spec[2]}" if spec[2] else None
            if not value[0].endswith(".default"):
                raise UnreadableOutput("TNSPEC in /etc/nv_boot_control.conf", line)
    return None


def flashed_board_name(boot_control: str) -> str | None:
    """The flash configuration in TNSPEC, which is a vendor's name on most third-party carriers."""
    match = re.search(r"^TNSPEC\s+\d{4}(?:-[^-\s]*){5}-(\S+)-", boot_control, re.MULTILINE)
    return match[1] if match else None


def identify(compatible: str, flashed: str | None = None) -> Identity | None:
    """None for a machine that is no Jetson. `flashed` is only believed where the device tree agrees."""
    entries = compatible.strip("\0\n").split("\0")
    soc = next((match[1] for match in map(_SOC.fullmatch, entries) if match), None)
    if soc is None:
        return None
    listed = [match[1] for match in map(_MODULE.fullmatch, entries) if match]
    listed += [_WITHOUT_PART_NUMBER[entry] for entry in entries if entry in _WITHOUT_PART_NUMBER]
    part_number = listed[0] if listed else flashed
    if flashed and (flashed in listed or (part_number == _STANDS_FOR_ITS_FAMILY and flashed[:5] == "p2888")):
        part_number = flashed
    module, chip = MODULES.get(part_number or ""), SOCS.get(soc)
    dla_cores = module.dla_cores if module else chip.dla_cores if chip else None
    return Identity(soc, part_number, module.name if module else None, chip.sm if chip else None, dla_cores)
