"""Running an engine with trtexec, for the gates that do. Those that ask for the same run share it."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import Field

from jetprov.argument_types import AnyPath
from jetprov.errors import NotInstalled
from jetprov.facts.dla import ActivitySurvey, HolderSurvey
from jetprov.facts.in_container import Place
from jetprov.facts.measurement_conditions import ThermalSurvey
from jetprov.facts.tensorrt import INSTALL_TRTEXEC, ContainerTensorrtSurvey, TensorrtSurvey
from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.gates.contract import PlacedArguments
from jetprov.jetson.thermal import Thermal
from jetprov.parsing.arguments import OneOrMany
from jetprov.remote.reads import Outcome, Resolve, Stat
from jetprov.tensorrt import commands, trtexec
from jetprov.tensorrt.commands import Pace, Shapes, Subject
from jetprov.tensorrt.releases import Release

BUILD_FOR_DLA = "Build the engine with --useDLACore, or with 'dla_core' in jetson_engine."
# Long enough for the activity counter to tell work from a wake-up, which lasts half a second.
SUSTAINED = Pace(iterations=50, seconds=1, warm_up_ms=300)


class EngineArguments(PlacedArguments):
    engine: AnyPath = Field(description="The TensorRT engine, on the board.")
    plugins: OneOrMany[AnyPath] = Field(
        [], description="Plugin libraries that the engine needs, on the board."
    )

    @property
    def files(self) -> list[str]:
        return [self.engine, *self.plugins]


class InferenceArguments(EngineArguments):
    core: int | None = Field(None, ge=0, le=1, description="The DLA core, for an engine built for the DLA.")
    shapes: Shapes | None = Field(None, description="Input shapes of a dynamic engine: `input:1x3x224x224`.")

    @property
    def subject(self) -> Subject:
        return Subject(self.engine, self.core, self.shapes, tuple(self.plugins))


@dataclass(frozen=True)
class Inference:
    outcome: Outcome
    # How long each DLA core was powered meanwhile. A core whose counter says nothing is left out.
    dla_active_ms: Mapping[int, int]
    thermal_span: tuple[Thermal, Thermal]

    def require_success(self) -> "Inference":
        trtexec.require_inference(self.outcome.output, self.outcome.code)
        return self


def installed_release(bench: ProbeContext, *engines: str) -> Release:
    """Checks, too, that the engines exist."""
    if bench.place:
        return _release_in(bench, bench.place, engines)
    found = {path: bench.board.ask(Stat(path, follow=True)) for path in engines}
    release = _tensorrt(bench).release()
    if release is None:
        # A failure: a change that removes TensorRT is to blame, and one that installs it is the cure.
        raise NotInstalled("TensorRT is not installed", "Add 'tensorrt' to jetson_packages.")
    if missing := [path for path, reply in found.items() if reply.value is None]:
        raise NotInstalled(f"{missing[0]} does not exist")
    return release


def _release_in(bench: ProbeContext, place: Place, engines: tuple[str, ...]) -> Release:
    survey = bench.once(engines, lambda: ContainerTensorrtSurvey(bench.board, place, engines))
    bench.once("tensorrt", lambda: survey)
    if missing := survey.missing():
        raise NotInstalled(
            f"{missing[0]} does not exist in {place}", "Give its path as the container sees it."
        )
    if (release := survey.release()) is None:
        raise NotInstalled(f"{place} has no TensorRT")
    return release


def absolute(bench: ProbeContext, path: str) -> str:
    """trtexec and the Python probe know no `~`, and start in different folders."""
    if path.startswith("/"):
        return path
    # Only the folder: the Python of a virtual environment is a link, and must stay one.
    folder, name = posixpath.split(path)
    return posixpath.join(bench.board.get(Resolve(folder or ".")), name)


def findable(bench: ProbeContext, *programs: str) -> tuple[str, ...]:
    """Programs or libraries. A bare name is left to the search path."""
    return tuple(absolute(bench, program) if "/" in program else program for program in programs)


def require_core(bench: ProbeContext, core: int) -> None:
    cores = (bench.jetson.dla_cores or 0) if bench.jetson else 0
    if core >= cores:
        lack = f"has no DLA core {core}" if cores else "has no DLA"
        raise Skipped(f"this board {lack}", "Give it other gates, or mark this one 'optional: true'.")


def _tensorrt(bench: ProbeContext) -> TensorrtSurvey | ContainerTensorrtSurvey:
    return bench.once("tensorrt", lambda: TensorrtSurvey(bench.board))


class Trtexec:
    """Raises `Skipped` where the engine cannot be run without harm, or at all."""

    def __init__(self, bench: ProbeContext, subject: Subject) -> None:
        self._bench = bench
        self._subject = replace(
            subject, engine=absolute(bench, subject.engine), plugins=findable(bench, *subject.plugins)
        )
        if subject.core is not None:
            require_core(bench, subject.core)
        holding = None if subject.core is None else HolderSurvey(bench.board, subject.core)
        self.release = installed_release(bench, subject.engine)
        program = _tensorrt(bench).trtexec()
        if program is None:
            raise Skipped(
                f"trtexec is not installed{f' in {bench.place}' if bench.place else ''}", INSTALL_TRTEXEC
            )
        self._program = program
        if holding and (holders := holding.holders()):
            # The probe would see only the slots that are left, and could take one that the workload needs.
            raise Skipped(
                f"DLA core {subject.core} is in use by {', '.join(holders)}",
                "Name it in the gate's 'pause_services' or 'pause_containers'.",
            )

    def command(self, pace: Pace) -> list[str]:
        return [self._program, *commands.inference(self._subject, pace, self.release)]

    def run(self, pace: Pace, number: int = 0) -> Inference:
        """Runs that differ in `number` are separate runs."""
        runs = self._runs()
        if (pace, number) not in runs:
            runs[pace, number] = self._run(pace)
        return self._kept(runs[pace, number])

    def any_run(self) -> Inference:
        """One that shows whether the engine loads and runs: another gate's if there is one."""
        for (pace, _), run in self._runs().items():
            if pace.contexts == 1 or (run.outcome.ok and not trtexec.parse_log(run.outcome.output).errors):
                return self._kept(run)
        return self.run(Pace())

    def _runs(self) -> dict[tuple[Pace, int], Inference]:
        return self._bench.once(self._subject, dict)

    def _kept(self, run: Inference) -> Inference:
        self._bench.keep(run.outcome, "trtexec")
        return run

    def _run(self, pace: Pace) -> Inference:
        board = self._bench.board
        idle = None if self._subject.core is None else ActivitySurvey(board, at_rest=True)
        cool = ThermalSurvey(board)
        run = board.ask(self._bench.query(self.command(pace)))
        warm = ThermalSurvey(board)
        active_ms = ActivitySurvey(board).since(idle) if idle else {}
        # A gate with more time must not inherit a run that was cut short.
        if run.value.timed_out:
            self._bench.keep(run.value, "trtexec")
        return Inference(run.value, active_ms, (cool.thermal(), warm.thermal()))
