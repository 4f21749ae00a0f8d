"""The `dla_active` gate: does the engine really run on the DLA core that it is given?"""

from dataclasses import asdict, replace
from typing import Literal

from pydantic import Field

from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.contract import BenchGate, Measurement
from jetprov.gates.util.nsys import INFERENCES, Profiled, profile
from jetprov.gates.util.trtexec_runner import BUILD_FOR_DLA, SUSTAINED, EngineArguments, Trtexec
from jetprov.report.model import GateStatus
from jetprov.tensorrt.commands import Subject
from jetprov.tensorrt.layers import Layers, named, parse_listing
from jetprov.tensorrt.timings import timed_seconds

# A core stays powered between inferences, so one that works is active for the whole run.
_LEAST_ACTIVE_PERCENT = 80
# A mere query powers a core for half a second too. Where no list of layers shows that the engine has work for
# the DLA, the run must be so long that a few of those cannot pass for it.
_SECONDS_WITHOUT_LAYERS = 3


class DlaActiveArguments(EngineArguments):
    core: int = Field(0, ge=0, le=1, description="The DLA core.")
    nsys: Literal["auto", "never", "required"] = Field(
        "auto", description="`auto` asks Nsight Systems too, if installed. `required` fails if it is blind."
    )
    max_gpu_layers: int | None = Field(
        None, ge=0, description="How many layers may have fallen back to the GPU. Needs TensorRT 8.2."
    )


class DlaActive(BenchGate[DlaActiveArguments]):
    """Runs an engine and watches the DLA. Its figure is the percentage of the run that it was active."""

    name = "dla_active"
    Arguments = DlaActiveArguments

    @property
    def limit(self) -> float:
        return _LEAST_ACTIVE_PERCENT

    def got_worse(self, earlier: Measurement, later: Measurement) -> bool:
        # An engine that did not run had no layers to count.
        before, after = (one.details.get("gpu_layers") for one in (earlier, later))
        more_on_gpu = before is not None and after is not None and len(after) > len(before)
        return more_on_gpu or (earlier.measured or 0) >= self.limit > (later.measured or 0)

    def probe(self, bench: ProbeContext) -> Measurement:
        wanted = self.arguments
        trtexec = Trtexec(bench, Subject(wanted.engine, wanted.core, None, tuple(wanted.plugins)))
        run = trtexec.run(SUSTAINED).require_success()
        layers = parse_listing(run.outcome.output)
        if layers is None and run.dla_active_ms.get(wanted.core):
            # TensorRT 6 goes by the count alone.
            rate = SUSTAINED.iterations / max(timed_seconds(run.outcome.output), 0.01)
            longer = replace(
                SUSTAINED, iterations=int(rate * _SECONDS_WITHOUT_LAYERS) + 1, seconds=_SECONDS_WITHOUT_LAYERS
            )
            run = trtexec.run(longer).require_success()
        run_ms = max(timed_seconds(run.outcome.output) * 1000, 1)
        active = {core: min(round(100 * ms / run_ms), 100) for core, ms in run.dla_active_ms.items()}
        profiled = None if wanted.nsys == "never" else profile(bench, trtexec)
        bench.note({"active_percent": {str(core): percent for core, percent in active.items()}})
        bench.note({"loadables": layers.loadables, "gpu_layers": list(layers.on_gpu)} if layers else {})
        bench.note({"nsys": asdict(profiled) | {"sees_dla": profiled.sees_dla}} if profiled else {})

        findings = [self._activity(active, layers, profiled)]
        if findings[0].status == "passed":
            findings += [self._profiler(profiled), self._fallback(layers)]
        order: list[GateStatus] = ["failed", "not_measured", "passed"]
        return Measurement(
            min((finding.status for finding in findings), key=order.index),
            active.get(wanted.core),
            "; ".join(filter(None, (finding.message for finding in findings))),
            " ".join(filter(None, (finding.remedy for finding in findings))),
        )

    def _activity(
        self, active: dict[int, int], layers: Layers | None, profiled: Profiled | None
    ) -> Measurement:
        core, engine = self.arguments.core, self.arguments.engine
        working = [index for index, percent in active.items() if percent >= _LEAST_ACTIVE_PERCENT]
        has_dla_layers = not layers or layers.loadables > 0
        if core in working and has_dla_layers:
            return Measurement("passed", None, f"DLA core {core} was active for {active[core]}% of the run")
        if core in active and working and has_dla_layers:
            return Measurement("failed", None, f"DLA core {core} is idle, and core {working[0]} was active")
        if core in active or not has_dla_layers:
            where = f"; on the GPU: {named(layers.on_gpu)}" if layers and layers.on_gpu else ""
            return Measurement("failed", None, f"the DLA is idle while {engine} runs{where}", BUILD_FOR_DLA)
        blind = f"the activity counter of DLA core {core} is missing or never rests"
        if profiled and profiled.sees_dla:
            return Measurement("passed", None, f"{blind}, so only nsys is evidence")
        return Measurement("not_measured", None, blind, "Install a Nsight Systems that sees DLA work.")

    def _profiler(self, profiled: Profiled | None) -> Measurement:
        required = self.arguments.nsys == "required"
        if profiled is None and not required:
            return Measurement("passed")
        if profiled is None:
            return Measurement("not_measured", None, "nsys is not installed", "Install Nsight Systems.")
        if profiled.problem:
            return Measurement("failed" if required else "passed", None, f"nsys failed: {profiled.problem}")
        seen = f"nsys saw {profiled.submissions} DLA submissions in {INFERENCES} inferences"
        if profiled.sees_dla:
            return Measurement("passed", None, seen)
        remedy = "Profile with a newer Nsight Systems." if required else ""
        return Measurement("failed" if required else "passed", None, f"the profiler is blind: {seen}", remedy)

    def _fallback(self, layers: Layers | None) -> Measurement:
        most = self.arguments.max_gpu_layers
        if layers is None and most is not None:
            remedy = "Put 'max_gpu_layers' on the engine's build instead."
            return Measurement("not_measured", None, "this TensorRT lists no layers", remedy)
        if layers is None or not layers.on_gpu:
            return Measurement("passed")
        message = f"on the GPU: {named(layers.on_gpu)}"
        if most is not None and len(layers.on_gpu) > most:
            remedy = "Replace those layers with ones that the DLA supports."
            return Measurement("failed", None, f"{message} ({len(layers.on_gpu)}, at most {most})", remedy)
        return Measurement("passed", None, message)
