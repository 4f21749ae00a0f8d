"""The `engine_loads` gate: does the engine load, and run one inference?"""

from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.contract import BenchGate, Measurement
from jetprov.gates.util.trtexec_runner import InferenceArguments, Trtexec
from jetprov.tensorrt.trtexec import TensorrtFailed


class EngineLoads(BenchGate[InferenceArguments]):
    """Runs a real inference, and names the cause when that fails. Its figure is 1 or 0."""

    name = "engine_loads"
    Arguments = InferenceArguments
    borrows = True

    @property
    def limit(self) -> float:
        return 1

    def probe(self, bench: ProbeContext) -> Measurement:
        try:
            Trtexec(bench, self.arguments.subject).any_run().require_success()
        except TensorrtFailed as error:
            bench.note({"cause": error.cause.kind if error.cause else "unknown"})
            return Measurement("failed", 0, error.message, error.remedy)
        return Measurement("passed", 1, f"{self.arguments.engine} loads and runs")
