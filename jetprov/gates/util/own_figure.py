"""What the gates share whose figure comes from the user's own program."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from pydantic import Field, FiniteFloat, model_validator

from jetprov.facts.measurement_conditions import ThermalSurvey
from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.contract import GateArguments, Measurement
from jetprov.gates.util.thermal_check import under_conditions
from jetprov.gates.util.thresholds import Bound, FigureGate, Figures, Percent, at_least, at_most


class OwnFigureArguments(GateArguments):
    figure: str | None = None
    max: FiniteFloat | None = Field(None, description="The highest that `figure` may be.")
    min: FiniteFloat | None = Field(None, description="The lowest that `figure` may be.")
    max_regression: Percent | None = Field(
        None, description="How much worse than the board's baseline `figure` may be, such as `10%`."
    )
    higher_is_better: bool | None = Field(None, description="Which way is worse. `max_regression` needs it.")
    repeats: int = Field(1, ge=1, le=25, description="The most runs, for a baseline or a figure in doubt.")

    @model_validator(mode="after")
    def _is_whole(self) -> "OwnFigureArguments":
        has_limit = any(limit is not None for limit in (self.max, self.min, self.max_regression))
        if has_limit != (self.figure is not None):
            raise ValueError("'figure' and a limit (max, min or max_regression) need each other")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("'min' is above 'max', so no figure could pass")
        if self.max_regression and self.higher_is_better is None:
            raise ValueError("with 'max_regression', set 'higher_is_better' to true or false")
        return self


OwnFigureT = TypeVar("OwnFigureT", bound=OwnFigureArguments)


class OwnFigureGate(FigureGate[OwnFigureT]):
    @property
    def bounds(self) -> list[Bound]:
        return at_most(figure=self.arguments.max) + at_least(figure=self.arguments.min)

    @property
    def compared(self) -> Mapping[str, bool]:
        return {"figure": bool(self.arguments.higher_is_better)} if self.arguments.max_regression else {}

    def judge_figure(self, bench: ProbeContext, take: Callable[[], float]) -> Measurement:
        spans = []

        def run(number: int) -> Figures:
            cool = ThermalSurvey(bench.board)
            figure = take()
            spans.append((cool.thermal(), ThermalSurvey(bench.board).thermal()))
            return {"figure": figure}

        taken = self.judge(bench, run, self.arguments.max_regression, self.arguments.repeats)
        return under_conditions(taken, bench, spans, is_baseline=bool(self.compared) and not bench.baseline)
