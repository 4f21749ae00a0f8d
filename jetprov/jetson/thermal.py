"""Temperatures, throttling and over-current events, from sysfs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jetprov.errors import UnreadableOutput

FILES = (
    "/sys/class/thermal/thermal_zone*/type",
    "/sys/class/thermal/thermal_zone*/temp",
    "/sys/class/thermal/cooling_device*/type",
    "/sys/class/thermal/cooling_device*/cur_state",
    "/sys/class/hwmon/hwmon*/oc?_event_cnt",
)

# Fans and network chips are cooling devices too, and idle above 0.
_THROTTLES = re.compile(r"cpufreq-cpu\d+|.*-throttle-alert|[cg]pu-balanced")
# Under-voltage and average power. The third, instantaneous power, fires all the time on healthy boards.
_COSTLY_EVENTS = ("oc1", "oc2")


@dataclass(frozen=True)
class Thermal:
    temperatures: Mapping[str, float]
    # The cooling devices that hold a clock down. None where the kernel shows none of that kind.
    throttles: Sequence[str] | None
    # Since boot. Only Orin and Thor count them.
    overcurrent_events: Mapping[str, int]

    def events_since(self, earlier: "Thermal") -> dict[str, int]:
        before = earlier.overcurrent_events
        return {name: count - before.get(name, count) for name, count in self.overcurrent_events.items()}

    def throttling_since(self, earlier: "Thermal") -> list[str]:
        events = self.events_since(earlier)
        fired = [f"over-current {name}" for name in _COSTLY_EVENTS if events.get(name)]
        return sorted({*(earlier.throttles or ()), *(self.throttles or ()), *fired})


def is_real_temperature(sensor: str, degrees: float) -> bool:
    """A sensor that is powered down reads -256, and the PMIC's is a constant."""
    return degrees > -200 and not sensor.lower().startswith("pmic")


def parse_thermal(listing: str) -> Thermal:
    """From `path:value` lines of `FILES`. A zone that is powered down may have no temperature."""
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    for line in listing.splitlines():
        row = re.fullmatch(r"(/sys/[^:]+)/(?:(type):(.*)|(\w+):(-?\d{1,18}))", line)
        if not row:
            raise UnreadableOutput("the board's thermal state", line)
        folders[row[1]][row[2] or row[4]] = row[3] if row[2] else row[5]
    typed = [files for files in folders.values() if "type" in files]
    zones = {files["type"]: int(files["temp"]) / 1000 for files in typed if "temp" in files}
    coolers = [files for files in typed if "cur_state" in files and _THROTTLES.fullmatch(files["type"])]
    counts = {name: text for files in folders.values() for name, text in files.items() if name[:2] == "oc"}
    return Thermal(
        {name: degrees for name, degrees in zones.items() if is_real_temperature(name, degrees)},
        [files["type"] for files in coolers if int(files["cur_state"])] if coolers else None,
        {name[:3]: int(count) for name, count in counts.items()},
    )
