"""The `profile_switch` gate: what does selecting an optimization profile cost?"""

from collections.abc import Mapping, Sequence

from pydantic import Field, model_validator

from jetprov.facts.measurement_conditions import ThermalSurvey
from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.gates.contract import Measurement
from jetprov.gates.util.tensorrt_api import BindingsArguments, Cycle, time_switches
from jetprov.gates.util.thermal_check import under_conditions
from jetprov.gates.util.thresholds import Bound, FigureGate, Figures, Percent, Positive, at_most
from jetprov.gates.util.trtexec_runner import installed_release
from jetprov.tensorrt.releases import dotted


class ProfileSwitchArguments(BindingsArguments):
    max_ms: Positive | None = Field(
        None, description="The limit of a switch: the call, and what it adds to the next inference."
    )
    max_enqueue_ms: Positive | None = Field(None, description="The limit of the enqueue after a switch.")
    max_regression: Percent | None = Field(
        None, description="How much longer than the baseline a switch with its inference may take: `10%`."
    )
    iterations: int = Field(15, ge=1, le=10_000, description="The switches in a run.")
    repeats: int = Field(3, ge=1, le=25, description="The most runs, for a baseline or a figure in doubt.")

    @model_validator(mode="after")
    def _can_fail(self) -> "ProfileSwitchArguments":
        if not (self.max_ms or self.max_enqueue_ms or self.max_regression):
            raise ValueError("give a limit: max_ms, max_enqueue_ms or max_regression")
        return self


class ProfileSwitch(FigureGate[ProfileSwitchArguments]):
    """Times `set_optimization_profile_async` and the inference after it. Its figure is the cost in ms."""

    name = "profile_switch"
    Arguments = ProfileSwitchArguments

    @property
    def bounds(self) -> list[Bound]:
        return at_most(switch_ms=self.arguments.max_ms, enqueue_ms=self.arguments.max_enqueue_ms)

    @property
    def compared(self) -> Mapping[str, bool]:
        # A healthy switch takes next to no time, and a percentage of that is noise.
        return {"cycle_ms": False} if self.arguments.max_regression else {}

    @property
    def baseline_subject(self) -> str | None:
        return self.subject_of("engine")

    def probe(self, bench: ProbeContext) -> Measurement:
        wanted = self.arguments
        release = installed_release(bench, wanted.engine)
        if release < (7, 2):
            raise Skipped(
                f"TensorRT {dotted(release)} has no set_optimization_profile_async",
                "Give this board other gates, or mark this one 'optional: true'.",
            )
        spans = []

        def take(number: int) -> Figures:
            cool = ThermalSurvey(bench.board)
            patterns = time_switches(bench, wanted, wanted.iterations).patterns
            spans.append((cool.thermal(), ThermalSurvey(bench.board).thermal()))
            each = {name: _worst(list(map(_figures, cycles))) for name, cycles in patterns.items()}
            bench.note({"patterns": each})
            return _worst(list(each.values()))

        taken = self.judge(bench, take, wanted.max_regression, wanted.repeats)
        return under_conditions(taken, bench, spans, is_baseline=bool(self.compared) and not bench.baseline)


def _worst(each: Sequence[Figures]) -> Figures:
    """Figure by figure, since the slowest switch need not have the slowest enqueue."""
    return {name: max(figures[name] for figures in each) for name in each[0]}


def _figures(cycle: Cycle) -> dict[str, float]:
    """TensorRT leaves part of a switch's work to the next enqueue."""
    deferred = max(cycle.first_ms - cycle.steady_ms, 0)
    figures = {"switch_ms": cycle.call_ms + deferred, "cycle_ms": cycle.call_ms + cycle.first_ms}
    return {name: round(value, 4) for name, value in (figures | cycle.model_dump()).items()}
