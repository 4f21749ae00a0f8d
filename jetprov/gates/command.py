"""The `command` gate: the user's own check, or benchmark."""

import hashlib
import math
import re

from pydantic import Field, field_validator

from jetprov.argument_types import AnyPath, CommandLine
from jetprov.errors import JetprovError, NotInstalled, excerpt
from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.contract import Measurement, PlacedArguments
from jetprov.gates.util.own_figure import OwnFigureArguments, OwnFigureGate
from jetprov.remote.reads import NOT_FOUND, Outcome


class CommandGateArguments(OwnFigureArguments, PlacedArguments):
    cmd: CommandLine = Field(description="A shell command that exits 0 when all is well.")
    chdir: AnyPath | None = Field(None, description="The folder to run in.")
    figure: str | None = Field(
        None,
        description="A regular expression whose one group is a number. Its last match in the output counts.",
    )

    @field_validator("figure")
    @classmethod
    def _has_one_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError(r"put one pair of brackets round the number, as in 'fps: ([\d.]+)'")
        except (re.error, OverflowError) as error:
            raise ValueError(f"this is not a regular expression: {error}") from None
        return pattern


class CommandGate(OwnFigureGate[CommandGateArguments]):
    """Passes when a command exits 0. Its figure is the exit code, or a number that the command prints."""

    name = "command"
    Arguments = CommandGateArguments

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
            message = outcome.summary("the command")
            return Measurement("failed", outcome.code, message, missing=outcome.code == NOT_FOUND)
        pattern = wanted.figure

        def take() -> float:
            outcome = self._run(bench)
            if outcome.code == NOT_FOUND:
                raise NotInstalled(outcome.summary("the command"))
            outcome.answer("the command")
            return _number(pattern, outcome.output)

        return self.judge_figure(bench, take)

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
