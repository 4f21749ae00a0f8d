"""The `latency` gate: is the engine as fast as it must be, or as it was?"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Literal

from pydantic import Field, model_validator

from jetprov.errors import JetprovError
from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.contract import Measurement
from jetprov.gates.util.thermal_check import under_conditions
from jetprov.gates.util.thresholds import Bound, FigureGate, Figures, Percent, Positive, at_least, at_most
from jetprov.gates.util.trtexec_runner import BUILD_FOR_DLA, SUSTAINED, InferenceArguments, Trtexec
from jetprov.parsing.arguments import OneOrMany
from jetprov.tensorrt.commands import TENSORRT_6_WARM_UP, Pace
from jetprov.tensorrt.timings import parse_timings


class LatencyArguments(InferenceArguments):
    max_ms: Positive | None = Field(None, description="The limit of the median latency.")
    max_p99_ms: Positive | None = Field(None, description="The limit of the 99th percentile.")
    max_enqueue_ms: Positive | None = Field(None, description="The limit of the median time to enqueue.")
    min_qps: Positive | None = Field(None, description="The least throughput, in inferences a second.")
    max_regression: Percent | None = Field(
        None, description="How much worse than the board's baseline the figures may be, such as `10%`."
    )
    compare: OneOrMany[Literal["median_ms", "p99_ms", "enqueue_ms", "compute_ms", "qps"]] = Field(
        ["median_ms"], description="The figures that `max_regression` applies to."
    )
    duration: int = Field(SUSTAINED.seconds, ge=0, le=3600, description="The least seconds that a run lasts.")
    iterations: int = Field(
        SUSTAINED.iterations, ge=1, le=10_000, description="The least inferences in a run."
    )
    warm_up_ms: int = Field(
        SUSTAINED.warm_up_ms, ge=0, le=600_000, description="Untimed work before each run."
    )
    repeats: int = Field(7, ge=1, le=25, description="The most runs, for a baseline or a figure in doubt.")

    @model_validator(mode="after")
    def _can_fail(self) -> "LatencyArguments":
        limits = (self.max_ms, self.max_p99_ms, self.max_enqueue_ms, self.min_qps)
        if not any(limits) and not (self.max_regression and self.compare):
            raise ValueError("give a limit: max_regression, max_ms, max_p99_ms, max_enqueue_ms or min_qps")
        return self


class Latency(FigureGate[LatencyArguments]):
    """Times an engine with trtexec, and holds the figures to limits or to the board's baseline."""

    name = "latency"
    Arguments = LatencyArguments

    @property
    def bounds(self) -> list[Bound]:
        wanted = self.arguments
        times = at_most(median_ms=wanted.max_ms, p99_ms=wanted.max_p99_ms, enqueue_ms=wanted.max_enqueue_ms)
        return times + at_least(qps=wanted.min_qps)

    @property
    def compared(self) -> Mapping[str, bool]:
        return {name: name == "qps" for name in self.arguments.compare if self.arguments.max_regression}

    @property
    def baseline_subject(self) -> str | None:
        return self.subject_of("engine", "core", "shapes")

    def probe(self, bench: ProbeContext) -> Measurement:
        wanted = self.arguments
        trtexec = Trtexec(bench, wanted.subject)
        pace = Pace(wanted.iterations, wanted.duration, wanted.warm_up_ms)
        spans = []

        def take(number: int) -> Figures:
            run = trtexec.run(pace, number).require_success()
            if wanted.core is not None and run.dla_active_ms.get(wanted.core) == 0:
                message = f"DLA core {wanted.core} stayed idle while {wanted.engine} ran"
                raise JetprovError(message, BUILD_FOR_DLA)
            spans.append(run.thermal_span)
            timings = parse_timings(run.outcome.output, TENSORRT_6_WARM_UP if wanted.warm_up_ms else 0)
            return {name: value for name, value in asdict(timings).items() if value is not None}

        taken = self.judge(bench, take, wanted.max_regression, wanted.repeats)
        return under_conditions(taken, bench, spans, is_baseline=bool(self.compared) and not bench.baseline)
