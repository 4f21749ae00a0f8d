"""The `startup_time` gate: how long the workload takes to come up."""

from pydantic import Field

from jetprov.argument_types import CommandLine
from jetprov.gates.contract import Gate, Measurement
from jetprov.gates.util.workload import WorkloadArguments
from jetprov.jetson.facts import JetsonFacts
from jetprov.remote.reader import Reader

# One start is a noisy figure.
_NOTICEABLY = 1.25


class StartupArguments(WorkloadArguments):
    cmd: CommandLine = Field(description="A shell command that starts the workload.")
    max_seconds: float = Field(gt=0, description="The longest that it may take to exit 0, or to be `ready`.")


class StartupTimeGate(Gate[StartupArguments]):
    """Times one start, in seconds. It runs on a copy of the ComputeCache, so measuring warms nothing."""

    name = "startup_time"
    Arguments = StartupArguments

    @property
    def limit(self) -> float:
        return self.arguments.max_seconds

    def measure(self, board: Reader, jetson: JetsonFacts | None) -> Measurement:
        wanted, board = self.arguments, self.arguments.reader(board)
        workload = wanted.placed(wanted.shell(wanted.cmd), board)
        with workload.trial(board, "deployed", trace=False) as trial:
            seconds = round(trial.seconds, 3)
        if failure := workload.failure(trial):
            return Measurement("failed", None, failure, output=trial.output)
        if trial.jit_refusal:
            message = f"the workload reported '{trial.jit_refusal}', so it started without some kernels"
            return Measurement("failed", None, message, output=trial.output)
        message = f"it started in {seconds:.2f} s, and the limit is {self.limit:g} s"
        if seconds <= self.limit:
            return Measurement("passed", seconds, message, output=trial.output)
        remedy = "It compiled GPU code: 'jetprov jit' names the library." if trial.written else ""
        return Measurement("failed", seconds, message, remedy, output=trial.output)

    def got_worse(self, earlier: Measurement, later: Measurement) -> bool:
        if earlier.measured is None:
            return False
        return later.measured is None or later.measured > earlier.measured * _NOTICEABLY
