"""What slows inference at this moment: heat, a shortage of memory, and other users of the GPU or DLA."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from jetprov.errors import UnreadableOutput
from jetprov.facts.measurement_conditions import ThermalSurvey
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, ReadText

# Prints the name of each program that holds a matching device open.
_USERS = r"""
find /proc/[0-9]*/fd '(' -lname "$1" -o -lname "$2" ')' 2>/dev/null | cut -d/ -f3 | sort -un |
while read -r pid; do cat "/proc/$pid/comm" 2>/dev/null; done | sort -u
"""
_GPU = ("/dev/nvhost-ctrl-gpu", "/dev/nvgpu/igpu0/ctrl")
_DLA = ("/dev/nvhost-ctrl-nvdla0", "/dev/nvhost-ctrl-nvdla1")


@dataclass(frozen=True)
class Load:
    throttles: Sequence[str] = ()
    hottest: float | None = None
    available_percent: int | None = None
    gpu_users: Sequence[str] = ()
    dla_users: Sequence[str] = ()


class LoadSurvey:
    def __init__(self, reader: Reader) -> None:
        self._thermal = ThermalSurvey(reader)
        self._memory = reader.ask(ReadText("/proc/meminfo"))
        self._users = [reader.ask(Query(["sh", "-c", _USERS, "sh", *devices])) for devices in (_GPU, _DLA)]

    def load(self) -> Load:
        thermal, text = self._thermal.thermal(), self._memory.value or ""
        memory = {name: int(size) for name, size in re.findall(r"(?m)^(\w+): +(\d{1,18}) kB", text)}
        if not memory.get("MemTotal") or "MemAvailable" not in memory:
            raise UnreadableOutput("/proc/meminfo", text)
        gpu, dla = (
            reply.value.answer("the search for users of the GPU").splitlines() for reply in self._users
        )
        hottest = max(thermal.temperatures.values(), default=None)
        return Load(
            thermal.throttles or (), hottest, 100 * memory["MemAvailable"] // memory["MemTotal"], gpu, dla
        )
