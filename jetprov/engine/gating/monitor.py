"""One board's gates: when they are measured, and what their measurements mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jetprov.engine.board import Board
from jetprov.engine.gating.measure import Prober
from jetprov.engine.paused_services import Pause
from jetprov.engine.project.loader import Project
from jetprov.engine.project.options import INSPECTING
from jetprov.engine.stop import BoardStops
from jetprov.engine.task.drift_status import gate_finding
from jetprov.findings import Finding
from jetprov.gates.contract import AnyGate, Measurement
from jetprov.report.model import GateMeasurement, GateReport

_NO_GATES = Finding(
    "no-gates",
    "warning",
    "no gate guards this board, so a change that breaks inference would stay",
    "Add one to its variables: jetson_gates: [{name: app, type: command, cmd: /opt/app/selftest}]",
)


class Regression(Exception):
    """A change broke a gate. `failed_before` is set when that was failing already, and got worse."""

    def __init__(self, message: str, remedy: str = "", *, failed_before: bool = False) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy
        self.failed_before = failed_before


@dataclass
class _Watched:
    gate: AnyGate
    first: Measurement | None = None
    latest: Measurement | None = None
    report: GateReport | None = None
    # The report keeps the measurement that broke, whatever comes after it.
    broke: bool = False
    # An optional gate can go unmeasured for a while. Its last verdict then stands, and the suspects add up.
    passing: bool = False
    suspects: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.gate.arguments.name)

    def is_worse_than_at_first(self) -> bool:
        first, latest = self.first, self.latest
        if first is None or latest is None or first.status == "not_measured" or latest.status == "passed":
            return False
        return (
            first.status == "passed" or latest.status == "not_measured" or self.gate.got_worse(first, latest)
        )


class GateMonitor:
    def __init__(self, board: Board, pause: Pause, project: Project) -> None:
        self._board = board
        self._prober = Prober(board, pause, project)
        self._skipped = project.options.skip_gates
        self._inspecting = project.options.command in INSPECTING
        self._watched: dict[str, _Watched] = {}
        self._declares_any = False
        self._after_each_change = True
        # The changes made since the gates were last measured.
        self._suspects: list[str] = []

    def watch(self, gates: Mapping[str, AnyGate], after_each_change: bool) -> None:
        """Take up a play's gates. Those of the play before that do not go on have come to their end."""
        self._settle([old for name, old in self._watched.items() if not _same(old.gate, gates.get(name))])
        kept = {name: old for name, old in self._watched.items() if _same(old.gate, gates.get(name))}
        self._watched = {
            name: kept.get(name) or _Watched(gate)
            for name, gate in gates.items()
            if name not in self._skipped
        }
        self._declares_any = bool(gates)
        self._after_each_change = after_each_change

    def before_change(self) -> bool:
        """Returns whether that took any measuring."""
        if not self._declares_any:
            self._board.report.note(_NO_GATES)
        return self.measure_once()

    def measure_once(self) -> bool:
        unmeasured = [watched for watched in self._watched.values() if watched.first is None]
        self._measure(unmeasured)
        if not self._inspecting:
            self._require_measured(unmeasured)
        return bool(unmeasured)

    def note_change(self, blamed: str) -> None:
        self._suspects.append(blamed)
        self._prober.note_change()

    def after_change(self) -> None:
        if self._after_each_change:
            self.judge()

    def judge(self) -> None:
        """Measure what the latest changes did. Raises Regression if a gate that passed now fails."""
        measured = [watched for watched in self._watched.values() if watched.latest]
        suspects, self._suspects = list(dict.fromkeys(self._suspects)), []
        if not suspects:
            return
        passing = [watched for watched in measured if watched.passing]
        for watched in measured:
            was_skipped = watched.latest and watched.latest.status == "not_measured"
            watched.suspects = [*(watched.suspects if was_skipped else ()), *suspects]
        self._measure(measured, after_task=", ".join(suspects))
        if broken := [watched for watched in passing if watched.latest and watched.latest.status == "failed"]:
            blamed = " or ".join(dict.fromkeys(f"'{name}'" for one in broken for name in one.suspects))
            raise self._regression(broken, f"failed after {blamed}")
        self._require_measured(measured)

    @property
    def is_up_to_date(self) -> bool:
        return not self._suspects

    def all_pass(self) -> bool:
        """Whether no gate's latest measurement is a failure."""
        return not any(
            watched.latest and watched.latest.status == "failed" for watched in self._watched.values()
        )

    def finish(self) -> None:
        try:
            self._settle(list(self._watched.values()))
        except BoardStops:
            self._prober.keep_baselines()
            raise
        self._prober.keep_baselines()

    def stop_early(self) -> None:
        """The board goes no further, and its changes stay: they are measured, and their figures kept."""
        self.judge()
        self._prober.keep_baselines()

    def unrecovered(self) -> list[str]:
        """After an undo: measure again, and describe the gates that are not back to where they began."""
        self._suspects = []
        measured = [watched for watched in self._watched.values() if watched.latest]
        self._measure(measured, after_undo=True)
        return [
            _described(watched, "has not recovered")
            for watched in measured
            if watched.is_worse_than_at_first()
        ]

    def _settle(self, ending: list[_Watched]) -> None:
        if not ending or self._inspecting:
            return
        self.judge()
        failing = [watched for watched in ending if watched.latest and watched.latest.status == "failed"]
        if worse := [watched for watched in failing if watched.is_worse_than_at_first()]:
            raise self._regression(worse, "failed before this run too, and got worse", failed_before=True)
        if failing:
            message = "; ".join(_described(watched, _still_fails(watched)) for watched in failing)
            raise BoardStops("failed", message, _remedy(failing))

    def _regression(self, broken: list[_Watched], what: str, *, failed_before: bool = False) -> Regression:
        for watched in broken:
            watched.broke = True
        message = "; ".join(_described(watched, what) for watched in broken)
        return Regression(message, _remedy(broken), failed_before=failed_before)

    def _require_measured(self, measured: list[_Watched]) -> None:
        skipped = [
            watched for watched in measured if watched.latest and watched.latest.status == "not_measured"
        ]
        for watched in skipped:
            if watched.gate.arguments.optional:
                message = _described(watched, "was not measured")
                self._board.report.note(Finding("gate-not-measured", "warning", message, _remedy([watched])))
        if required := [watched for watched in skipped if not watched.gate.arguments.optional]:
            message = "; ".join(_described(watched, "could not be measured") for watched in required)
            raise BoardStops("failed", message, _remedy(required))

    def _measure(
        self, gates: list[_Watched], after_task: str | None = None, after_undo: bool = False
    ) -> None:
        for watched, latest in zip(gates, self._prober.each([one.gate for one in gates]), strict=True):
            watched.latest = latest
            watched.first = watched.first or latest
            if self._inspecting and (finding := gate_finding(watched.gate, latest)):
                self._board.report.note(finding)
            if latest.status != "not_measured":
                watched.passing = latest.status == "passed"
            shown = GateMeasurement(
                status=latest.status,
                measured=latest.measured,
                after_task=after_task,
                after_undo=after_undo,
                message=latest.message,
                details=dict(latest.details),
                output=latest.output,
            )
            self._record(watched, shown, watched.gate.limit if latest.limit is None else latest.limit)

    def _record(self, watched: _Watched, shown: GateMeasurement, limit: float | None) -> None:
        if watched.report is None:
            failed = shown.status == "failed"
            watched.report = GateReport(
                name=watched.name, type=watched.gate.name, failed_before=failed, status=shown.status
            )
            self._board.report.gates.append(watched.report)
        watched.report.measurements.append(shown)
        if not watched.broke:
            watched.report.limit = limit
            for name, value in shown:
                setattr(watched.report, name, value)
        self._board.progress.gate_measured(self._board.name, watched.name, shown)


def _same(gate: AnyGate, other: AnyGate | None) -> bool:
    return other is not None and bool(other.arguments == gate.arguments)


def _described(watched: _Watched, what: str) -> str:
    return f"gate '{watched.name}' {what}: {watched.latest.message if watched.latest else ''}"


def _still_fails(watched: _Watched) -> str:
    if watched.first and watched.first.status == "not_measured":
        return "fails, and could not be measured before this run's changes"
    return "fails, and failed before this run too"


def _remedy(gates: list[_Watched]) -> str:
    return " ".join(dict.fromkeys(watched.latest.remedy for watched in gates if watched.latest)).strip()
