"""What earlier runs have left on a board: an interrupted change or undo, or changes that have not passed."""

from collections.abc import Sequence

from jetprov.engine.board import Board, family_of
from jetprov.engine.gating.monitor import Regression
from jetprov.engine.guard.change_guard import ChangeGuard
from jetprov.engine.guard.judge import Judge
from jetprov.engine.guard.recovery import reject, undo_all
from jetprov.engine.guard.trials import Trial
from jetprov.engine.record import BoardRecord, Pending
from jetprov.engine.rollout.canaries import explain
from jetprov.engine.task.handlers import Notifications, topics_in
from jetprov.engine.undo.change_log import ChangeLog, Undoing
from jetprov.engine.undo.revert_timer import take_over_timer
from jetprov.findings import Finding, Severity
from jetprov.history.verdicts import Mark
from jetprov.playbook.model import Play
from jetprov.remote.journal import Recorded, Status


def is_needed(board: Board) -> bool:
    earlier = board.earlier
    owes = earlier and (earlier.owed_handlers or earlier.owed_reboots or not earlier.ended)
    return bool(owes) or not board.record.is_settled


def announce(board: Board, severity: Severity) -> None:
    """For commands that change nothing."""
    if board.earlier and not board.earlier.ended:
        message = f"run {board.earlier.run} has not finished on this board"
        remedy = "If it has died, the next apply finishes or undoes its changes."
        board.report.note(Finding("unfinished-run", "warning", message, remedy))
    if finding := unsettled_finding(board.record, severity):
        board.report.note(finding)


def unsettled_finding(record: BoardRecord, severity: Severity) -> Finding | None:
    if record.is_settled:
        return None
    if record.harm:
        message = f"an apply left this board harmed: {record.harm}"
        remedy = "Repair it, then apply again. That measures it, and a pass releases the boards of its kind."
        return Finding("harmed-by-change", severity, message, remedy)
    told = ", ".join(dict.fromkeys(f"'{one.task}' of run {one.run}" for one in record.pending))
    is_staged = any(one.staged_in for one in record.pending)
    remedy = (
        f"{'Reboot it if that has not happened yet, then apply' if is_staged else 'Apply'} to measure it."
    )
    message = f"these changes have not passed yet: {told}" if told else "an undo has not finished"
    return Finding("unmeasured-change", severity, message, remedy)


def take_over(guard: ChangeGuard, plays: Sequence[Play], notifications: Notifications) -> None:
    """A half-made change is undone, for the playbook to make anew. Whole ones wait for `try_again`."""
    judge, board = guard.judge, guard.judge.board
    # The earlier run may have been alive until the lock came free.
    guard.turn.lock(takes_over=True)
    earlier = guard.turn.earlier
    take_over_timer(board)
    record = judge.trials.record
    judge.checks.recall(record.readings)
    if earlier and not earlier.ended:
        _note(board, earlier.run, "info", "did not finish on this board")
        _add_unrecorded(board, record, earlier)
    for run in record.undoing or dict.fromkeys(one.run for one in record.pending):
        _inherit(guard, run, plays[0])
    if record.undoing:
        record.undoing, record.harm = [], record.harm or "its undo was interrupted"
    if earlier:
        _inherit_handlers(board, earlier, plays, notifications)
    # From here on, the board's status is this run's.
    board.journal.status.owed_handlers = notifications.topics
    board.journal.save_status(judge.trials.requests(), always=True)
    judge.course.learn_facts()

    judge.ticket.is_harmed = not record.is_settled
    judge.is_postponed = True
    if record.harm:
        judge.failing_before = judge.checks.failures(["services", "boot"])


def left_stale(judge: Judge) -> bool:
    """Whether an earlier run's change has left engines or caches to be rebuilt."""
    return any(entry.makes_stale for log in judge.inherited for unit in log.units for entry in unit.entries)


def try_again(guard: ChangeGuard) -> None:
    """At the start of the play that can measure what earlier runs have left."""
    judge, board = guard.judge, guard.judge.board
    guard.turn.hold_board()
    judge.is_postponed = False
    if judge.trials.record.harm:
        judge.gates.measure_once()
    elif earlier := [trial for trial in judge.trials.open if not trial.unit]:
        _measure(guard, earlier)
    # A BSP move that has just been undone must be the same change when it is made again.
    board.family = judge.ticket.family = family_of(board.facts)


def _add_unrecorded(board: Board, record: BoardRecord, earlier: Status) -> None:
    """A journal may hold unmeasured changes that the record lacks. Version 1 of the status allows that."""
    if earlier.run not in (*record.undoing, *(one.run for one in record.pending)):
        for entry in board.journal.entries(earlier.run):
            if entry.number > earlier.settled and entry.state != "undone":
                record.pending.append(Pending(task=entry.task, run=earlier.run, number=entry.number))
        record.passing_gates = record.passing_gates or earlier.passing_gates


def _inherit(guard: ChangeGuard, run: str, play: Play) -> None:
    judge, board = guard.judge, guard.judge.board
    record = judge.trials.record
    pending = [one for one in record.pending if one.run == run]
    first = 1 if run in record.undoing[:1] else min((one.number for one in pending), default=1)

    def entries() -> list[Recorded]:
        return [entry for entry in board.journal.entries(run) if entry.number >= first]

    recorded = entries()
    if record.undoing:
        log = ChangeLog.from_journal(board, run, play, recorded)
        obstacle = _obstacle(log.undo(log.units, resuming=True))
        _outcome(board, run, "was interrupted while it undid its changes", obstacle)
        recorded = entries()
    elif cut := [one for one in recorded if one.state in ("started", "undoing")]:
        for half in reversed(cut):
            if half.state == "started":
                board.journal.sweep(run, half.number)
            if not half.is_handler:
                log = ChangeLog.from_journal(board, run, play, [half])
                _outcome(
                    board, run, f"left '{half.task}', which was cut short", _obstacle(log.undo(log.units))
                )
        recorded = entries()

    gone: list[Trial] = []
    for one, following in zip(pending, [*(one.number for one in pending[1:]), float("inf")], strict=False):
        own = [entry for entry in recorded if one.number <= entry.number < following]
        trial = Trial(one, is_told=True, is_released=True, is_gated=True, is_checked=bool(record.harm))
        trial.is_move = any(entry.makes_stale or entry.mends_stale for entry in own)
        judge.trials.open.append(trial)
        if own and all(entry.state == "undone" for entry in own):
            gone.append(trial)
    if (unproven := [trial for trial in gone if trial.pending.is_canary]) and not record.undoing:
        judge.trials.note_unjudged(unproven, "that run lost the board before its verdict")
    judge.trials.drop(gone)
    if not (record.harm or record.undoing):
        judge.inherited.append(ChangeLog.from_journal(board, run, play, recorded))


def _measure(guard: ChangeGuard, earlier: Sequence[Trial]) -> None:
    """The gates are measured now. The checks wait, since a later task may complete these changes."""
    judge, board, trials = guard.judge, guard.judge.board, guard.judge.trials
    judge.rollout.read_records()
    if rejected := _rejections(judge):
        judge.gates.measure_once()
        raise undo_all(judge, *explain(rejected[0]))
    judge.gates.assume_passed(trials.record.passing_gates)
    for trial in earlier:
        trial.is_gated = False
        if trial.pending.needs_gates:
            judge.gates.note_change(trial.pending.task)
    judge.gates.measure_once()
    guard.is_stale = left_stale(judge) and judge.course.later_task_mends_stale()
    if guard.is_stale:
        return
    run = earlier[-1].pending.run
    was_complete = any(trial.pending.staged_in or trial.pending.jobs for trial in earlier)
    try:
        judge.measure_gates()
    except Regression as regression:
        # The run may have died between two tasks that belong together.
        regression.is_certain &= was_complete
        if was_complete or judge.log.remaining:
            raise
        stop = reject(judge, regression, of_run=run)
        what = f"left a change that was never measured, and gate '{regression.gate}' fails now"
        _outcome(board, run, what, stop.message if stop.status != "rolled_back" else "")
        if trials.record.harm:
            judge.failing_before = judge.checks.failures(["services", "boot"])
        board.report.remaining = []
        judge.gates.start_again()
        judge.course.learn_facts()


def _rejections(judge: Judge) -> list[Mark]:
    """Those that another board has made since this one got the same changes."""
    return [
        mark
        for trial in judge.trials.open
        for mark in judge.rollout.memory.marks_on(trial.pending.changes)
        if mark.state == "rejected" and mark.run >= trial.pending.run and judge.ticket.is_judged_by(mark)
    ]


def _inherit_handlers(
    board: Board, earlier: Status, plays: Sequence[Play], notifications: Notifications
) -> None:
    same_boot = earlier.boot_id == board.connection.greeting.boot_id
    owed = [*earlier.owed_handlers, *(earlier.owed_reboots if same_boot else ())]
    known = {topic for play in plays for topic in topics_in(play)}
    notifications.inherited = [topic for topic in owed if topic in known]
    notifications.add(notifications.inherited, f"run {earlier.run}")
    if lost := [topic for topic in owed if topic not in known]:
        what = f"never ran these handlers, and this playbook lacks them: {', '.join(lost)}"
        _note(board, earlier.run, "warning", what)


def _obstacle(undoing: Undoing) -> str:
    return undoing.obstacle or (f"someone has changed {undoing.kept[0]} since" if undoing.kept else "")


def _outcome(board: Board, run: str, what: str, obstacle: str) -> None:
    _note(board, run, "warning" if obstacle else "info", f"{what}; {obstacle or 'it has been undone'}")


def _note(board: Board, run: str, severity: Severity, what: str) -> None:
    board.report.note(Finding("unfinished-run", severity, f"run {run} {what}"))
