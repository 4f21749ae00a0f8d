"""How a board leaves its turn: for a wait, at a play's end, or because something has stopped it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jetprov.engine.change import ChangeSet
from jetprov.engine.gating.monitor import Regression
from jetprov.engine.guard.change_guard import ChangeGuard
from jetprov.engine.guard.judge import Judge
from jetprov.engine.guard.recovery import reject, undo_all
from jetprov.engine.rollout.canaries import Held, explain
from jetprov.engine.stop import BoardStops
from jetprov.engine.undo.transaction import TaskFailed
from jetprov.redaction import redact
from jetprov.transport.link import Unreachable


class _Unwinding(BaseException):
    """Carries an error out of a wait. A template would turn an Exception into a task's failure."""

    def __init__(self, error: Exception) -> None:
        self.error = error


@contextmanager
def judged(guard: ChangeGuard, *, is_last: bool) -> Iterator[None]:
    """Surrounds a play. However that ends, the board's changes get a verdict, and so does the rollout."""
    judge = guard.judge
    try:
        try:
            try:
                yield
            except _Unwinding as unwinding:
                raise unwinding.error from None
            _finish(guard, is_last=is_last)
        except BoardStops as stop:
            raise _stop_early(guard, stop) from None
    except Regression as regression:
        guard.turn.hold_board()
        guard.reboots.withheld.clear()
        raise reject(judge, regression) from None
    except Unreachable as error:
        error.remedy = judge.timer.outlook() or error.remedy
        raise
    finally:
        # This does nothing if a verdict has been given. Otherwise nobody knows how the board is.
        untold = [key for trial in judge.trials.open if not trial.is_told for key in trial.pending.changes]
        judge.rollout.hold(judge.ticket, untold, "did not pass")
        guard.turn.forget_slot()
        guard.turn.let_go()


def stand_aside(guard: ChangeGuard, unit: ChangeSet | None, can_go_on: Callable[[], bool]) -> None:
    """Before a wait for other boards. They follow as far as this one has been measured, and no further."""
    judge = guard.judge
    try:
        if judge.rollout.gradual and any(not trial.is_told for trial in judge.trials.open if trial.unit):
            guard.turn.hold_board()
            doubt = "waits for other boards (run_once, hostvars) in the middle of a change"
            if guard.is_stale:
                doubt = (
                    "waits for other boards (run_once, hostvars) between a BSP move and its engines or caches"
                )
            if not (guard.is_mid_change(unit) or judge.course.is_mending):
                judge.settle(is_last_task=False)
            elif not guard.awaits_next_task and judge.looks_healthy():
                judge.tell_rollout(judge.doubt(is_last_task=False), may_follow=True)
            else:
                judge.tell_rollout(doubt, may_follow=True)
        judge.resume_workload()
    except Exception as error:
        raise _Unwinding(error) from None
    finally:
        guard.turn.let_go()
    guard.turn.forget_slot()
    judge.rollout.release(judge.ticket)
    judge.rollout.wait_at_barrier(judge.board.name, can_go_on)


def _finish(guard: ChangeGuard, *, is_last: bool) -> None:
    judge = guard.judge
    guard.turn.hold_board()
    judge.settle(is_last_task=is_last)
    judge.conclude(is_at_the_end=is_last)
    _clear_bystanders(guard)
    if judge.trials.record.is_settled:
        judge.rollout.note_settled(judge.board.name)
    if is_last:
        judge.gates.finish()
        if failing := judge.failing_before:
            told = "; ".join(f"check '{name}' still fails: {one.message}" for name, one in failing.items())
            raise BoardStops("failed", told, " ".join(one.remedy for one in failing.values()))
        if judge.is_postponed:
            raise _lacks_gates(judge)
    else:
        judge.trials.save()


def _lacks_gates(judge: Judge) -> BoardStops:
    gates = judge.trials.record.gates
    names = ", ".join(f"'{name}'" for name in gates)
    playbooks = " and ".join(dict.fromkeys(one or "the built-in playbook" for one in gates.values()))
    message = f"changes of an earlier run have yet to pass the gates {names}, and this playbook lacks some"
    return BoardStops("failed", message, f"Apply {playbooks}, or a playbook with gates of those names.")


def _clear_bystanders(guard: ChangeGuard) -> None:
    """A change that was blamed together with another is cleared when the board is well with it alone.

    So is one whose gate has been changed, since boards with other gates cannot tell that.
    A change that the undo had to leave is never made again, so no later pass would name it.
    """
    judge, in_place = guard.judge, guard.in_place
    contents = {*judge.ticket.contents, *(one.content for one in in_place)}
    cleared = [
        f"{mark.run}:{one.id}"
        for mark in judge.trials.own_marks()
        if not contents.issuperset(mark.contents)
        for one in in_place
        if one.id in judge.rollout.memory.blamed_by(mark)
    ]
    cleared += [
        f"{mark.run}:{key}"
        for mark in judge.trials.own_marks()
        if mark.gate in judge.gates.names and not judge.gates.is_judged_by(mark)
        for key in judge.rollout.memory.blamed_by(mark)
    ]
    if cleared and judge.trials.record.is_settled:
        guard.turn.lock()
        judge.gates.measure_once()
        if not judge.gates.failing(or_missing=True):
            judge.trials.record.lifted += cleared


def _stop_early(guard: ChangeGuard, stop: BoardStops) -> BoardStops:
    """The changes that stay are measured. Raises Regression if they must go."""
    judge, rollout, trials = guard.judge, guard.judge.rollout, guard.judge.trials
    guard.turn.hold_board()
    guard.after_failure()
    if isinstance(stop, Held):
        judge.board.report.held = "rejected" if stop.is_rejected else "unproven"
    staying = [key for trial in trials.open if trial.stays for key in trial.pending.changes]
    if isinstance(stop, TaskFailed) and stop.is_handler and staying:
        # The files that notified it would otherwise stay, and take effect at the next start.
        for trial in trials.open:
            trial.is_checked = not trial.pending.is_restart
        raise Regression(stop.message, stop.remedy, is_check=True, is_certain=False)
    run = judge.board.journal.status.run
    marks = [
        mark for mark in rollout.memory.marks_on(staying) if mark.state != "unmeasured" and mark.run == run
    ]
    if marks or (
        judge.board.report.held == "rejected" and any(one.unit and one.stays for one in trials.open)
    ):
        return undo_all(judge, *(explain(marks[0]) if marks else (stop.message, stop.remedy)))

    is_measured = True
    try:
        judge.measure()
    except Regression as regression:
        regression.message = f"{stop.message}\n{regression.message}"
        # A board that was stopped from outside may be between two tasks that belong together.
        regression.is_certain &= isinstance(stop, TaskFailed)
        raise
    except BoardStops as unmeasured:
        is_measured = False
        stop.message = "\n".join(dict.fromkeys([stop.message, unmeasured.message]))
    is_healthy = is_measured and not judge.gates.failing(or_missing=True) and not judge.failing_before
    if is_healthy:
        gone = [trial for trial in trials.open if trial.unit and not trial.stays]
        rollout.hold(judge.ticket, staying, "stopped part of the way")
        rollout.note_failure(judge.ticket, [key for trial in gone[-1:] for key in trial.pending.changes])
        for trial in trials.open:
            trial.is_told = True
    else:
        rollout.hold(
            judge.ticket, [key for one in trials.open for key in one.pending.changes], "did not pass"
        )
    if is_measured:
        judge.conclude()
    else:
        judge.cancel_timer()
    if not is_healthy and trials.open and guard.turn.is_locked and stop.status == "failed":
        trials.record.harm = trials.record.harm or redact(stop.message)
    judge.gates.keep_baselines()
    if stop.status == "not_attempted" and judge.log.remaining:
        stop.status = "changed"
    return stop
