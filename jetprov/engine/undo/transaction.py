"""Runs tasks and handlers as changes, and takes them back when a task fails or a gate breaks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.gating.monitor import GateMonitor, Regression
from jetprov.engine.stop import BoardStops
from jetprov.engine.task.handlers import Notifications
from jetprov.engine.task.results import ItemResult
from jetprov.engine.task.runner import LeaderStopped, TaskRunner
from jetprov.engine.undo.change_log import ChangeLog, Undoing
from jetprov.findings import Finding
from jetprov.playbook.model import Play, Task
from jetprov.report.model import TaskReport

BY_HAND = "Put the board right by hand, or apply a playbook that does."


class TaskFailed(BoardStops):
    """The one way of stopping that a rescue can take up."""

    def __init__(self, stop: BoardStops, task: Task, report: TaskReport, result: object) -> None:
        super().__init__(stop.status, stop.message, stop.remedy)
        self.task = task
        self.report = report
        self.result = result


class PlayEnds(Exception):
    def __init__(self, what: str) -> None:
        self.what = what


class Transaction:
    def __init__(self, board: Board, tasks: TaskRunner, on_change: Callable[[str], None]) -> None:
        """`on_change` is given the name to blame, for each change that gates must be measured after."""
        self.log = ChangeLog(board, board.journal.status.run)
        self.notifications = Notifications()
        self.in_hand: ChangeSet | None = None
        # Commands that failed. Nobody knows what they did.
        self._failed_commands: list[str] = []
        self._board = board
        self._tasks = tasks
        self._on_change = on_change

    @property
    def any_made(self) -> bool:
        tasks = self._board.report.tasks
        return bool(self.log.remaining) or any(task.status == "changed" for task in tasks)

    def make(self, unit: ChangeSet, tasks: Iterable[Task]) -> None:
        with self.making(unit):
            for task in tasks:
                self.run(unit, task)

    @contextmanager
    def making(self, unit: ChangeSet) -> Iterator[ChangeSet]:
        self.log.units.append(unit)
        outer, self.in_hand = self.in_hand, unit
        try:
            yield unit
        finally:
            self.in_hand = outer
            self._note(unit)

    def run(
        self, unit: ChangeSet, task: Task, verdict: ItemResult | None = None, *, alone: bool = False
    ) -> None:
        """With `alone`, a failure leaves the unit's other tasks in place, for a rescue."""
        first_entry = len(unit.entries)
        try:
            ran = self._tasks.perform(task, unit, verdict)
        except LeaderStopped as stop:
            raise BoardStops("changed" if self.any_made else stop.status, stop.message) from None
        report = ran.report
        if report.status == "failed":
            own = ChangeSet(unit.name, unit.play, entries=unit.entries[first_entry:]) if alone else unit
            try:
                self._failed(own, report)
            except BoardStops as stop:
                raise TaskFailed(stop, task, report, ran.result) from None
            finally:
                if alone:
                    unit.entries[first_entry:] = own.entries
        elif report.status == "changed":
            unit.notified += ran.notified
            self.notifications.add(ran.notified, report.name, unit)
        elif unit.is_handlers and report.needs_reboot:
            self.notifications.awaiting_reboot.append(str(task.name))
        if ran.ends and not unit.restoring:
            raise PlayEnds(str(ran.ends))

    def excuse(self, failure: TaskFailed) -> None:
        """A rescue takes it up. What it could not take back stays, like any other change."""
        failure.report.ignored = failure.report.rescued = True
        if self._board.report.remaining:
            self._board.report.remaining = []
            self._board.report.note(Finding("undo-incomplete", "warning", failure.message))

    def flush(self, play: Play, *, restoring: bool = False) -> None:
        if blamed := self.notifications.notifiers(play):
            unit = ChangeSet(", ".join(blamed), play, is_handlers=True, restoring=restoring)
            self.make(unit, self.notifications.due(play))
            self._board.journal.status.owed_handlers = self.notifications.topics

    def take_back(self, units: Sequence[ChangeSet]) -> Undoing:
        """Undo, and run the handlers that were notified, so that services read the files that are back."""
        undoing = self.log.undo(units)
        try:
            for play in dict.fromkeys(unit.play for unit in undoing.units):
                for unit in undoing.units:
                    self.notifications.add(unit.notified if unit.play is play else (), unit.name)
                self.flush(play, restoring=True)
        except BoardStops as stop:
            undoing.obstacle = f"{undoing.obstacle}\n{stop.message}".strip()
        return undoing

    def roll_back(self, regression: Regression, gates: GateMonitor) -> BoardStops:
        """Undo the whole run, and prove by the gates that the board has recovered."""
        board, units = self._board, self.log.units
        # If this run dies now, the next must know that none of it is to be trusted.
        board.journal.status.settled = 0
        board.journal.status.owed_handlers = sorted({str(topic) for unit in units for topic in unit.notified})
        board.save_status()
        undoing = self.take_back(units)
        trouble = [undoing.obstacle] if undoing.obstacle else []
        if undoing.entries or not trouble:
            board.refresh_facts(force=True)
            trouble += gates.unrecovered()
        board.report.remaining = self.log.remaining
        if trouble:
            board.report.remaining += self._failed_commands
            remedy = f"{regression.remedy} {undoing.remedy}".strip() or BY_HAND
            return BoardStops("failed", "\n".join([regression.message, *trouble]), remedy)
        message = f"{regression.message}\nThis run's changes were undone, and the gates are as before."
        return BoardStops("failed" if regression.failed_before else "rolled_back", message, regression.remedy)

    def _note(self, unit: ChangeSet) -> None:
        if unit.has_acted or any(entry.needs_gates for entry in unit.entries):
            self._on_change(unit.name)

    def _failed(self, unit: ChangeSet, report: TaskReport) -> None:
        """A task that fails undoes its own change, and stops the board unless it is to be ignored."""
        problem = f"'{report.name}' failed: {report.message}"
        if report.ignored:
            failed = [entry for entry in unit.entries if entry.failed and entry.undoable]
            undoing = self.log.undo([ChangeSet(unit.name, unit.play, entries=failed)])
            unit.entries = [entry for entry in unit.entries if entry not in undoing.entries]
            if not undoing.obstacle:
                return
            self._note(unit)
        else:
            self._note(unit)
            undoing = self.log.undo([unit])
        for entry in undoing.entries:
            if entry.failed and not entry.undoable:
                # As here, it is no obstacle to a later rollback.
                self._board.journal.forget(entry.number)
                unit.undone.remove(entry)
                self._failed_commands.append(entry.task.name)
        if undoing.obstacle:
            self._board.report.remaining = self.log.remaining
        else:
            self.notifications.withdraw(unit)
        raise BoardStops("failed", f"{problem}\n{undoing.obstacle}".strip(), report.remedy)
