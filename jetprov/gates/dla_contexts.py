"""The `dla_contexts` gate: can the workload still make as many contexts as it needs on a DLA core?"""

from pydantic import Field

from jetprov.argument_types import AnyPath
from jetprov.board.reader import Reader
from jetprov.board.reads import Query, Stat
from jetprov.errors import JetprovError
from jetprov.gates.contract import Gate, GateArguments, Measurement
from jetprov.jetson.facts import JetsonFacts
from jetprov.survey.dla import ActivitySurvey, HolderSurvey
from jetprov.tensorrt import trtexec


class DlaContextsArguments(GateArguments):
    engine: AnyPath = Field(description="The TensorRT engine, on the board.")
    core: int = Field(0, ge=0, le=1, description="The DLA core.")
    min: int = Field(ge=1, le=64, description="How many contexts must be possible at once.")


class DlaContexts(Gate[DlaContextsArguments]):
    """Has trtexec make `min` contexts of an engine on a DLA core. Its figure is how many were made."""

    name = "dla_contexts"
    Arguments = DlaContextsArguments

    @property
    def limit(self) -> float:
        return self.arguments.min

    def got_worse(self, earlier: Measurement, later: Measurement) -> bool:
        return (later.measured or 0) < (earlier.measured or 0)

    def measure(self, board: Reader, jetson: JetsonFacts | None) -> Measurement:
        wanted = self.arguments
        cores = jetson.dla_cores if jetson else 0
        if wanted.core >= (cores or 0):
            lack = f"has no DLA core {wanted.core}" if cores else "has no DLA"
            return _skipped(f"this board {lack}", "Give it other gates, or mark this one 'optional: true'.")

        programs = {path: board.ask(Stat(path, follow=True)) for path in trtexec.LOCATIONS}
        engine = board.ask(Stat(wanted.engine, follow=True))
        holders = HolderSurvey(board, wanted.core).holders()
        program = next((path for path, found in programs.items() if found.value), None)
        if program is None:
            return _skipped("trtexec is not installed", "Install the package libnvinfer-bin.")
        if engine.value is None:
            return Measurement("failed", None, f"{wanted.engine} does not exist")
        if holders:
            # The probe would see only the slots that are left, and could take one that the workload needs.
            return _skipped(
                f"DLA core {wanted.core} is in use by {', '.join(holders)}",
                "Name its service in the gate's 'pause_services'.",
            )
        return self._probe(board, program)

    def _probe(self, board: Reader, program: str) -> Measurement:
        wanted = self.arguments
        before = ActivitySurvey(board, wanted.core)
        run = board.ask(
            Query([program, *trtexec.context_probe(wanted.engine, wanted.core, wanted.min)], wanted.timeout)
        )
        after = ActivitySurvey(board, wanted.core)
        if run.value.timed_out:
            raise JetprovError(run.value.summary("trtexec"))
        try:
            made = trtexec.contexts_made(run.value.output, run.value.code, wanted.min)
        except trtexec.NoEvidence as error:
            return _skipped(error.message, error.remedy)
        if made < wanted.min:
            return Measurement("failed", made, f"only {made} of {wanted.min} DLA contexts could be made")
        # An engine that runs on the GPU passes the probe too, and trtexec does not say where it ran.
        if before.active_ms() is not None and after.active_ms() == before.active_ms():
            message = f"DLA core {wanted.core} stayed idle while {wanted.engine} ran"
            return Measurement("failed", 0, message, "Build the engine with --useDLACore.")
        return Measurement("passed", made, f"{made} DLA contexts were made")


def _skipped(message: str, remedy: str) -> Measurement:
    return Measurement("not_measured", None, message, remedy)
