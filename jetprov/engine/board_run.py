"""One board's way through the plays: its changes, the gates around them, and the undo when one breaks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jetprov.board.writer import RebootPolicy
from jetprov.engine import declaration
from jetprov.engine.board import Board, BoardStops
from jetprov.engine.gatekeeper import Gatekeeper, Regression
from jetprov.engine.halt import Halt
from jetprov.engine.ledger import Ledger, Undoing, Unit
from jetprov.engine.pausing import Pause
from jetprov.engine.project import Project
from jetprov.engine.task_runner import TaskRunner, name_of
from jetprov.engine.variables import Variables
from jetprov.findings import Finding
from jetprov.playbook.model import FlushHandlers, OneChange, Play, Task
from jetprov.report.model import HostStatus, TaskReport
from jetprov.survey.facts import gather


class BoardRun:
    def __init__(self, project: Project, board: Board, halt: Halt) -> None:
        self._project = project
        self._board = board
        self._halt = halt
        self._variables = Variables(project, board.name)
        self._pause = Pause(board)
        self._gates = Gatekeeper(board, self._pause, project)
        self._ledger = Ledger(board)
        self._tasks = TaskRunner(project, board, self._variables, self._pause, self._before_change)
        # The tasks that notified each topic since the last flush.
        self._notified: dict[str, list[str]] = {}
        self._recovering = False
        self._facts_are_stale = False
        self._publish_facts()

    def play(self, play: Play, *, is_last: bool) -> None:
        options = self._project.options
        with self._undoing_regressions():
            scope = self._variables.scope(play)
            settings = declaration.settings_of(scope)
            allowed = options.allow_reboot or settings.jetson_allow_reboot
            self._board.writer.reboots = RebootPolicy(allowed, settings.jetson_reboot_timeout)
            gates = declaration.gates_of(scope, play, self._project)
            self._gates.watch(gates, after_each_change=settings.jetson_gates_when == "each")
            if options.gates:
                self._gates.measure_once()
            try:
                self._steps(play)
            except BoardStops:
                # The changes that stay must not stay unmeasured.
                self._gates.judge()
                self._warn_of_handlers(play)
                raise
            if is_last:
                self._gates.finish()
        if not is_last:
            self._refresh_facts()

    def outcome(self) -> BoardStops:
        """Of a board that nothing stopped."""
        if waiting := self._tasks.awaiting_reboot:
            return BoardStops(
                "reboot_pending", f"{'; '.join(waiting)}: not applied, run again with --allow-reboot"
            )
        return BoardStops("changed" if self._has_changed() else "ok", "")

    def wind_up(self) -> None:
        self._pause.resume()
        self._refresh_facts()

    def _has_changed(self) -> bool:
        return bool(self._ledger.remaining) or any(
            task.status == "changed" for task in self._board.report.tasks
        )

    def _steps(self, play: Play) -> None:
        for step in play.steps:
            if isinstance(step, FlushHandlers):
                self._flush(play)
            elif isinstance(step, OneChange):
                self._change(Unit(step.name, play), [task for task in step.tasks if self._project.runs(task)])
            elif self._project.runs(step):
                self._change(Unit(name_of(step, self._variables.scope(play, step)), play), [step])

    def _flush(self, play: Play) -> None:
        if blamed := [name for names in self._notified.values() for name in names]:
            unit = Unit(", ".join(dict.fromkeys(blamed)), play, is_handlers=True)
            self._change(unit, self._due_handlers(play))

    def _due_handlers(self, play: Play) -> Iterator[Task]:
        """In the order of their definition. One handler may notify another; each runs once a flush."""
        waiting = list(play.handlers)
        while due := next((handler for handler in waiting if self._is_notified(handler)), None):
            waiting.remove(due)
            yield due
        self._notified.clear()

    def _is_notified(self, handler: Task) -> bool:
        return any(topic in self._notified for topic in (handler.name, *handler.listen))

    def _change(self, unit: Unit, tasks: Sequence[Task] | Iterator[Task]) -> None:
        self._ledger.units.append(unit)
        for task in tasks:
            report = self._tasks.run(task, unit)
            if report.status == "failed":
                self._failed(unit, report)
            elif report.status == "changed":
                unit.notified += task.notify
                for topic in task.notify:
                    self._notified.setdefault(topic, []).append(report.name)
        if any(entry.needs_gates for entry in unit.entries) and not self._recovering:
            self._gates.note_change(unit.name)
            self._gates.after_change()

    def _failed(self, unit: Unit, report: TaskReport) -> None:
        """A task that fails undoes its own change, and stops the board unless it is to be ignored."""
        if report.ignored:
            own = [entry for entry in unit.entries if entry.failed and entry.undoable]
            unit.entries = [entry for entry in unit.entries if entry not in own]
            self._ledger.undo([Unit(unit.name, unit.play, entries=own)])
            return
        if any(entry.needs_gates for entry in unit.entries):
            self._gates.note_change(unit.name)
        undoing = self._ledger.undo([unit])
        if undoing.obstacle:
            self._board.report.remaining = self._ledger.remaining
        elif not unit.is_handlers:
            for names in self._notified.values():
                names[:] = [name for name in names if name not in undoing.task_names]
            self._notified = {topic: names for topic, names in self._notified.items() if names}
        problems = [f"'{report.name}' failed: {report.message}", undoing.obstacle]
        raise BoardStops("failed", "\n".join(filter(None, problems)), report.remedy)

    def _before_change(self, unit: Unit, needs_gates: bool) -> bool:
        if self._recovering:
            return False
        self._heed_halt(unit)
        self._facts_are_stale = True
        self._board.connection.lock(self._board.writer.run_id)
        measured = needs_gates and self._gates.before_change()
        self._heed_halt(unit)
        return measured

    def _heed_halt(self, unit: Unit) -> None:
        """A change that has begun is finished."""
        if self._halt.reason and not unit.entries:
            status: HostStatus = "changed" if self._has_changed() else "not_attempted"
            raise BoardStops(status, f"the rollout was halted: {self._halt.reason}")

    def _warn_of_handlers(self, play: Play) -> None:
        if names := [handler.name for handler in play.handlers if self._is_notified(handler)]:
            message = f"the board stopped before these handlers had all run: {', '.join(names)}"
            remedy = "The next run will not notify them again: do their work by hand."
            self._board.report.note(Finding("handlers-not-run", "warning", message, remedy))

    @contextmanager
    def _undoing_regressions(self) -> Iterator[None]:
        try:
            yield
        except Regression as regression:
            self._halt.call(f"a gate broke on {self._board.name}")
            self._recovering = True
            undoing = self._ledger.undo(self._ledger.units)
            obstacles = [undoing.obstacle, self._run_handlers_again(undoing)]
            obstacles += self._gates.unrecovered() if undoing.undone else []
            self._board.report.remaining = self._ledger.remaining
            if trouble := [obstacle for obstacle in obstacles if obstacle]:
                remedy = regression.remedy or "Put the board right by hand, or apply a playbook that does."
                raise BoardStops("failed", "\n".join([regression.message, *trouble]), remedy) from None
            status: HostStatus = "failed" if regression.failed_before else "rolled_back"
            message = f"{regression.message}\nThis run's changes were undone, and the gates are as before."
            raise BoardStops(status, message, regression.remedy) from None

    def _run_handlers_again(self, undoing: Undoing) -> str:
        """So that services read the files that were put back. Returns what went wrong, if anything."""
        kept = len(self._ledger.units)
        try:
            for play in dict.fromkeys(unit.play for unit in undoing.undone):
                units = [unit for unit in undoing.undone if unit.play is play]
                self._notified = {topic: [unit.name] for unit in units for topic in unit.notified}
                self._flush(play)
        except BoardStops as stop:
            return stop.message
        finally:
            del self._ledger.units[kept:]
        return ""

    def _refresh_facts(self) -> None:
        if self._facts_are_stale:
            self._facts_are_stale = False
            board = self._board
            board.report.findings = [
                found for found in board.report.findings if found not in board.facts.findings
            ]
            board.facts = gather(board.connection.reader(), board.connection.greeting.is_root)
            self._publish_facts()

    def _publish_facts(self) -> None:
        board = self._board
        self._variables.learn(board.facts, board.connection.greeting.login)
        board.report.facts = board.facts.as_dict()
        for finding in board.facts.findings:
            if finding.rule != "needs-root" or self._project.options.command == "facts":
                board.report.note(finding)
