"""Asking TensorRT's Python API, through the program in `facts/onboard/tensorrt_api.py`."""

import json
from collections.abc import Sequence
from importlib import resources
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from jetprov.argument_types import AnyPath
from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts.onboard.tensorrt_api import MARK
from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.gates.util.trtexec_runner import EngineArguments, absolute, findable
from jetprov.tensorrt.trtexec import TensorrtFailed, parse_log

_PROBE = "the Python probe"


class BindingsArguments(EngineArguments):
    python: AnyPath = Field("python3", description="The board's Python that has TensorRT's bindings.")


class ContextArguments(BindingsArguments):
    keep_free_mib: int = Field(
        512, ge=0, description="The Python probe makes no context that would leave less memory than this."
    )
    find_max: bool = Field(False, description="Go on past `min`, to find the limit and the headroom.")
    max_create_ms: float | None = Field(None, gt=0, description="The longest that making a context may take.")


class _Trouble(BaseModel):
    unable: str | None = None
    error: str | None = None


class EngineContexts(BaseModel):
    create_ms: list[FiniteFloat]
    listing: str


class Contexts(BaseModel):
    # As far as the probe got.
    engines: list[EngineContexts] = Field(min_length=1)
    stopped_by: Literal["refusal", "reserve"] | None


class Cycle(BaseModel):
    call_ms: FiniteFloat
    enqueue_ms: FiniteFloat
    first_ms: FiniteFloat
    steady_ms: FiniteFloat


class Switches(BaseModel):
    # For each pattern, the medians of each profile that it switches to.
    patterns: dict[str, Annotated[list[Cycle], Field(min_length=1)]] = Field(min_length=1)


Answer = TypeVar("Answer", bound=BaseModel)


def make_contexts(
    bench: ProbeContext, wanted: ContextArguments, engines: Sequence[tuple[str, int]], core: int | None
) -> tuple[Contexts, str]:
    """With what TensorRT printed. Errors are to be expected only when it refused a context."""
    request: dict[str, object] = {
        "question": "contexts",
        "engines": [(absolute(bench, path), count) for path, count in engines],
        "keep_free_mib": wanted.keep_free_mib,
        "core": core,
    }
    answer, output = _ask(bench, wanted, request, Contexts)
    if answer.stopped_by != "refusal":
        _require_no_errors(output)
    return answer, output


def time_switches(bench: ProbeContext, wanted: BindingsArguments, iterations: int) -> Switches:
    request: dict[str, object] = {
        "question": "switches",
        "engine": absolute(bench, wanted.engine),
        "iterations": iterations,
        "core": None,
    }
    answer, output = _ask(bench, wanted, request, Switches)
    _require_no_errors(output)
    return answer


def _require_no_errors(output: str) -> None:
    if parse_log(output).errors:
        raise TensorrtFailed("TensorRT logged errors", output)


def _ask(
    bench: ProbeContext, wanted: BindingsArguments, request: dict[str, object], model: type[Answer]
) -> tuple[Answer, str]:
    source = resources.files("jetprov.facts.onboard").joinpath("tensorrt_api.py").read_text("utf-8")
    python, *plugins = findable(bench, wanted.python, *wanted.plugins)
    argv = [python, "-B", "-", json.dumps(request | {"plugins": plugins})]
    # From the root folder, so that no folder named tensorrt in a home is taken for the bindings.
    # Python 3.6 takes the encoding of paths from the locale.
    query = bench.query(argv, stdin=source, cwd="/", environment={"LC_ALL": "C.UTF-8"})
    outcome = bench.keep(bench.board.get(query), _PROBE)
    answers = [line.removeprefix(MARK) for line in outcome.stdout.splitlines() if line.startswith(MARK)]
    if not outcome.ok or not answers:
        raise JetprovError(outcome.summary(_PROBE))
    try:
        trouble = _Trouble.model_validate_json(answers[-1])
        if trouble.unable:
            remedy = "Install python3-libnvinfer." if "not installed" in trouble.unable else ""
            raise Skipped(trouble.unable, remedy or "Use a 'command' gate with a program of your own.")
        if trouble.error is not None:
            raise TensorrtFailed(trouble.error, outcome.output)
        return model.model_validate_json(answers[-1]), outcome.output
    except ValidationError:
        raise UnreadableOutput(f"the answer of {_PROBE}", answers[-1]) from None
