"""A run's changes on one board, in order, and undoing them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet, Entry
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.playbook.model import Play
from jetprov.remote.journal import Overwrite, Recorded
from jetprov.report.model import TaskReport

_FORCE = "Check it on the board. 'jetprov rollback --force' finishes the undo, and sets their files aside."


@dataclass
class Undoing:
    """How far an undo got."""

    # The units that it took anything from, oldest first.
    units: list[ChangeSet] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    # What someone else had changed. It was left as it is, so that much of the undone changes is still there.
    kept: list[str] = field(default_factory=list)
    obstacle: str = ""
    remedy: str = ""


class ChangeLog:
    def __init__(self, board: Board, run_id: str) -> None:
        self.units: list[ChangeSet] = []
        # Commands that failed. Nobody knows what they did.
        self.failed_commands: list[str] = []
        self._board = board
        self.run_id = run_id
        self._repeats_handlers = False
        # Entries that were undone only in part, because someone else had changed the rest.
        self._partly_undone: list[Entry] = []

    @classmethod
    def from_journal(cls, board: Board, run_id: str, play: Play, recorded: Sequence[Recorded]) -> "ChangeLog":
        """Of an earlier run. Its handlers are repeated from the journal, since its playbook may be gone."""
        log = cls(board, run_id)
        log._repeats_handlers = True
        for change in recorded:
            task = TaskReport(
                name=change.task, module=change.module, status="changed", undoable=change.undoable
            )
            unit = ChangeSet(change.task, play, change.is_handler)
            entry = Entry(
                change.number,
                task,
                change.undoable,
                makes_stale=change.makes_stale,
                mends_stale=change.mends_stale,
                owes_repeat=change.owes_repeat,
            )
            (unit.undone if change.state == "undone" and not change.kept else unit.entries).append(entry)
            log.units.append(unit)
        return log

    @property
    def remaining(self) -> list[str]:
        return list({id(entry.task): entry.task.name for entry in self._staying()}.values())

    def undo(
        self, units: Sequence[ChangeSet], *, overwrite: Overwrite = "nothing", resuming: bool = False
    ) -> Undoing:
        """Newest first, until one cannot be undone. Then the restarts that came after those are repeated.

        `resuming` finishes an interrupted undo, whose restarts may not have been repeated yet.
        """
        result = Undoing()
        entries = [entry for unit in units for entry in unit.entries]
        final_move = next((entry for entry in entries if entry.makes_stale and not entry.undoable), None)
        for unit in reversed(units):
            while unit.entries and not result.obstacle:
                self._undo_last(unit, final_move, overwrite, result)
        undone = [entry for unit in units for entry in unit.undone] if resuming else result.entries
        oldest = min((entry.number for entry in undone), default=math.inf)
        for unit in units:
            for entry in unit.undone if self._repeats_handlers or not unit.is_handlers else ():
                if entry.number > oldest or entry.owes_repeat:
                    result.obstacle = self._replay(entry, "repeat", overwrite, result) or result.obstacle
        self.mark_undone(result.entries)
        return result

    def _undo_last(
        self, unit: ChangeSet, final_move: Entry | None, overwrite: Overwrite, result: Undoing
    ) -> None:
        """Passed although they have no undo: handlers, and the command whose failure stopped the board."""
        entry = unit.entries[-1]
        if final_move and entry.mends_stale and entry.number > final_move.number:
            # The old engine would not load under the TensorRT that has come to stay.
            entry = final_move
        if entry.undoable:
            result.obstacle = self._replay(entry, "undo", overwrite, result)
        elif not unit.is_handlers and not (entry.failed and not entry.task.ignored):
            result.obstacle, result.remedy = f"'{entry.task.name}' cannot be undone", entry.if_not_undoable
        if not result.obstacle:
            unit.undone.insert(0, unit.entries.pop())
            result.entries.append(entry)
            if unit not in result.units[:1]:
                result.units.insert(0, unit)

    def mark_undone(self, reverted: Sequence[Entry]) -> None:
        staying = {id(entry.task) for entry in self._staying()}
        tasks = {id(entry.task): entry.task for entry in reverted if entry.undoable}
        undone = [task for key, task in tasks.items() if key not in staying and task.status != "failed"]
        for task in undone:
            task.status = "undone"
        self._board.progress.tasks_undone(self._board.name, undone)

    def note_outcome(self, entry: Entry, kept: Sequence[str], notes: Sequence[str]) -> None:
        """Reports what the undo of an entry had to leave, also where the board has made it by itself."""
        if kept:
            self._partly_undone.append(entry)
            message = (
                f"'{entry.task.name}' is not wholly undone: "
                f"someone else has changed {', '.join(kept)}, and their version was kept"
            )
            self._board.report.note(Finding("undo-incomplete", "warning", message, _FORCE))
        for note in notes:
            self._board.report.note(Finding("undo-incomplete", "warning", note))

    def _staying(self) -> list[Entry]:
        entries = [*self._partly_undone, *(entry for unit in self.units for entry in unit.entries)]
        return sorted(entries, key=lambda entry: entry.number)

    def _replay(
        self, entry: Entry, part: Literal["undo", "repeat"], overwrite: Overwrite, result: Undoing
    ) -> str:
        doing = f"{'undoing' if part == 'undo' else 'repeating'} '{entry.task.name}'"
        self._board.doing(doing)
        try:
            replayed = self._board.journal.replay(self.run_id, entry.number, part, overwrite)
        except JetprovError as error:
            return f"{doing} failed: {error.message}"
        if part == "undo":
            result.kept += [name for name in replayed.kept if name not in result.kept]
            self.note_outcome(entry, replayed.kept, replayed.notes)
        return ""
