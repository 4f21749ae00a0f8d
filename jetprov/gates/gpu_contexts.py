"""The `gpu_contexts` gate: is there memory for as many contexts of an engine as the workload needs?"""

from pydantic import Field

from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.contract import BenchGate, Measurement
from jetprov.gates.util.context_count import Count, fewer, reserve_note, verdict
from jetprov.gates.util.tensorrt_api import ContextArguments, make_contexts
from jetprov.gates.util.trtexec_runner import installed_release
from jetprov.tensorrt.causes import cause_of


class GpuContextsArguments(ContextArguments):
    min: int = Field(ge=1, le=256, description="How many contexts must be possible at once.")
    cap: int = Field(32, ge=1, le=256, description="With `find_max`, the most contexts to try.")


class GpuContexts(BenchGate[GpuContextsArguments]):
    """Makes `min` contexts of an engine, one at a time while memory lasts. Its figure is how many."""

    name = "gpu_contexts"
    Arguments = GpuContextsArguments

    @property
    def limit(self) -> float:
        return self.arguments.min

    def got_worse(self, earlier: Measurement, later: Measurement) -> bool:
        return fewer(earlier, later)

    def probe(self, bench: ProbeContext) -> Measurement:
        wanted = self.arguments
        installed_release(bench, wanted.engine)
        asked = max(wanted.min, wanted.cap) if wanted.find_max else wanted.min
        # Never trtexec, which would go on until the kernel ends something.
        answer, output = make_contexts(bench, wanted, [(wanted.engine, asked)], None)
        cause = cause_of(output)
        refusal = f": {cause.text if cause else 'TensorRT refused another'}"
        explanation = {"reserve": reserve_note(wanted), "refusal": refusal, None: ""}[answer.stopped_by]
        times = answer.engines[0].create_ms
        count = Count(len(times), times, explanation)
        bench.note(count.details(wanted.min, wanted))
        return verdict(count, wanted.min, wanted, "GPU")
