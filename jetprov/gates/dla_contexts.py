"""The `dla_contexts` gate: can the workload still make as many contexts as it needs on a DLA core?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, model_validator

from jetprov.argument_types import AnyPath
from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.gates.contract import BenchGate, Measurement
from jetprov.gates.util.context_count import Count, fewer, reserve_note, verdict
from jetprov.gates.util.tensorrt_api import ContextArguments, make_contexts
from jetprov.gates.util.trtexec_runner import BUILD_FOR_DLA, Inference, Trtexec, installed_release
from jetprov.parsing.arguments import OneOrMany
from jetprov.tensorrt import releases, trtexec
from jetprov.tensorrt.commands import Pace, Subject
from jetprov.tensorrt.layers import parse_listing

# Twice what any DLA is known to hold.
_MOST_TRIED = 32


class DlaContextsArguments(ContextArguments):
    core: OneOrMany[Annotated[int, Field(ge=0, le=1)]] = Field(
        [0], description="The DLA core, or a list of them. The figure is that of the worst."
    )
    min: int = Field(ge=1, le=64, description="How many contexts must be possible at once.")
    alongside: dict[AnyPath, Annotated[int, Field(ge=1, le=64)]] = Field(
        {}, description="Other engines that share the core, with how many contexts each holds meanwhile."
    )
    method: Literal["auto", "python"] = Field(
        "auto", description="`auto` uses trtexec where that can tell. `python` also times each context."
    )
    verify_dla: bool = Field(True, description="Require evidence that the engine ran on the DLA at all.")

    @property
    def files(self) -> list[str]:
        return [*super().files, *self.alongside]

    @model_validator(mode="after")
    def _has_a_core(self) -> "DlaContextsArguments":
        if not self.core:
            raise ValueError("'core' names no core")
        return self


class DlaContexts(BenchGate[DlaContextsArguments]):
    """Makes `min` contexts of an engine on a DLA core. Its figure is how many were made."""

    name = "dla_contexts"
    Arguments = DlaContextsArguments

    @property
    def limit(self) -> float:
        return self.arguments.min

    def got_worse(self, earlier: Measurement, later: Measurement) -> bool:
        return fewer(earlier, later)

    def probe(self, bench: ProbeContext) -> Measurement:
        cores = [_Core(bench, self.arguments, core) for core in dict.fromkeys(self.arguments.core)]
        bench.note({"cores": {str(core.index): core.details for core in cores}})
        taken = {core.index: core.measure() for core in cores}
        index, worst = min(taken.items(), key=lambda one: (one[1].status == "passed", one[1].measured or 0))
        return replace(worst, message=f"core {index}: {worst.message}") if len(cores) > 1 else worst


class _Core:
    def __init__(self, bench: ProbeContext, wanted: DlaContextsArguments, index: int) -> None:
        self.index = index
        self._bench = bench
        self._wanted = wanted
        self._trtexec = Trtexec(bench, Subject(wanted.engine, index, None, tuple(wanted.plugins)))
        self._release = installed_release(bench, *wanted.alongside)
        self._loadables: dict[str, int] = {}
        self.details: dict[str, object] = {
            "tensorrt": releases.dotted(self._release),
            "known_limit": releases.dla_slots(self._release),
            "loadables": self._loadables,
        }

    def measure(self) -> Measurement:
        wanted = self._wanted
        beyond_trtexec = self._release < (7,) or wanted.alongside or wanted.max_create_ms
        by_python = bool(beyond_trtexec) or wanted.method == "python"
        self.details["method"] = "python" if by_python else "trtexec"
        try:
            count = self._by_python() if by_python else self._by_trtexec()
        except trtexec.NoEvidence as error:
            raise Skipped(error.message, "Set 'method: python'.") from None
        except trtexec.TensorrtFailed as error:
            error.message += f"; {releases.dla_note(self._release)}"
            raise
        if count is None:
            message = f"DLA core {self.index} stayed idle while {wanted.engine} ran"
            return Measurement("failed", 0, message, BUILD_FOR_DLA)
        self.details |= count.details(wanted.min, wanted)
        return verdict(count, wanted.min, wanted, "DLA")

    def _by_trtexec(self) -> Count | None:
        needed = self._wanted.min
        run = self._trtexec.run(Pace(contexts=needed))
        count = self._counted(run, needed)
        if count.made < needed:
            return count
        if not self._ran_on_dla(run):
            return None
        # Only now that it is known to be a DLA engine, whose contexts cannot eat all the memory.
        if self._wanted.find_max and needed < _MOST_TRIED:
            return self._counted(self._trtexec.run(Pace(contexts=_MOST_TRIED)), _MOST_TRIED)
        return count

    def _counted(self, run: Inference, asked: int) -> Count:
        output, engine = run.outcome.output, self._wanted.engine
        made = trtexec.contexts_made(output, run.outcome.code, asked)
        self._learn(engine, output)
        if made == asked:
            return Count(made)
        # From 8.5 the layers are listed only once all contexts are made.
        if made and engine not in self._loadables and self._release >= (8, 2):
            self._learn(engine, self._trtexec.any_run().outcome.output)
        return Count(made, (), self._explained(output, [(engine, made + 1)]))

    def _by_python(self) -> Count | None:
        wanted = self._wanted
        # Making contexts shows neither that the engine runs, nor where.
        if not self._ran_on_dla(self._trtexec.any_run().require_success()):
            return None
        asked = max(wanted.min, _MOST_TRIED) if wanted.find_max else wanted.min
        engines = [*wanted.alongside.items(), (wanted.engine, asked)]
        answer, output = make_contexts(self._bench, wanted, engines, self.index)
        held = []
        for (path, _), found in zip(engines, answer.engines, strict=False):
            self._learn(path, found.listing)
            held.append((path, len(found.create_ms)))
        times = answer.engines[-1].create_ms if len(held) == len(engines) else []
        if answer.stopped_by != "refusal":
            return Count(len(times), times, reserve_note(wanted) if answer.stopped_by else "")
        last, made = held.pop()
        return Count(len(times), times, self._explained(output, [*held, (last, made + 1)]))

    def _learn(self, engine: str, output: str) -> None:
        if layers := parse_listing(output):
            self._loadables[engine] = layers.loadables

    def _ran_on_dla(self, run: Inference) -> bool:
        """An engine for the GPU passes the probe too, and trtexec does not say where it ran."""
        if not self._wanted.verify_dla:
            return True
        if self.index in run.dla_active_ms:
            layers = parse_listing(run.outcome.output)
            return run.dla_active_ms[self.index] > 0 and not (layers and not layers.loadables)
        if layers := parse_listing(run.outcome.output):
            return layers.loadables > 0
        raise Skipped(
            f"nothing shows that the engine ran on DLA core {self.index}: its activity counter is missing "
            "or never rests, and this TensorRT lists no layers",
            "If you know that the engine is built for the DLA, set 'verify_dla: false'.",
        )

    def _explained(self, output: str, contexts: list[tuple[str, int]]) -> str:
        """`contexts` counts the one that was refused."""
        loadables: Mapping[str, int] = self._loadables
        known = all(path in loadables for path, _ in contexts)
        slots = sum(loadables[path] * count for path, count in contexts) if known else None
        self.details["short_of"] = short_of = releases.shortage(output, self._release, slots)
        each = [f"{path} takes {count} a context" for path, count in loadables.items()]
        return f": the board is short of {short_of} ({'; '.join([releases.dla_note(self._release), *each])})"
