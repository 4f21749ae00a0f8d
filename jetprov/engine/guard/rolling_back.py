"""A `rollback` is a change too: it goes behind a canary, and the board must pass afterwards."""

from collections.abc import Callable
from contextlib import suppress

from jetprov.engine.guard.change_guard import ChangeGuard
from jetprov.engine.guard.trials import Trial
from jetprov.engine.record import Pending
from jetprov.engine.rollout.canaries import Held
from jetprov.engine.stop import BoardStops
from jetprov.engine.task.identity import digest
from jetprov.engine.undo.revert_timer import take_over_timer
from jetprov.redaction import redact


class GuardedRollback:
    def __init__(self, guard: ChangeGuard, run_id: str) -> None:
        self._guard = guard
        self._judge = guard.judge
        self._run_id = run_id
        self._key = digest("rollback", run_id, guard.judge.board.family)
        self._is_canary = False
        # What is held against the other boards if this one gives no verdict.
        self._untold: list[str] = []

    def enter(self, *, force: bool) -> None:
        """Waits for the board's turn, and locks it."""
        judge = self._judge
        try:
            admission = judge.rollout.admit(judge.ticket, [] if force else [self._key], [self._key])
        except Held as held:
            judge.board.report.held = "unproven"
            raise BoardStops(held.status, held.message, "Repair that board, or go on with --force.") from None
        self._is_canary = admission.is_canary
        self._guard.turn.lock(takes_over=True)
        take_over_timer(judge.board)
        judge.checks.recall(judge.trials.record.readings)

    def perform(self, undo: Callable[[], bool]) -> list[str]:
        """`undo` returns whether it came to its end. This returns what is wrong with the board afterwards."""
        judge, trials, record = self._judge, self._judge.trials, self._judge.trials.record
        if self._is_canary and judge.rollout.has_company:
            # A gate that cannot be measured must not keep a board from being rolled back.
            with suppress(BoardStops):
                judge.gates.measure_once()
        passed_before = judge.gates.passing
        run, task = judge.board.journal.status.run, f"the rollback of run {self._run_id}"
        record.pending = [one for one in record.pending if self._key not in one.changes]
        trial = Trial(
            Pending(task=task, run=run, number=0, changes={self._key: ""}, is_canary=self._is_canary)
        )
        trials.add(trial)
        record.readings, self._untold = judge.checks.readings, [self._key]
        self._save()

        with judge.checks.reviving():
            is_whole = undo()
        judge.board.refresh_facts()
        judge.gates.start_again()
        problems = []
        try:
            judge.gates.measure_once()
        except BoardStops as unmeasured:
            problems.append(unmeasured.message)
        problems += [
            f"gate '{one.name}' fails: {one.message}"
            for one in judge.board.report.gates
            if one.status == "failed"
        ]
        judge.pause.resume(check=False)
        failed = judge.checks.failures(["login", "services", "boot"])
        problems += [f"check '{name}' fails: {verdict.message}" for name, verdict in failed.items()]

        if is_whole:
            if unproven := [
                Trial(one) for one in record.pending if one.run == self._run_id and one.is_canary
            ]:
                trials.note_unjudged(unproven, "it was rolled back before it had passed")
            record.pending = [one for one in record.pending if one.run != self._run_id]
            record.undoing = [one for one in record.undoing if one != self._run_id]
        if (failed and not record.harm) or not set(passed_before) <= set(judge.gates.passing):
            record.harm = redact("; ".join(problems))
        else:
            trials.drop([trial])
            record.harm = record.harm if problems else ""
            self._untold = []
            if is_whole and not problems:
                judge.rollout.release(judge.ticket, [self._key], [self._key])
        self._save()
        return problems

    def leave(self) -> None:
        self._judge.rollout.hold(self._judge.ticket, self._untold, "did not pass after its rollback")
        self._guard.turn.let_go()

    def _save(self) -> None:
        """The board's status stays that of its last apply, which may still owe handlers."""
        self._judge.board.save_record(self._judge.trials.requests())
