"""Runs tasks and handlers as changes, and takes them back when a task fails or a gate breaks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.stop import BoardStops
from jetprov.engine.task.handlers import Notifications
from jetprov.engine.task.results import ItemResult
from jetprov.engine.task.runner import LeaderStopped, TaskRunner
from jetprov.engine.undo.change_log import ChangeLog, Undoing
from jetprov.findings import Finding
from jetprov.playbook.model import Play, Task
from jetprov.remote.journal import Overwrite
from jetprov.report.model import TaskReport


class TaskFailed(BoardStops):
    """The one way of stopping that a rescue can take up."""

    def __init__(
        self, stop: BoardStops, task: Task, report: TaskReport, result: object, is_handler: bool
    ) -> None:
        super().__init__(stop.status, stop.message, stop.remedy)
        self.task = task
        self.report = report
        self.result = result
        self.is_handler = is_handler


class PlayEnds(Exception):
    def __init__(self, what: str) -> None:
        self.what = what


class Transaction:
    def __init__(
        self, board: Board, log: ChangeLog, tasks: TaskRunner, on_change: Callable[[str], None]
    ) -> None:
        """`on_change` is given the name to blame, for each change that gates must be measured after."""
        self.log = log
        self.notifications = Notifications()
        self.in_hand: ChangeSet | None = None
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
                raise TaskFailed(stop, task, report, ran.result, unit.is_handlers) from None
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

    def take_back(
        self, log: ChangeLog, units: Sequence[ChangeSet], play: Play, overwrite: Overwrite
    ) -> Undoing:
        """Undoes, and runs the handlers that were notified, so that services read the files that are back."""
        undoing = log.undo(units, overwrite=overwrite)
        notified = [(unit.play, unit.name, unit.notified) for unit in undoing.units]
        if log is not self.log and undoing.entries:
            # An earlier run's changes had notified the handlers that this run took over.
            notified = [(play, f"run {log.run_id}", self.notifications.inherited)]
        self.notifications.awaiting_reboot.clear()
        try:
            for own in dict.fromkeys(one for one, _, _ in notified):
                for one, name, topics in notified:
                    self.notifications.add(topics if one is own else (), name)
                self.flush(own, restoring=True)
        except BoardStops as stop:
            undoing.obstacle = f"{undoing.obstacle}\n{stop.message}".strip()
        return undoing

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
                self.log.failed_commands.append(entry.task.name)
        if undoing.obstacle:
            self._board.report.remaining = self.log.remaining
        else:
            self.notifications.withdraw(unit)
        raise BoardStops("failed", f"{problem}\n{undoing.obstacle}".strip(), report.remedy)
