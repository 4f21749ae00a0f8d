"""Putting right what an earlier run left unfinished, when it died or lost its link."""

from collections.abc import Sequence

from jetprov.board.journal import ReadStatus, Recorded, Status
from jetprov.engine.board import Board
from jetprov.engine.confirmation import require_none_pending
from jetprov.engine.gatekeeper import Gatekeeper
from jetprov.engine.handlers import Notifications, topics_of
from jetprov.errors import JetprovError
from jetprov.findings import Finding, Severity
from jetprov.playbook.model import Play
from jetprov.transport.link import Unreachable

_RULE = "unfinished-run"


def announce(board: Board, earlier: Status) -> None:
    """For commands that change nothing."""
    if not earlier.ended:
        message = f"run {earlier.run} has not finished on this board"
        board.report.note(
            Finding(_RULE, "warning", message, "If it has died, the next apply puts things right.")
        )


class Recovery:
    """A half-made change is undone, for the playbook to make anew. Whole ones stay if the gates agree."""

    def __init__(self, board: Board, earlier: Status) -> None:
        self._board = board
        board.take_lock()
        # It may have been alive until the lock came free.
        earlier = self._earlier = board.connection.reader().get(ReadStatus()) or earlier
        require_none_pending(board)
        entries = [] if earlier.ended else board.journal.entries(earlier.run)
        self._unsettled = [entry for entry in entries if entry.number > earlier.settled]
        if not earlier.ended:
            self._note("info", "did not finish on this board")

    def undo_half_made(self) -> None:
        for entry in reversed(self._unsettled):
            if entry.state in ("started", "undoing") and not entry.is_handler:
                self._undo(entry, "was cut short")

    def undo_what_broke(self, gates: Gatekeeper) -> bool:
        """Returns whether anything was undone, so that the gates' measurements no longer hold."""
        whole = [entry for entry in self._unsettled if entry.state == "applied" and not entry.is_handler]
        if not whole or not self._earlier.passing_gates:
            return False
        gates.measure_once()
        failing = [gate.name for gate in self._board.report.gates if gate.status == "failed"]
        if broken := [name for name in failing if name in self._earlier.passing_gates]:
            for entry in reversed(whole):
                if not self._undo(entry, f"was never measured, and gate '{broken[0]}' fails now"):
                    break
        return bool(broken)

    def inherit_handlers(self, plays: Sequence[Play], notifications: Notifications) -> None:
        """The last step: from here on, the board's status is this run's."""
        owed, journal = self._earlier.owed_handlers, self._board.journal
        known = {topic for play in plays for handler in play.handlers for topic in topics_of(handler)}
        notifications.add([topic for topic in owed if topic in known], f"run {self._earlier.run}")
        if lost := [topic for topic in owed if topic not in known]:
            self._note(
                "warning", f"never ran these handlers, and this playbook lacks them: {', '.join(lost)}"
            )
        journal.status.owed_handlers = notifications.topics
        journal.save_status(always=True)

    def _undo(self, entry: Recorded, why: str) -> bool:
        obstacle = "it cannot be undone" if not entry.undoable else ""
        if entry.conflicts:
            obstacle = f"someone has changed {entry.conflicts[0]} since"
        if not obstacle:
            self._board.doing(f"undoing {entry.task}, of an unfinished run")
            try:
                self._board.journal.replay(self._earlier.run, entry.number, "undo")
            except Unreachable:
                raise
            except JetprovError as error:
                obstacle = f"undoing it failed: {error.message}"
        if obstacle:
            self._note("warning", f"left '{entry.task}', which {why}; {obstacle}")
        else:
            self._note("info", f"left '{entry.task}', which {why}; it has been undone")
        return not obstacle

    def _note(self, severity: Severity, what: str) -> None:
        self._board.report.note(Finding(_RULE, severity, f"run {self._earlier.run} {what}"))
