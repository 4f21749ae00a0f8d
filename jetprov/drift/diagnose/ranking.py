"""From two boards' figures, states and loads to the gaps between them and their likely causes."""

import statistics
from collections.abc import Iterator, Sequence

from jetprov.drift.diagnose.search import noise
from jetprov.drift.diagnose.visit import PASSED, Measured
from jetprov.facts.load import Load
from jetprov.history.states import State
from jetprov.report.diagnosis_model import Cause, Figure
from jetprov.report.model import Difference

# These explain more than a busy or warm board does.
_BEFORE_LOAD = ("module", "l4t", "kernel", "firmware", "kernel_build", "power_mode", "clocks")
_HOTTER_DEGREES = 15
_SHORT_OF_MEMORY_PERCENT = 10
_VARIABLES = {"l4t": "jetson_l4t", "power_mode": "jetson_power_mode", "fan": "jetson_fan_profile"}


def figures_of(slow: Measured, good: Measured) -> list[Figure]:
    """Those that both boards have, the widest gap first. A gate without figures counts by its verdict."""
    shared = [name for name in slow.higher_is_better if name in slow.runs and name in good.runs]
    figures = [
        Figure(
            gate=name.gate,
            name=name.name,
            higher_is_better=slow.higher_is_better[name],
            slow=statistics.fmean(slow.runs[name]),
            good=statistics.fmean(good.runs[name]),
            noise=noise(slow.runs[name], good.runs[name]),
        )
        for name in shared
        if name.name != PASSED or not any(one.gate == name.gate and one != name for one in shared)
    ]
    return sorted(figures, key=lambda one: (gap(one) <= one.noise, -gap(one) / (abs(one.good) or 1)))


def gap(figure: Figure) -> float:
    """How much worse the slow board is."""
    return (figure.good - figure.slow) * (1 if figure.higher_is_better else -1)


def ranked(differences: Sequence[Difference], states: Sequence[State], loads: Sequence[Load]) -> list[Cause]:
    """The slow board comes first in `states` and `loads`, and is what `differences` have `found`."""
    causes = {
        one.key: Cause(key=one.key, slow=one.found, good=one.expected, diff=one.diff, message=one.message)
        for one in differences
        if one.status == "drifted"
    }
    for cause in causes.values():
        if cause.key in _VARIABLES and cause.good:
            cause.variables = {_VARIABLES[cause.key]: cause.good}
        elif cause.key == "clocks":
            cause.variables = {"jetson_clocks": cause.good == "locked"}
    slow, good = (state.values("live") for state in states)
    # `diff` tells of such a service only that it is enabled.
    extra = [
        Cause(key=key, slow="running")
        for key, value in slow.items()
        if value == "running" and key not in good and states[1].knows(key)
    ]
    of_load = list(_of_load(*loads))
    first = [cause for cause in of_load if cause.key == "throttling"]
    first += [cause for cause in causes.values() if cause.key in _BEFORE_LOAD]
    return [*first, *(cause for cause in (*of_load, *extra, *causes.values()) if cause not in first)]


def _of_load(slow: Load, good: Load) -> Iterator[Cause]:
    heat = [(load.hottest is not None and f"{load.hottest:g} C") or None for load in (slow, good)]
    if slow.throttles and not good.throttles:
        message = "Heat holds its clocks down. Check its fan, its heat sink and its enclosure"
        yield Cause(key="throttling", slow=f"{', '.join(slow.throttles)} at {heat[0]}", message=message)
    elif (
        slow.hottest is not None
        and good.hottest is not None
        and slow.hottest - good.hottest >= _HOTTER_DEGREES
    ):
        yield Cause(key="temperature", slow=heat[0], good=heat[1], message="It may throttle under load")
    left, usual = slow.available_percent, good.available_percent
    if left is not None and left < _SHORT_OF_MEMORY_PERCENT and (usual is None or usual >= 2 * max(left, 1)):
        shown = None if usual is None else f"{usual}% available"
        yield Cause(key="memory", slow=f"{left}% available", good=shown, message="The GPU shares this memory")
    for key, own, other in (
        ("gpu_users", slow.gpu_users, good.gpu_users),
        ("dla_users", slow.dla_users, good.dla_users),
    ):
        if set(own) - set(other):
            yield Cause(key=key, slow=", ".join(own), good=", ".join(other) or None)
