"""The `command` gate: the user's own check, or benchmark."""

import hashlib
import math
import re
from collections.abc import Mapping

from pydantic import Field, FiniteFloat, field_validator, model_validator

from jetprov.argument_types import AnyPath, CommandLine
from jetprov.errors import JetprovError, excerpt
from jetprov.facts.measurement_conditions import ThermalSurvey
from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.contract import GateArguments, Measurement
from jetprov.gates.util.thermal_check import under_conditions
from jetprov.gates.util.thresholds import Bound, FigureGate, Figures, Percent, at_least, at_most
from jetprov.remote.reads import Outcome


class CommandGateArguments(GateArguments):
    cmd: CommandLine = Field(description="A shell command that exits 0 when all is well.")
    chdir: AnyPath | None = Field(None, description="The folder to run in.")
    figure: str | None = Field(
        None,
        description="A regular expression whose one group is a number. Its last match in the output counts.",
    )
    max: FiniteFloat | None = Field(None, description="The highest that `figure` may be.")
    min: FiniteFloat | None = Field(None, description="The lowest that `figure` may be.")
    max_regression: Percent | None = Field(
        None, description="How much worse than the board's baseline `figure` may be, such as `10%`."
    )
    higher_is_better: bool | None = Field(None, description="Which way is worse. `max_regression` needs it.")
    repeats: int = Field(1, ge=1, le=25, description="The most runs, for a baseline or a figure in doubt.")

    @field_validator("figure")
    @classmethod
    def _has_one_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError(r"put one pair of brackets round the number, as in 'fps: ([\d.]+)'")
        except (re.error, OverflowError) as error:
            raise ValueError(f"this is not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _is_whole(self) -> "CommandGateArguments":
        has_limit = any(limit is not None for limit in (self.max, self.min, self.max_regression))
        if has_limit != (self.figure is not None):
            raise ValueError("'figure' and a limit (max, min or max_regression) need each other")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("'min' is above 'max', so no figure could pass")
        if self.max_regression and self.higher_is_better is None:
            raise ValueError("with 'max_regression', set 'higher_is_better' to true or false")
        return self


class CommandGate(FigureGate[CommandGateArguments]):
    """Passes when a command exits 0. Its figure is the exit code, or a number that the command prints."""

    name = "command"
    Arguments = CommandGateArguments

    @property
    def bounds(self) -> list[Bound]:
        return at_most(figure=self.arguments.max) + at_least(figure=self.arguments.min)

    @property
    def compared(self) -> Mapping[str, bool]:
        return {"figure": bool(self.arguments.higher_is_better)} if self.arguments.max_regression else {}

    @property
    def limit(self) -> float | None:
        return super().limit if self.arguments.figure else 0

    @property
    def baseline_subject(self) -> str | None:
        """Hashed, since a command may hold a secret."""
        subject = self.subject_of("cmd", "chdir", "figure")
        return subject and hashlib.sha256(subject.encode()).hexdigest()

    def probe(self, bench: ProbeContext) -> Measurement:
        wanted = self.arguments
        if wanted.figure is None:
            outcome = self._run(bench)
            if outcome.ok:
                return Measurement("passed", 0)
            return Measurement("failed", outcome.code, outcome.summary("the command"))
        pattern, spans = wanted.figure, []

        def take(number: int) -> Figures:
            cool = ThermalSurvey(bench.board)
            outcome = self._run(bench)
            outcome.answer("the command")
            spans.append((cool.thermal(), ThermalSurvey(bench.board).thermal()))
            return {"figure": _number(pattern, outcome.output)}

        taken = self.judge(bench, take, wanted.max_regression, wanted.repeats)
        return under_conditions(taken, bench, spans, is_baseline=bool(self.compared) and not bench.baseline)

    def _run(self, bench: ProbeContext) -> Outcome:
        query = bench.query(["/bin/sh", "-c", self.arguments.cmd], cwd=self.arguments.chdir, environment={})
        return bench.keep(bench.board.get(query), "the command")


def _number(pattern: str, output: str) -> float:
    try:
        number = float(re.findall(pattern, output, re.MULTILINE)[-1])
    except (IndexError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise JetprovError(f"'figure' finds no number in the command's output: {excerpt(output)!r}")
    return number
