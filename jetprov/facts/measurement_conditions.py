"""What a figure depends on besides the software: heat, throttling, the power mode and the clocks."""

from jetprov.errors import JetprovError
from jetprov.facts.power import PowerSurvey
from jetprov.jetson import thermal
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query


class ThermalSurvey:
    def __init__(self, reader: Reader) -> None:
        self._listing = reader.ask(Query(["sh", "-c", f"grep -Hs . {' '.join(thermal.FILES)}; exit 0"]))

    def thermal(self) -> thermal.Thermal:
        return thermal.parse_thermal(self._listing.value.answer("reading the thermal zones"))


def power_conditions(reader: Reader) -> dict[str, object]:
    """Read anew, since the facts are from before the run's changes. What cannot be read is None."""
    power = PowerSurvey(reader)
    reader.flush()
    found: dict[str, object] = dict.fromkeys(("power_mode", "clocks_locked", "gpu_max_mhz", "cpu_max_mhz"))
    try:
        found["power_mode"] = power.mode().live_name
        clocks = power.clocks()
    except JetprovError as error:
        return found | {"unread": error.message}
    return found | {
        "clocks_locked": clocks.locked,
        "gpu_max_mhz": next((gpu.ceiling // 1_000_000 for gpu in clocks.gpus.values()), None),
        "cpu_max_mhz": max(clock.ceiling for clock in clocks.cpus.values()) // 1000,
    }
