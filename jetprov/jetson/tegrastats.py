"""tegrastats, in the formats of L4T r32 to r39. Fields come and go with the release and the user."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jetprov.errors import UnreadableOutput
from jetprov.jetson.thermal import is_real_temperature

PROGRAM = "/usr/bin/tegrastats"

_N = r"(\d{1,9})"
_RAM = re.compile(rf"\bRAM {_N}/{_N}MB \(lfb {_N}x{_N}([kM])B\)")
_CPU = re.compile(r"\bCPU \[([^\]]*)\]")
_CORE = re.compile(rf"{_N}%(?:@{_N})?")
_GPU = re.compile(rf"\bGR3D_FREQ (?:{_N}%)?(?:@\[?(\d{{1,9}}(?:,\d{{1,9}})*))?")
_TEMPERATURE = re.compile(r"(?<!\S)(\w+)@(-?\d{1,4}(?:\.\d+)?)C")
_RAIL = re.compile(rf"(?<!\S)(\w+) {_N}(?:mW)?/\d+(?:mW)?(?:/\d+mW)?(?!\S)")
_WHOLE_MODULE = ("POM_5V_IN", "VDD_IN", "VIN")


@dataclass(frozen=True)
class Reading:
    ram_used_mib: int
    ram_total_mib: int
    largest_free_block_kib: int
    swap_used_mib: int | None
    # In percent. None is a core that is off.
    cpu_loads: Sequence[int | None]
    gpu_load: int | None
    gpu_mhz: int | None
    emc_mhz: int | None
    # In lower case, without the sensors that are powered down or constant.
    temperatures: Mapping[str, float]
    rails_mw: Mapping[str, int]

    @property
    def ram_free_mib(self) -> int:
        return self.ram_total_mib - self.ram_used_mib

    @property
    def module_mw(self) -> int | None:
        """AGX Xavier and AGX Orin have no rail for the whole module."""
        return next((self.rails_mw[rail] for rail in _WHOLE_MODULE if rail in self.rails_mw), None)


def parse_tegrastats(output: str) -> list[Reading]:
    readings = [_reading(line) for line in output.splitlines() if line.strip()]
    if not readings:
        raise UnreadableOutput("tegrastats", output)
    return readings


def _reading(line: str) -> Reading:
    ram, cpu, gpu = _RAM.search(line), _CPU.search(line), _GPU.search(line)
    cores = {word: _CORE.fullmatch(word) for word in cpu[1].split(",")} if cpu else {}
    if not ram or not cpu or not all(core or word == "off" for word, core in cores.items()):
        raise UnreadableOutput("tegrastats", line)
    temperatures = {name.lower(): float(degrees) for name, degrees in _TEMPERATURE.findall(line)}
    return Reading(
        ram_used_mib=int(ram[1]),
        ram_total_mib=int(ram[2]),
        largest_free_block_kib=int(ram[4]) * (1024 if ram[5] == "M" else 1) if int(ram[3]) else 0,
        swap_used_mib=_number(rf"\bSWAP {_N}/", line),
        cpu_loads=[int(core[1]) if (core := cores[word]) else None for word in cpu[1].split(",")],
        gpu_load=int(gpu[1]) if gpu and gpu[1] else None,
        gpu_mhz=max(map(int, gpu[2].split(","))) if gpu and gpu[2] else None,
        emc_mhz=_number(rf"\bEMC_FREQ \d+%@{_N}", line),
        temperatures={
            name: value for name, value in temperatures.items() if is_real_temperature(name, value)
        },
        rails_mw={name: int(power) for name, power in _RAIL.findall(line) if name != "NC"},
    )


def _number(pattern: str, line: str) -> int | None:
    found = re.search(pattern, line)
    return int(found[1]) if found else None
