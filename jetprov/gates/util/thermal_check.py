"""Keeps a hot board from being taken for a slow one."""

from collections.abc import Sequence
from dataclasses import replace

from jetprov.facts.measurement_conditions import power_conditions
from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.contract import Measurement
from jetprov.jetson.thermal import Thermal

_EXPLAINING = ("power_mode", "clocks_locked")


def under_conditions(
    taken: Measurement, bench: ProbeContext, spans: Sequence[tuple[Thermal, Thermal]], *, is_baseline: bool
) -> Measurement:
    """`spans` has the thermal state before and after each run. Throttled figures count only if they pass."""
    throttling = sorted({cause for before, after in spans for cause in after.throttling_since(before)})
    hottest = max((degrees for _, after in spans for degrees in after.temperatures.values()), default=None)
    conditions = bench.once("power", lambda: power_conditions(bench.board)) | {
        "temperature_c": hottest,
        "throttling": throttling,
        "overcurrent_events": spans[-1][1].events_since(spans[0][0]),
    }
    bench.note({"conditions": conditions})
    if throttling and (taken.status == "failed" or is_baseline):
        figure = taken.message if taken.status == "failed" else "no baseline can be taken"
        message = f"the board was throttling ({', '.join(throttling)}) at {hottest} C: {figure}"
        return Measurement("not_measured", None, message, "Let it cool, and check its fan and power supply.")
    if taken.status == "failed" and bench.baseline:
        then = bench.baseline.conditions
        moved = [name for name in _EXPLAINING if then.get(name) != conditions[name]]
        notes = [f"{name} was {then.get(name)} for the baseline, and is {conditions[name]}" for name in moved]
        return replace(taken, message="; ".join([taken.message, *notes]))
    return taken
