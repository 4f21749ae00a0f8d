"""Read-only visits: a board's state, its load, its gates' figures, and the files that an experiment needs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from jetprov.drift.diagnose.search import RUNS
from jetprov.drift.snapshot import Setting, Watch
from jetprov.engine.board import Board
from jetprov.engine.fleet.hooks import HostHooks
from jetprov.engine.fleet.runner import Fleet
from jetprov.engine.gating.measure import Prober
from jetprov.engine.guard import take_over
from jetprov.engine.paused_services import Pause
from jetprov.engine.project import settings
from jetprov.engine.project.loader import SITE_PLAYBOOK, Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.stop import BoardStops
from jetprov.errors import JetprovError
from jetprov.facts.load import Load, LoadSurvey
from jetprov.findings import Finding
from jetprov.gates.contract import AnyGate
from jetprov.gates.util.thresholds import FigureGate
from jetprov.history.boards import Memory
from jetprov.playbook.model import Playbook
from jetprov.remote.file_reads import ReadPiece
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FileInfo, Stat, Tree
from jetprov.remote.session import Greeting
from jetprov.report.model import GateReport, Report
from jetprov.transport.link import Unreachable

PASSED = "passed"
_PIECE = 4 << 20
_LARGEST_COPY = 2 << 30


class FigureName(NamedTuple):
    gate: str
    name: str


@dataclass
class Measured:
    gates: list[GateReport] = field(default_factory=list)
    runs: dict[FigureName, list[float]] = field(default_factory=dict)
    higher_is_better: dict[FigureName, bool] = field(default_factory=dict)

    def add(self, gate: str, status: str, details: Mapping[str, Any]) -> int:
        """Returns the number of runs that the measurement had. A gate without figures counts as 1 or 0."""
        runs = details.get("runs") or ()
        for run in runs:
            for name, value in run.items():
                self.runs.setdefault(FigureName(gate, name), []).append(value)
        if status != "not_measured":
            self.runs.setdefault(FigureName(gate, PASSED), []).append(status == "passed")
        return len(runs)


def visit(project: Project, hooks: Mapping[str, HostHooks]) -> Report:
    """Connects to those hosts, and runs no task."""
    options = replace(project.options, command="facts", only=set(hooks), skip_gates=())
    looking = replace(project, options=options, playbook=Playbook(SITE_PLAYBOOK, []))
    return Fleet(looking).run(hooks=hooks.__getitem__)


class Measuring(HostHooks):
    """Measures the declared gates, or only the one that is named, several times."""

    def __init__(self, project: Project, only: str | None = None) -> None:
        self.measured = Measured()
        self.declared: list[str] = []
        # With `accept_regression`, new baselines are held back until they are kept, and these never are.
        self._project = replace(project, options=replace(project.options, accept_regression=True))
        self._only = only

    def finish(self, board: Board, ending: BoardStops) -> None:
        project, play = self._project, self._project.playbook.plays[0]
        variables = Variables(project, board.name)
        variables.learn(board.facts, board.connection.greeting)
        declared = settings.gates_of(variables.scope(play), play, project)
        self.declared = list(declared)
        gates = [
            gate
            for name, gate in declared.items()
            if name not in project.options.skip_gates and self._only in (None, name)
        ]
        pause = Pause(board)
        prober = Prober(board, pause, project)
        prober.to_pause = {unit for gate in gates for unit in gate.arguments.pause_services}
        try:
            for gate in gates:
                self._measure(prober, gate)
        finally:
            pause.resume()
        board.report.gates = self.measured.gates

    def _measure(self, prober: Prober, gate: AnyGate) -> None:
        name, count = gate.arguments.name, 0
        while count < RUNS:
            (taken,) = prober.each([gate])
            count += self.measured.add(name, taken.status, taken.details) or RUNS
        shown = GateReport(name=name, type=gate.name, status=taken.status, measured=taken.measured)
        shown.message, shown.details, shown.output = taken.message, dict(taken.details), taken.output
        self.measured.gates.append(shown)
        directions = {PASSED: True}
        if isinstance(gate, FigureGate):
            directions |= {bound.figure: bound.at_least for bound in gate.bounds} | dict(gate.compared)
        self.measured.higher_is_better |= {FigureName(name, one): up for one, up in directions.items()}


class Examining(Watch):
    """Reads all that `diff` compares and the board's load, and then measures."""

    def __init__(self, project: Project) -> None:
        super().__init__(Setting(Memory(), "", True, ()))
        self.measuring = Measuring(project)
        self.load = Load()
        # An experiment must not hide what an earlier run has left to be measured or undone.
        self.is_settled = True

    def ask(self, reader: Reader, greeting: Greeting) -> None:
        super().ask(reader, greeting)
        self._load = LoadSurvey(reader)

    def connected(self, board: Board) -> None:
        super().connected(board)
        self.is_settled = not take_over.is_needed(board)
        take_over.announce(board, "warning")
        try:
            self.load = self._load.load()
        except Unreachable:
            raise
        except JetprovError as error:
            board.report.note(
                Finding("unreadable-fact", "warning", f"its load is not known: {error.message}")
            )

    def finish(self, board: Board, ending: BoardStops) -> None:
        self.measuring.finish(board, ending)


@dataclass(frozen=True)
class Copy:
    found: FileInfo
    local: Path


class Fetching(HostHooks):
    """Copies files, or the files directly in a folder, to the controller. What cannot be read is left out."""

    def __init__(self, paths: Collection[str], folder: Path, doing: Callable[[str], None]) -> None:
        self.copies: dict[str, Copy] = {}
        self._paths = paths
        self._folder = folder
        self._doing = doing

    def finish(self, board: Board, ending: BoardStops) -> None:
        reader = board.connection.reader()
        replies = {path: reader.ask(Stat(path, follow=True)) for path in self._paths}
        for number, (path, reply) in enumerate(replies.items()):
            try:
                if found := reply.value:
                    self.copies[path] = self._fetch(reader, path, found, self._folder / str(number))
            except Unreachable:
                raise
            except (JetprovError, OSError) as error:
                self._doing(f"{path} of {board.name} could not be copied: {error}")

    def _fetch(self, reader: Reader, path: str, found: FileInfo, local: Path) -> Copy:
        files: Sequence[tuple[str, FileInfo, Path]] = [(path, found, local)]
        if found.kind == "directory":
            tree = reader.get(Tree(path)).items()
            if any("/" in name or not name.strip(".") for name, _ in tree):
                raise JetprovError("it has folders of its own")
            files = [(f"{path}/{name}", one, local / name) for name, one in tree if one.kind == "file"]
        if sum(one.size for _, one, _ in files) > _LARGEST_COPY:
            raise JetprovError(f"it is larger than {_LARGEST_COPY >> 30} GiB")
        for source, one, target in files:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                file.writelines(
                    reader.get(ReadPiece(source, at, _PIECE)) for at in range(0, one.size, _PIECE)
                )
        return Copy(found, local)
