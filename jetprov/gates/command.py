"""The `command` gate: the user's own check."""

from pydantic import Field

from jetprov.argument_types import AnyPath, CommandLine
from jetprov.board.reader import Reader
from jetprov.board.reads import Query
from jetprov.gates.contract import Gate, GateArguments, Measurement
from jetprov.jetson.facts import JetsonFacts


class CommandGateArguments(GateArguments):
    cmd: CommandLine = Field(description="A shell command that exits 0 when all is well.")
    chdir: AnyPath | None = Field(None, description="The folder to run in.")


class CommandGate(Gate[CommandGateArguments]):
    """Passes when a command exits 0. Its figure is the exit code."""

    name = "command"
    Arguments = CommandGateArguments

    @property
    def limit(self) -> float:
        return 0

    def measure(self, board: Reader, jetson: JetsonFacts | None) -> Measurement:
        wanted = self.arguments
        outcome = board.get(
            Query(["/bin/sh", "-c", wanted.cmd], wanted.timeout, cwd=wanted.chdir, environment={})
        )
        if outcome.ok:
            return Measurement("passed", 0)
        return Measurement(
            "failed", None if outcome.timed_out else outcome.code, outcome.summary("the command")
        )
