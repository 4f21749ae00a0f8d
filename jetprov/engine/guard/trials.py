"""The changes that one board has and that have not passed yet, kept in step with the board's record."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet, Entry
from jetprov.engine.record import RECORD, BoardRecord, Pending, blamable
from jetprov.engine.rollout.memory import Memory
from jetprov.history.verdicts import Mark
from jetprov.remote.journal import Status
from jetprov.remote.reader import addressed
from jetprov.remote.records import write_request
from jetprov.remote.session import Request
from jetprov.report.model import TaskReport

# The record is read in every run, so it keeps only the latest of each.
_MARKS_KEPT, _IDS_KEPT, _COMMANDS_KEPT = 20, 100, 1000


@dataclass
class SharedBoard:
    """What a board's own run shares with the tasks that are delegated to it."""

    # Held while a change is made and measured, and never while waiting for other boards.
    turn: threading.Lock
    # Whether the board's own run holds the board's lock.
    is_locked: Callable[[], bool]
    record: BoardRecord = field(default_factory=BoardRecord)
    last_number: int = 0
    # That of the board's own run, once that holds the board's lock.
    status: Status | None = None


@dataclass(eq=False)
class Trial:
    """One task's changes, until they have passed or are gone."""

    pending: Pending
    # None for the changes of an earlier run.
    unit: ChangeSet | None = None
    report: TaskReport | None = None
    entries: list[Entry] = field(default_factory=list)
    # What other boards may do once it has passed.
    keys: set[Hashable] = field(default_factory=set)
    # It ran a command that is said to change nothing, and that command's digest.
    has_asked: bool = False
    to_believe: list[str] = field(default_factory=list)
    # Journal entries of commands that said that they changed nothing. They go once that is proven.
    silent: list[Entry] = field(default_factory=list)
    is_gated: bool = False
    is_checked: bool = False
    # The rollout has its verdict, and other boards may have followed although it is still pending.
    is_told: bool = False
    is_released: bool = False
    # It belongs to a BSP move, which the revert timer never covers.
    is_move: bool = False

    @property
    def stays(self) -> bool:
        """Whether it has left a change on the board."""
        if self.unit is None:
            return True
        present = set(self.unit.entries)
        return any(one in present and not one.failed and one not in self.silent for one in self.entries)


class Trials:
    def __init__(self, board: Board, shared: SharedBoard, memory: Memory) -> None:
        self.open: list[Trial] = []
        self.shared = shared
        self._board = board
        self._memory = memory
        self.record = board.record
        self._written = board.record.model_dump(exclude_defaults=True)

    def adopt(self, record: BoardRecord) -> None:
        """Goes on from the record as it is under the board's lock."""
        self.record = self.shared.record = record
        self._written = record.model_dump(exclude_defaults=True)
        self._memory.learn(self._board.name, record, as_root=self._board.connection.greeting.is_root)

    def add(self, trial: Trial) -> None:
        self.open.append(trial)
        self.record.pending.append(trial.pending)
        if self._board.is_experiment:
            self.record.undoing = [trial.pending.run]

    def drop(self, trials: Iterable[Trial]) -> None:
        gone = {id(trial.pending) for trial in trials}
        self.open = [trial for trial in self.open if id(trial.pending) not in gone]
        self.record.pending = [one for one in self.record.pending if id(one) not in gone]

    def note_pass(self, trials: Sequence[Trial]) -> None:
        """A pass lifts what earlier runs have held against the same changes."""
        record = self.record
        passed = [] if self._board.is_experiment else [one for one in trials if one.stays or one.has_asked]
        for pending in (trial.pending for trial in passed):
            for mark in self._memory.marks_on(pending.changes):
                if pending.run > mark.run or pending.run == self._board.journal.status.run != mark.run:
                    record.lifted += [f"{mark.run}:{key}" for key in mark.blamed if key in pending.changes]
            record.passed = {key: run for key, run in record.passed.items() if key not in pending.changes}
            record.passed |= dict.fromkeys(pending.changes, pending.run)
        record.passed = dict(list(record.passed.items())[-_IDS_KEPT:])
        record.lifted = record.lifted[-_IDS_KEPT:]
        self.drop(trials)

    def own_marks(self) -> list[Mark]:
        run = self._board.journal.status.run
        marks = (mark for mark in self._memory.marks if mark.host == self._board.name)
        return [mark for mark in marks if mark.state != "unmeasured" and mark.run != run]

    def believe(self) -> None:
        """The board is healthy after the commands that said that they had changed nothing."""
        for trial in self.open:
            self.record.believed = list(dict.fromkeys([*self.record.believed, *trial.to_believe]))
            for entry in trial.silent:
                if trial.unit and entry in trial.unit.entries:
                    trial.unit.entries.remove(entry)
                    self._board.journal.forget(entry.number)
            trial.to_believe, trial.silent = [], []
        self.record.believed = self.record.believed[-_COMMANDS_KEPT:]

    def blame(self, suspects: Sequence[Trial], mark: Mark) -> Mark:
        """Fills in a mark, and adds it to the record."""
        blamed = [trial.pending for trial in suspects]
        if any(one.is_restart for one in blamed):
            others = [trial.pending for trial in self.open]
            blamed += [one for one in others if one.notifies] or others
        blamed = [] if self._board.is_experiment else blamable(blamed)
        mark.blamed = list(dict.fromkeys(key for one in blamed for key in one.changes))
        mark.tasks = list(dict.fromkeys(one.task for one in blamed))
        together = [trial.pending for trial in self.open if not (trial.unit and trial.unit.is_handlers)]
        mark.contents = [content for one in together for content in one.changes.values()]
        mark.as_root = self._board.connection.greeting.is_root
        # This mark says more about these changes than older ones do.
        self.record.lifted += [
            f"{old.run}:{key}"
            for old in self._memory.marks_on(mark.blamed)
            if old.host == mark.host and old.run != mark.run and old.state != "unmeasured"
            for key in old.blamed
            if key in mark.blamed and mark.state == "rejected"
        ]
        living = [old for old in self.record.marks if self._memory.blamed_by(old)]
        self.record.marks = [*living, mark][-_MARKS_KEPT:] if mark.blamed else living
        return mark

    def note_unjudged(self, trials: Sequence[Trial], reason: str) -> None:
        """A canary's changes are gone without a verdict. No other board may try them before this one."""
        run = trials[0].pending.run
        self.blame(
            trials, Mark(host=self._board.name, run=run, state="failed", blamed=[], tasks=[], reason=reason)
        )

    def requests(self) -> list[Request]:
        """What brings the board's copy up to date. The controller's copy is written now, and so is first."""
        record = self.record
        if record is not self.shared.record:
            # Nothing has been changed, and the board is not locked.
            return []
        if record.is_settled:
            record.passing_gates, record.readings, record.gates = [], {}, {}
        content = record.model_dump(exclude_defaults=True)
        if content == self._written:
            return []
        self._written = content
        self._memory.learn(self._board.name, record, as_root=self._board.connection.greeting.is_root)
        return [addressed(write_request(RECORD.name, record), None)]

    def save(self) -> None:
        self._board.save_status(self.requests())
