import statistics
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from jetprov.errors import UnreadableOutput
from jetprov.explain.contract import Explanation, Kind, counted
from jetprov.findings import Finding
from jetprov.jetson.tegrastats import Reading, parse_tegrastats
from jetprov.jetson.thermal import Thermal
from jetprov.rules.util import topics

_LOW_MEMORY = 0.05
_BUSY = 95


class Tegrastats(Kind):
    name = "tegrastats"
    title = "the output of tegrastats"
    sign = r"\bRAM \d+/\d+MB \(lfb"
    is_free_text = False

    def explain(self, text: str, command: str) -> Explanation:
        *whole, last = text.rstrip().split("\n")
        readings = parse_tegrastats("\n".join(whole or [last]))
        # Ctrl-C cuts the last line short.
        with suppress(UnreadableOutput):
            readings += parse_tegrastats(last) if whole else []
        hottest: dict[str, float] = {}
        for reading in readings:
            hottest |= {name: max(c, hottest.get(name, c)) for name, c in reading.temperatures.items()}
        values = {
            "readings": len(readings),
            "ram_total_mib": readings[0].ram_total_mib,
            "least_free_mib": min(one.ram_free_mib for one in readings),
            "most_swap_mib": max(one.swap_used_mib or 0 for one in readings),
            "cores": len(readings[-1].cpu_loads),
            "cores_off": list(readings[-1].cpu_loads).count(None),
            "busiest_core_load": _mean(_busiest_core(one) for one in readings),
            "gpu_load": _mean(one.gpu_load for one in readings),
            "gpu_mhz": max((one.gpu_mhz for one in readings if one.gpu_mhz is not None), default=None),
            "emc_mhz": max((one.emc_mhz for one in readings if one.emc_mhz is not None), default=None),
            "module_mw": _mean(one.module_mw for one in readings),
            "hottest": hottest,
        }
        thermal = {topics.thermal: Thermal(hottest, None, {})}
        return Explanation(values, list(_shows(values)), list(_findings(values)), dict(thermal.items()))


def _busiest_core(reading: Reading) -> int | None:
    return max((load for load in reading.cpu_loads if load is not None), default=None)


def _mean(figures: Iterable[int | None]) -> int | None:
    known = [figure for figure in figures if figure is not None]
    return round(statistics.mean(known)) if known else None


def _shows(values: Mapping[str, Any]) -> Iterator[str]:
    free = f"{values['least_free_mib']} of {values['ram_total_mib']} MiB"
    yield f"{counted(values['readings'], 'reading')}, with at least {free} free."
    online = f"{values['cores'] - values['cores_off']} of {values['cores']} cores are on"
    yield f"{online}, the busiest at {values['busiest_core_load']}%."
    load = "its load is not shown" if values["gpu_load"] is None else f"{values['gpu_load']}% busy"
    yield f"The GPU: {load}" + (f", at up to {values['gpu_mhz']} MHz." if values["gpu_mhz"] else ".")
    if values["hottest"]:
        name = max(values["hottest"], key=values["hottest"].get)
        yield f"The hottest sensor is {name}, at {values['hottest'][name]:g} C."
    if values["module_mw"] is not None:
        yield f"The module draws {values['module_mw'] / 1000:.1f} W."


def _findings(values: Mapping[str, Any]) -> Iterator[Finding]:
    if values["least_free_mib"] < _LOW_MEMORY * values["ram_total_mib"]:
        message = f"only {values['least_free_mib']} MiB of memory was left"
        yield Finding("low-memory", "warning", message, "The GPU shares it, and cannot use swap. Free some.")
    if values["cores_off"]:
        message = f"{values['cores_off']} of {values['cores']} cores are off, as in a reduced power mode"
        yield Finding("cores-off", "info", message, "See 'nvpmodel -q'; jetson_power_mode sets another.")
    if (
        values["gpu_load"] is not None
        and values["gpu_load"] < 50
        and (values["busiest_core_load"] or 0) >= _BUSY
    ):
        message = "a core is fully busy while the GPU mostly waits"
        remedy = "At a program's start, that is how compiling PTX looks: 'jetprov jit' names the library."
        yield Finding("cpu-bound", "info", message, remedy)
    if values["emc_mhz"] is None:
        message = "the clocks of the memory, the GPU and the DLA are shown only to root"
        yield Finding("not-root", "info", message, "Run 'sudo tegrastats' on the board itself.")
