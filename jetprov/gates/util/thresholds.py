"""Gates that hold noisy figures to limits or to a baseline, and repeat the measurement when in doubt."""

import json
import re
import statistics
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, Field

from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.gates.contract import ArgumentsT, BenchGate, Measurement
from jetprov.history.baselines import Baseline

Figures = Mapping[str, float]

# Twice the noise between runs that the rules are made for. A figure further from its limit is clear.
_CLEAR_MARGIN = 0.06
_ENOUGH_RUNS = 3
_STEADY_SPREAD = 0.005
_NOTICEABLY_WORSE = 0.10
# With this much room, a baseline would hide a real regression.
_STALE_MARGIN = 0.4
# Another run is begun only with time for this many of the longest so far.
_TIME_IN_HAND = 1.5


def _percent(value: object) -> float:
    number = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?%", str(value).strip(), re.ASCII)
    if not number or not float(number[1]):
        raise ValueError("write a percentage above zero with its sign, such as 10%")
    return float(number[1])


Percent = Annotated[float, BeforeValidator(_percent, json_schema_input_type=str)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Bound:
    figure: str
    limit: float
    at_least: bool = False
    # Where the limit comes from a baseline: its value.
    baseline: float | None = None

    def holds(self, figures: Figures, margin: float = 0) -> bool:
        room = figures[self.figure] - self.limit
        return (room if self.at_least else -room) >= margin * abs(self.limit)

    def describe(self, figures: Figures) -> str:
        value = figures[self.figure]
        if self.baseline:
            ratio = (value - self.baseline) / abs(self.baseline)
            shift = f"{ratio:+.1%} from the baseline of {self.baseline:.4g}"
            return f"{self.figure} is {value:.4g}, {shift} (limit {self.limit:.4g})"
        return f"{self.figure} is {value:.4g} (at {'least' if self.at_least else 'most'} {self.limit:.4g})"


def at_most(**limits: float | None) -> list[Bound]:
    return [Bound(figure, limit) for figure, limit in limits.items() if limit is not None]


def at_least(**limits: float | None) -> list[Bound]:
    return [Bound(figure, limit, at_least=True) for figure, limit in limits.items() if limit is not None]


def medians(runs: Sequence[Figures]) -> dict[str, float]:
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def repeat(
    bench: ProbeContext,
    take: Callable[[int], Figures],
    bounds: Sequence[Bound],
    steady: Sequence[str],
    most: int,
) -> list[Figures]:
    """As many runs as a verdict needs and time allows. The figures in `steady` are to become a baseline."""
    runs: list[Figures] = []
    longest = 0.0
    while True:
        left = bench.seconds_left
        runs.append(take(len(runs)))
        longest = max(longest, left - bench.seconds_left)
        has_time = bench.seconds_left > longest * _TIME_IN_HAND
        if not (len(runs) < most and has_time and _in_doubt(runs, bounds, steady)):
            return runs


def _in_doubt(runs: Sequence[Figures], bounds: Sequence[Bound], steady: Sequence[str]) -> bool:
    if len(runs) < _ENOUGH_RUNS:
        return bool(steady) or not all(bound.holds(run, _CLEAR_MARGIN) for bound in bounds for run in runs)
    middle = medians(runs)
    close = [
        one.figure for one in bounds if one.holds(middle, _CLEAR_MARGIN) != one.holds(middle, -_CLEAR_MARGIN)
    ]
    series = [[run[name] for run in runs] for name in (*steady, *close)]
    return any(max(values) - min(values) > _STEADY_SPREAD * abs(max(values)) for values in series)


class FigureGate(BenchGate[ArgumentsT]):
    """Its figure is that of the first limit that breaks, or else of the first limit."""

    # An audit then compares its main figure between boards.
    measures_speed = True

    @property
    @abstractmethod
    def bounds(self) -> list[Bound]:
        """The absolute ones."""

    @property
    @abstractmethod
    def compared(self) -> Mapping[str, bool]:
        """The figures that `max_regression` holds to the baseline, and whether higher is better."""

    @property
    def limit(self) -> float | None:
        return self.bounds[0].limit if self.bounds else None

    def subject_of(self, *arguments: str) -> str | None:
        """A baseline's subject, from the arguments that say what is measured."""
        values = {name: getattr(self.arguments, name) for name in arguments}
        return json.dumps({"type": self.name, **values}, sort_keys=True) if self.compared else None

    def got_worse(self, earlier: Measurement, later: Measurement) -> bool:
        before, after = (one.details.get("figures", {}) for one in (earlier, later))
        if not before or not after:
            return bool(before)
        # A figure may move as it likes within its limits.
        broken = [(bound.figure, bound.at_least) for bound in self.bounds if not bound.holds(after)]
        return any(
            not _relative(name, before[name], higher, _NOTICEABLY_WORSE).holds(after)
            for name, higher in (*self.compared.items(), *broken)
        )

    def judge(
        self, bench: ProbeContext, take: Callable[[int], Figures], percent: float | None, repeats: int
    ) -> Measurement:
        """`take` makes the run of that number."""
        compared, baseline = self.compared, bench.baseline
        bounds = [*_against(baseline, compared, (percent or 0) / 100), *self.bounds]
        needed = [*compared, *(bound.figure for bound in bounds)]

        def checked(number: int) -> Figures:
            figures = take(number)
            if missing := [name for name in needed if name not in figures]:
                raise Skipped(f"this board does not report {missing[0]}", "Hold another figure to a limit.")
            return figures

        runs = repeat(bench, checked, bounds, [] if baseline else list(compared), repeats)
        figures = medians(runs)
        bench.note(
            {"figures": figures, "runs": runs} | ({"baseline": baseline.model_dump()} if baseline else {})
        )
        if self.measures_speed:
            name, higher = next(iter([*compared.items(), *((one.figure, one.at_least) for one in bounds)]))
            bench.note({"speed": {"figure": name, "higher_is_better": higher}})
        broken = [bound for bound in bounds if not bound.holds(figures)]
        said = [bound.describe(figures) for bound in broken or bounds]
        if not broken and not baseline:
            said += [f"{name} is {figures[name]:.4g}, a new baseline" for name in compared]
        if not broken and any(one.baseline and one.holds(figures, _STALE_MARGIN) for one in bounds):
            said.append("--accept-regression would make this better figure the baseline")
        first = next(iter(broken or bounds), None)
        regressed = any(bound.baseline is not None for bound in broken)
        return Measurement(
            "failed" if broken else "passed",
            figures[first.figure if first else needed[0]],
            "; ".join(said),
            "If that is intended, run again with --accept-regression." if regressed else "",
            limit=first.limit if first else None,
        )


def _against(baseline: Baseline | None, compared: Mapping[str, bool], tolerance: float) -> list[Bound]:
    if baseline is None:
        return []
    if missing := [name for name in compared if name not in baseline.figures]:
        raise Skipped(
            f"the baseline has no {missing[0]}", "Take a new one, with --gates --accept-regression."
        )
    return [_relative(name, baseline.figures[name], higher, tolerance) for name, higher in compared.items()]


def _relative(figure: str, value: float, higher_is_better: bool, tolerance: float) -> Bound:
    slack = abs(value) * tolerance
    return Bound(figure, value - slack if higher_is_better else value + slack, higher_is_better, value)
