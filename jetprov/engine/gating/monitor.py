"""One board's gates: when they are measured, and what their measurements mean."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from jetprov.engine.board import Board
from jetprov.engine.gating.measure import Prober, needs_workload
from jetprov.engine.paused_services import Pause
from jetprov.engine.project.loader import Project
from jetprov.engine.stop import BoardStops
from jetprov.engine.task.drift_status import gate_finding
from jetprov.engine.task.identity import digest
from jetprov.findings import Finding
from jetprov.gates.contract import AnyGate, Measurement
from jetprov.history.verdicts import Mark
from jetprov.report.model import GateMeasurement, GateReport

_NO_GATES = Finding(
    "no-gates",
    "warning",
    "no gate guards this board, so a change that breaks inference would stay",
    "Add one to its variables: jetson_gates: [{name: app, type: command, cmd: /opt/app/selftest}]",
)


@dataclass
class Regression(Exception):
    """A change has broken a gate or a check, and must be undone."""

    message: str
    remedy: str = ""
    # The name of that gate or check. A failed handler has none.
    gate: str = ""
    is_check: bool = False
    # Without certainty the change is not rejected, and the same board may try it again.
    is_certain: bool = True
    # The gate had passed, and could no longer be measured.
    was_unmeasurable: bool = False
    # It was failing already, and got worse.
    failed_before: bool = False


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

    @property
    def is_against(self) -> bool:
        return self.latest is not None and _is_against(self.gate, self.latest)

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
        self._groups = project.inventory.memberships
        self._skipped = project.options.skip_gates
        self._accepting = project.options.accept_regression
        self._inspecting = project.options.mode.inspects
        self._watched: dict[str, _Watched] = {}
        self._declares_any = False
        self._are_shared = True
        self.after_each_change = True
        # The changes made since the gates were last measured.
        self._suspects: list[str] = []

    def watch(
        self, gates: Mapping[str, AnyGate], after_each_change: bool = True, are_shared: bool = True
    ) -> None:
        """Takes up a play's gates. Those of the play before that do not go on have come to their end."""
        if ending := [old for name, old in self._watched.items() if not _same(old.gate, gates.get(name))]:
            self.compare_with_first(ending)
            self._require_passing(ending)
        kept = {name: old for name, old in self._watched.items() if _same(old.gate, gates.get(name))}
        self._watched = {
            name: kept.get(name) or _Watched(gate)
            for name, gate in gates.items()
            if name not in self._skipped
        }
        self._prober.to_pause = {unit for one in self._watched.values() for unit in one.gate.arguments.pauses}
        self._declares_any, self._are_shared = bool(gates), are_shared
        self.after_each_change = after_each_change

    def start_again(self) -> None:
        """Forgets all measurements, after an undo that this run goes on from."""
        self._board.report.gates.clear()
        self._watched = {name: _Watched(one.gate) for name, one in self._watched.items()}
        self._suspects = []

    def assume_passed(self, names: Collection[str]) -> None:
        """An earlier run saw these pass, before the changes that it left unmeasured."""
        for watched in (self._watched[name] for name in names if name in self._watched):
            watched.first = watched.latest = Measurement("passed")
            watched.passing = True

    @property
    def names(self) -> list[str]:
        return list(self._watched)

    @property
    def passing(self) -> list[str]:
        return [name for name, watched in self._watched.items() if watched.passing]

    def failing(self, *, or_missing: bool) -> bool:
        """Whether a gate fails. With `or_missing`, one whose subject is not installed yet counts too."""
        latest = [watched.latest for watched in self._watched.values() if watched.latest]
        return any(one.status == "failed" and (or_missing or not one.missing) for one in latest)

    def digest_of(self, name: str) -> str:
        gate = self._watched[name].gate if name in self._watched else None
        return digest(repr(gate.arguments), self._accepting and bool(gate.baseline_subject)) if gate else ""

    def is_judged_by(self, mark: Mark) -> bool:
        """Whether the gate or check that marked a change is still what it was."""
        if mark.gate in self._skipped:
            return False
        if not mark.gate_digest:
            return True
        # Where gates may differ by host or group, only the marked board can tell that its gate has changed.
        own = self._groups.get(self._board.name, ())
        are_alike = self._are_shared and set(self._groups.get(mark.host, own)) == set(own)
        cannot_tell = not are_alike and mark.host != self._board.name
        return cannot_tell or self.digest_of(mark.gate) == mark.gate_digest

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

    def judge(self) -> None:
        """Measures what the latest changes did. Raises Regression if a gate that passed no longer does."""
        suspects, self._suspects = list(dict.fromkeys(self._suspects)), []
        if suspects:
            self._judge([watched for watched in self._watched.values() if watched.latest], suspects)

    def watch_workload(self, suspects: list[str]) -> None:
        """During a soak: only the gates that leave the workload running."""
        running = [one for one in self._watched.values() if one.latest and needs_workload(one.gate)]
        self._judge(running, list(dict.fromkeys(suspects)))

    def look_healthy(self) -> bool:
        """Whether the gates that passed still do. This blames nothing, and leaves no trace in the report."""
        passing = [one.gate for one in self._watched.values() if one.passing]
        taken = zip(passing, self._prober.each(passing), strict=True)
        return not any(_is_against(gate, measurement) for gate, measurement in taken)

    def compare_with_first(self, ending: list[_Watched] | None = None) -> None:
        """At their end: raises Regression for the gates that failed from the start, and have got worse."""
        if self._inspecting:
            return
        self.judge()
        failing = _failing(list(self._watched.values()) if ending is None else ending)
        if worse := [watched for watched in failing if watched.is_worse_than_at_first()]:
            regression = self._regression(worse, "failed before this run too, and got worse")
            regression.failed_before = True
            raise regression

    def finish(self) -> None:
        self._require_passing(list(self._watched.values()))
        self.keep_baselines()

    def keep_baselines(self) -> None:
        """The run's changes stay."""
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

    def _judge(self, measured: list[_Watched], suspects: list[str]) -> None:
        passing = [watched for watched in measured if watched.passing]
        for watched in measured:
            was_skipped = watched.latest and watched.latest.status == "not_measured"
            watched.suspects = [*(watched.suspects if was_skipped else ()), *suspects]
        after = ", ".join(suspects)
        self._measure(measured, after_task=after)
        # One failure may be chance. Two of three are not.
        doubted = [watched for watched in passing if watched.is_against]
        self._measure(doubted, after_task=after)
        self._measure([watched for watched in doubted if not watched.is_against], after_task=after)
        if broken := [watched for watched in doubted if watched.is_against]:
            failed = _failing(broken)
            blamed = " or ".join(dict.fromkeys(f"'{name}'" for one in broken for name in one.suspects))
            what = "failed" if failed else "could no longer be measured"
            regression = self._regression(failed or broken, f"{what} after {blamed}")
            regression.is_certain, regression.was_unmeasurable = bool(failed), not failed
            raise regression
        for watched in doubted:
            message = f"gate '{watched.name}' did not pass once after '{after}', and then passed twice"
            self._board.report.note(Finding("gate-unsteady", "warning", message, "Check its limit."))
        self._require_measured(measured)

    def _require_passing(self, ending: list[_Watched]) -> None:
        if not self._inspecting and (failing := _failing(ending)):
            message = "; ".join(_described(watched, _still_fails(watched)) for watched in failing)
            raise BoardStops("failed", message, _remedy(failing))

    def _regression(self, broken: list[_Watched], what: str) -> Regression:
        for watched in broken:
            watched.broke = True
        message = "; ".join(_described(watched, what) for watched in broken)
        return Regression(message, _remedy(broken), broken[0].name)

    def _require_measured(self, measured: list[_Watched]) -> None:
        skipped = [
            watched for watched in measured if watched.latest and watched.latest.status == "not_measured"
        ]
        for watched in skipped:
            if watched.gate.arguments.optional and watched.latest:
                self._note(watched.gate, watched.latest)
        if required := [watched for watched in skipped if not watched.gate.arguments.optional]:
            message = "; ".join(_described(watched, "could not be measured") for watched in required)
            raise BoardStops("failed", message, _remedy(required))

    def _measure(
        self, gates: list[_Watched], after_task: str | None = None, after_undo: bool = False
    ) -> None:
        for watched, latest in zip(gates, self._prober.each([one.gate for one in gates]), strict=True):
            watched.latest = latest
            watched.first = watched.first or latest
            if self._inspecting:
                self._note(watched.gate, latest)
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

    def _note(self, gate: AnyGate, taken: Measurement) -> None:
        if finding := gate_finding(gate, taken):
            self._board.report.note(finding)

    def _record(self, watched: _Watched, shown: GateMeasurement, limit: float | None) -> None:
        if watched.report is None:
            failed = watched.first is not None and watched.first.status == "failed"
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


def _is_against(gate: AnyGate, taken: Measurement) -> bool:
    return taken.status == "failed" or (taken.status == "not_measured" and not gate.arguments.optional)


def _failing(gates: list[_Watched]) -> list[_Watched]:
    return [watched for watched in gates if watched.latest and watched.latest.status == "failed"]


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
