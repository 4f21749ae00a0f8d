"""`jetson_clocks --show`. The script exits 0 whatever happens, so only reading back tells what it did."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from jetprov.errors import JetprovError, UnreadableOutput

PROGRAM = "/usr/bin/jetson_clocks"

_ROW = re.compile(r"(cpu\d+|GPU|gpu-[\w-]+|EMC):? +(.*)")
_ONLINE = re.compile(r"^Online CPUs: *(\d{1,3}(?:[,-]\d{1,3})*)\b", re.MULTILINE)


@dataclass(frozen=True)
class Clock:
    floor: int
    ceiling: int
    locked: bool


@dataclass(frozen=True)
class Clocks:
    """Online cores only: those that are off keep a range whatever is done."""

    cpus: Mapping[str, Clock]
    gpus: Mapping[str, Clock]
    memory: Clock

    @property
    def free(self) -> list[str]:
        domains = {**self.cpus, **self.gpus, "EMC": self.memory}
        return [name for name, clock in domains.items() if not clock.locked]

    @property
    def locked(self) -> bool:
        return not self.free

    @property
    def partly_locked(self) -> bool:
        """In a low mode the CPU or the GPU alone can have one step only, which proves nothing."""
        return self.memory.locked or self.free == ["EMC"]


def _online_cores(listing: str) -> set[str]:
    spans = [span.partition("-") for span in listing.split(",")]
    return {f"cpu{core}" for first, _, last in spans for core in range(int(first), int(last or first) + 1)}


def parse_show(output: str) -> Clocks:
    if "as a root user" in output:
        raise JetprovError("jetson_clocks shows the clocks to root only", "Add 'become: true'.")
    found = {}
    for line in output.splitlines():
        if row := _ROW.fullmatch(line):
            found[row[1]] = dict(re.findall(r"(\w+)=(\S*)", row[2]))
    online = _ONLINE.search(output)
    try:
        cores = _online_cores(online[1] if online else "")
        cpus = {name: _clock(found[name]) for name in sorted(cores, key=lambda name: int(name[3:]))}
        gpus = {name: _clock(fields) for name, fields in found.items() if name.lower().startswith("gpu")}
        memory = _clock(found["EMC"])
    except (KeyError, ValueError):
        raise UnreadableOutput("jetson_clocks --show", output) from None
    if not gpus:
        raise UnreadableOutput("jetson_clocks --show, which lists no GPU", output)
    return Clocks(cpus, gpus, memory)


def _clock(fields: Mapping[str, str]) -> Clock:
    floor, ceiling = int(fields["MinFreq"]), int(fields["MaxFreq"])
    override = fields.get("FreqOverride")
    return Clock(floor, ceiling, floor == ceiling if override is None else int(override) == 1)
