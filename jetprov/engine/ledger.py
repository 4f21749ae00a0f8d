"""This run's changes on one board, in order, and undoing them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from jetprov.board.steps import Step
from jetprov.engine.board import Board
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.playbook.model import Play
from jetprov.report.model import TaskReport
from jetprov.transport.link import Unreachable


@dataclass(eq=False)
class Entry:
    """What one task, or one item of its loop, did. Its undo is in the board's journal under `number`."""

    number: int
    task: TaskReport
    undoable: bool
    needs_gates: bool
    user: str | None
    after_undo: Sequence[Step]
    failed: bool = False


@dataclass(eq=False)
class Unit:
    """One change: a task, a block marked `one_change`, or a flush of handlers."""

    # The name that a broken gate blames.
    name: str
    play: Play
    is_handlers: bool = False
    entries: list[Entry] = field(default_factory=list)
    notified: list[str] = field(default_factory=list)


@dataclass
class Undoing:
    """How far an undo got."""

    undone: list[Unit] = field(default_factory=list)
    task_names: set[str] = field(default_factory=set)
    obstacle: str = ""


class Ledger:
    def __init__(self, board: Board) -> None:
        self.units: list[Unit] = []
        self._board = board

    @property
    def remaining(self) -> list[str]:
        tasks = (entry.task.name for unit in self.units for entry in unit.entries)
        return list(dict.fromkeys(tasks))

    def undo(self, units: Sequence[Unit]) -> Undoing:
        """Newest first, until one cannot be undone.

        Two kinds have no undo and are passed all the same: handlers, which run again instead, and the
        command whose failure stopped the board.
        """
        result = Undoing()
        reverted: list[Entry] = []
        repeats: list[Entry] = []
        for unit in reversed(units):
            count = len(unit.entries)
            while unit.entries and not result.obstacle:
                entry = unit.entries[-1]
                if entry.undoable:
                    result.obstacle = self._replay(entry)
                elif not unit.is_handlers and not (entry.failed and not entry.task.ignored):
                    result.obstacle = f"'{entry.task.name}' cannot be undone"
                if not result.obstacle:
                    reverted.append(unit.entries.pop())
                    repeats += [] if unit.is_handlers else [entry]
            if len(unit.entries) < count:
                result.undone.insert(0, unit)
        for entry in reversed(repeats):
            result.obstacle = self._repeat(entry) or result.obstacle
        result.task_names = {entry.task.name for entry in reverted}
        self._mark_undone(reverted)
        return result

    def _replay(self, entry: Entry) -> str:
        self._board.doing(f"undoing {entry.task.name}")
        try:
            notes = self._board.writer.undo(entry.number)
        except Unreachable:
            raise
        except JetprovError as error:
            return f"undoing '{entry.task.name}' failed: {error.message}"
        for note in notes:
            self._board.report.note(Finding("undo-incomplete", "warning", note))
        return ""

    def _repeat(self, entry: Entry) -> str:
        try:
            self._board.writer.perform(entry.after_undo, entry.user)
        except Unreachable:
            raise
        except JetprovError as error:
            return f"repeating '{entry.task.name}' after the undo failed: {error.message}"
        return ""

    def _mark_undone(self, reverted: list[Entry]) -> None:
        staying = {id(entry.task) for unit in self.units for entry in unit.entries}
        tasks = {id(entry.task): entry.task for entry in reverted if entry.undoable}
        undone = [task for key, task in tasks.items() if key not in staying and task.status != "failed"]
        for task in undone:
            task.status = "undone"
        self._board.progress.tasks_undone(self._board.name, undone)
