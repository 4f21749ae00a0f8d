"""Putting right what an earlier run left unfinished, when it died or lost its link."""

from collections.abc import Sequence

from jetprov.engine.board import Board
from jetprov.engine.gating.monitor import GateMonitor
from jetprov.engine.task.handlers import Notifications, topics_in
from jetprov.engine.undo.change_log import ChangeLog
from jetprov.engine.undo.revert_timer import require_none_pending
from jetprov.errors import JetprovError
from jetprov.findings import Finding, Severity
from jetprov.playbook.model import Play
from jetprov.remote.journal import ReadStatus, Recorded, Status
from jetprov.transport.link import Unreachable

_RULE = "unfinished-run"


def announce(board: Board, earlier: Status) -> None:
    """For commands that change nothing."""
    if not earlier.ended:
        message = f"run {earlier.run} has not finished on this board"
        board.report.note(
            Finding(_RULE, "warning", message, "If it has died, the next apply puts things right.")
        )


class CrashRecovery:
    """A half-made change is undone, for the playbook to make anew. Whole ones stay if the gates agree."""

    def __init__(self, board: Board, earlier: Status) -> None:
        self._board = board
        board.take_lock()
        # It may have been alive until the lock came free.
        earlier = self._earlier = board.connection.reader().get(ReadStatus()) or earlier
        require_none_pending(board)
        if not earlier.ended:
            self._note("info", "did not finish on this board")

    def undo_half_made(self) -> None:
        for entry in reversed(self._unsettled()):
            if entry.state == "started":
                self._board.journal.sweep(self._earlier.run, entry.number)
            if entry.state in ("started", "undoing") and not entry.is_handler:
                obstacle = _conflict([entry]) or self._undo(entry)
                self._outcome(f"left '{entry.task}', which was cut short", obstacle)

    def undo_what_broke(self, gates: GateMonitor, play: Play) -> bool:
        """As that run would have done. Returns whether it came to that, which outdates the measurements."""
        earlier = self._earlier
        if not earlier.passing_gates or all(entry.state == "undone" for entry in self._unsettled()):
            return False
        gates.measure_once()
        failing = [gate.name for gate in self._board.report.gates if gate.status == "failed"]
        if broken := [name for name in failing if name in earlier.passing_gates]:
            entries = self._board.journal.entries(earlier.run)
            log = ChangeLog.from_journal(self._board, earlier.run, play, entries)
            obstacle = _conflict(entries) or log.undo(log.units).obstacle
            self._outcome(
                f"left a change that was never measured, and gate '{broken[0]}' fails now", obstacle
            )
        return bool(broken)

    def inherit_handlers(self, plays: Sequence[Play], notifications: Notifications) -> None:
        """The last step: from here on, the board's status is this run's."""
        earlier, journal = self._earlier, self._board.journal
        same_boot = earlier.boot_id == self._board.connection.greeting.boot_id
        owed = [*earlier.owed_handlers, *(earlier.owed_reboots if same_boot else ())]
        known = {topic for play in plays for topic in topics_in(play)}
        notifications.add([topic for topic in owed if topic in known], f"run {earlier.run}")
        if lost := [topic for topic in owed if topic not in known]:
            self._note(
                "warning", f"never ran these handlers, and this playbook lacks them: {', '.join(lost)}"
            )
        journal.status.owed_handlers = notifications.topics
        journal.save_status(always=True)

    def _unsettled(self) -> list[Recorded]:
        earlier = self._earlier
        entries = [] if earlier.ended else self._board.journal.entries(earlier.run)
        return [entry for entry in entries if entry.number > earlier.settled]

    def _undo(self, entry: Recorded) -> str:
        if not entry.undoable:
            return "it cannot be undone"
        self._board.doing(f"undoing {entry.task}, of an unfinished run")
        try:
            self._board.journal.replay(self._earlier.run, entry.number, "undo")
        except Unreachable:
            raise
        except JetprovError as error:
            return f"undoing it failed: {error.message}"
        return ""

    def _outcome(self, what: str, obstacle: str) -> None:
        self._note("warning" if obstacle else "info", f"{what}; {obstacle or 'it has been undone'}")

    def _note(self, severity: Severity, what: str) -> None:
        self._board.report.note(Finding(_RULE, severity, f"run {self._earlier.run} {what}"))


def _conflict(entries: Sequence[Recorded]) -> str:
    paths = [path for entry in entries for path in entry.conflicts]
    return f"someone has changed {paths[0]} since" if paths else ""
