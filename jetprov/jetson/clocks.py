"""The clocks, from sysfs or `jetson_clocks --show`. That script exits 0 whatever happens to a lock."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jetprov.errors import JetprovError, UnreadableOutput

PROGRAM = "/usr/bin/jetson_clocks"

_CPUS = "/sys/devices/system/cpu"
_DEVFREQ = "/sys/class/devfreq"
_EMC = "/sys/kernel/debug/bpmp/debug/clk/emc"
# Each of these is at the first of its paths that the board has. r39 has bwmgr, and the last paths are Nano's.
_MEMORY_FLOOR = (
    f"{_DEVFREQ}/bwmgr/min_freq",
    f"{_EMC}/min_rate",
    "/sys/kernel/debug/tegra_bwmgr/emc_min_rate",
)
_MEMORY_TOP = (f"{_DEVFREQ}/bwmgr/max_freq", f"{_EMC}/max_rate", "/sys/kernel/debug/tegra_bwmgr/emc_max_rate")
_MEMORY_LOCK = (f"{_EMC}/mrq_rate_locked", "/sys/kernel/debug/clk/override.emc/clk_state")
_MEMORY_CAP = ("/sys/kernel/nvpmodel_emc_cap/emc_iso_cap", "/sys/kernel/nvpmodel_clk_cap/emc")
FILES = (
    f"{_CPUS}/online",
    f"{_CPUS}/cpu[0-9]*/cpufreq/scaling_m[ia][nx]_freq",
    *(f"{_DEVFREQ}/{gpu}/m[ia][nx]_freq" for gpu in ("*.gpu", "*.g[apv]1[01]b", "gpu-*")),
    *(*_MEMORY_FLOOR, *_MEMORY_TOP, *_MEMORY_LOCK, *_MEMORY_CAP),
)

_ROW = re.compile(r"(cpu\d+|GPU|gpu-[\w-]+|EMC):? +(.*)")
_CORES = r"\d{1,3}(?:[,-]\d{1,3})*"
_ONLINE = re.compile(rf"^Online CPUs: *({_CORES})\b", re.MULTILINE)


@dataclass(frozen=True)
class Clock:
    floor: int
    ceiling: int
    locked: bool


@dataclass(frozen=True)
class Clocks:
    """Online cores only: those that are off keep a range whatever is done."""

    cpus: Mapping[str, Clock]
    # Empty until the GPU has been powered up once.
    gpus: Mapping[str, Clock]
    memory: Clock

    @property
    def free(self) -> list[str]:
        domains = {**self.cpus, **self.gpus, "EMC": self.memory}
        return [name for name, clock in domains.items() if not clock.locked] + ["GPU"] * (not self.gpus)

    @property
    def locked(self) -> bool:
        return not self.free

    @property
    def partly_locked(self) -> bool:
        """In a low mode the CPU or the GPU alone can have one step only, which proves nothing."""
        return self.memory.locked or self.free == ["EMC"]


def _online_cores(listing: str) -> list[str]:
    spans = [span.partition("-") for span in listing.split(",")]
    return [f"cpu{core}" for first, _, last in spans for core in range(int(first), int(last or first) + 1)]


def parse_files(listing: str) -> Clocks:
    """From `grep -H .` over `FILES`."""
    values = dict(line.rpartition(":")[::2] for line in listing.splitlines())

    def scaled(prefix: str) -> Clock:
        floor, ceiling = (int(values[f"{prefix}{end}_freq"]) for end in ("min", "max"))
        return Clock(floor, ceiling, floor == ceiling)

    def first(paths: Sequence[str]) -> int:
        return next((int(values[path]) for path in paths if path in values), 0)

    devices = [
        path.split("/")[-2] for path in values if path.startswith(_DEVFREQ) and path.endswith("max_freq")
    ]
    try:
        online = re.fullmatch(_CORES, values[f"{_CPUS}/online"])
        cpus = {
            name: scaled(f"{_CPUS}/{name}/cpufreq/scaling_")
            for name in _online_cores(online[0] if online else "")
        }
        clocks = {name: scaled(f"{_DEVFREQ}/{name}/") for name in devices}
        floor, top, cap, lock = map(first, (_MEMORY_FLOOR, _MEMORY_TOP, _MEMORY_CAP, _MEMORY_LOCK))
    except (KeyError, ValueError):
        raise UnreadableOutput("the clocks in sysfs", listing) from None
    manager = clocks.pop("bwmgr", None)
    if not manager and not values.keys() & _MEMORY_LOCK:
        raise UnreadableOutput("the clocks in sysfs, which lack the memory's; is debugfs mounted?", listing)
    gpus = {name if name.startswith("gpu-") else "GPU": clock for name, clock in clocks.items()}
    return Clocks(
        cpus, gpus, Clock(floor, min(top, cap or top), lock == 1 or bool(manager and manager.locked))
    )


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
        cpus = {name: _clock(found[name]) for name in cores}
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
