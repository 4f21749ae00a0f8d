"""One board's turn to change: its place in the rollout, and its lock."""

from collections.abc import Hashable
from functools import partial

from jetprov.engine.guard.judge import Judge
from jetprov.engine.guard.trials import Trial
from jetprov.engine.record import RECORD
from jetprov.engine.rollout.canaries import Admission
from jetprov.engine.stop import BoardStops
from jetprov.engine.task.identity import Identity
from jetprov.remote.journal import ReadStatus, Status


class Turn:
    def __init__(self, judge: Judge) -> None:
        # The trials that it took the canary slot for.
        self.in_slot: list[Trial] = []
        self.is_locked = False
        # The status that the board had when it was locked.
        self.earlier: Status | None = None
        self._judge = judge
        self._holds_board = False
        self._has_slot = False
        self._has_looked_ahead: Hashable = None

    def take(self, identity: Identity, *, finishing: bool) -> tuple[set[Hashable], Admission]:
        """Waits until the board may make this change. Returns what the change proves if it passes."""
        judge, ticket, rollout = self._judge, self._judge.ticket, self._judge.rollout
        self.let_go()
        self.heed_halt(finishing=finishing)
        if self._has_slot and not finishing and rollout.chosen_ahead_of(ticket.host):
            judge.course.stand_aside()
        has_waited = not finishing and judge.course.await_batch()
        has_waited |= rollout.read_records()
        ticket.contents.add(identity.content)
        # What has been measured only before a wait for other boards may yet show its effect in this change.
        earlier = [key for trial in judge.trials.open if trial.is_released for key in trial.pending.changes]
        keys: set[Hashable] = {
            (judge.course.position, identity.id, detail) for detail in ("", *identity.resolved, *earlier)
        }
        judge.board.doing("waiting for its turn")
        admit = partial(rollout.admit, ticket, finishing=finishing, before_wait=judge.resume_workload)
        if rollout.memory.marks and self._has_looked_ahead != (play := judge.course.position[:1]):
            # A board that will be refused a later change is better left without the earlier ones.
            self._has_looked_ahead = play
            coming = list(judge.course.coming_changes())
            ticket.contents.update(one.content for one in coming)
            admit([one.id for one in coming])
            has_waited = True
        admission = admit([identity.id, *earlier], keys)
        self._has_slot |= admission.is_canary
        return keys, Admission(admission.is_canary, has_waited or admission.has_waited)

    def heed_halt(self, *, finishing: bool) -> None:
        if (reason := self._judge.rollout.halt.reason) and not finishing:
            raise BoardStops("not_attempted", f"the rollout was halted: {reason}")

    def steps_back(self) -> bool:
        """A canary whose gate fails already could not pass, and would then hold the healthy boards."""
        judge = self._judge
        if judge.trials.open or not judge.gates.failing(or_missing=True):
            return False
        if stepped := judge.rollout.step_back(judge.ticket):
            self.forget_slot()
        return stepped

    def give_way(self) -> None:
        """A canary whose commands failed or changed nothing proves nothing, so the next board may try."""
        judge = self._judge
        tried = [trial for trial in self.in_slot if trial in judge.trials.open]
        if not self._has_slot or any(trial.keys and (trial.stays or trial.has_asked) for trial in tried):
            return
        is_awaited = judge.rollout.gradual and judge.rollout.has_company
        if not tried or (is_awaited and judge.looks_healthy() and not judge.doubt(is_last_task=False)):
            self.forget_slot()
            judge.rollout.free_slot(judge.ticket)

    def forget_slot(self) -> None:
        self.in_slot, self._has_slot = [], False

    def lock(self, *, takes_over: bool = False) -> None:
        """Takes the board's lock at the first change, and reads its state in the same round trip."""
        judge, board, shared = self._judge, self._judge.board, self._judge.trials.shared
        self.hold_board()
        if self.is_locked:
            return
        # A delegated change may use the lock that the board's own run holds.
        reader = board.connection.reader() if shared.is_locked() else board.locking_reader()
        record, status, take_readings = reader.ask(RECORD), reader.ask(ReadStatus()), judge.checks.ask(reader)
        judge.trials.adopt(shared.record if shared.status else record.value)
        take_readings()
        board.facts_are_stale = True
        if not (takes_over or shared.status or record.value.is_settled):
            message = f"{board.name} has changes from another run that have not passed"
            raise BoardStops(
                "failed", message, f"Run an apply that includes {board.name}, then this one again."
            )
        self.is_locked = True
        if not judge.ticket.is_delegated:
            shared.status = board.journal.status
        self.earlier = status.value

    def hold_board(self) -> None:
        """Keeps delegated changes away from the board until `let_go`."""
        judge, shared = self._judge, self._judge.trials.shared
        if not self._holds_board:
            if not shared.turn.acquire(blocking=False):
                with judge.rollout.without_fork():
                    shared.turn.acquire()
            self._holds_board = True
        judge.board.journal.last_number = max(judge.board.journal.last_number, shared.last_number)

    def let_go(self) -> None:
        if self._holds_board:
            shared = self._judge.trials.shared
            shared.last_number = max(shared.last_number, self._judge.board.journal.last_number)
            self._holds_board = False
            shared.turn.release()
