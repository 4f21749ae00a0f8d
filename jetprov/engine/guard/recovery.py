"""Taking a board back after a change that did not pass, and proving that it has recovered."""

from jetprov.engine.gating.monitor import Regression
from jetprov.engine.guard.judge import Judge
from jetprov.engine.stop import BoardStops
from jetprov.engine.undo.change_log import Undoing
from jetprov.history.verdicts import Mark
from jetprov.redaction import redact
from jetprov.remote.journal import Overwrite

BY_HAND = "Repair the board by hand, or apply a playbook that does."
_LONGEST_REASON = 400


def reject(judge: Judge, regression: Regression, *, of_run: str = "") -> BoardStops:
    """Marks the suspects, stops the rollout, and undoes all that the board has not passed with.

    A verdict on the changes `of_run`, an earlier one, does not stop this run.
    """
    board, trials = judge.board, judge.trials
    suspects = [
        trial
        for trial in trials.open
        if (not trial.is_checked if regression.is_check else trial.pending.needs_gates and not trial.is_gated)
    ]
    mark = Mark(
        host=board.name,
        run=of_run or board.journal.status.run,
        state="rejected" if regression.is_certain else "failed",
        blamed=[],
        tasks=[],
        gate=regression.gate,
        gate_digest="" if regression.is_check else judge.gates.digest_of(regression.gate),
        reason=redact(regression.message)[:_LONGEST_REASON],
    )
    trials.blame(suspects or trials.open, mark)
    mark.contents += [content for one in judge.passed for content in one.changes.values()]
    if all(trial.pending.is_restart for trial in trials.open):
        judge.rollout.took_effect[board.name] = [key for one in judge.passed for key in one.changes]
    # The other boards must find the mark when the halt wakes them.
    announced = trials.requests()
    if not of_run:
        what = (
            f"a {'check' if regression.is_check else 'gate'} broke" if regression.gate else "a handler failed"
        )
        judge.rollout.halt.call(f"{what} on {board.name}")
    board.save_status(announced)
    stop = undo_all(judge, regression.message, regression.remedy, saves_login=regression.gate == "login")
    if regression.was_unmeasurable and not trials.record.harm:
        # The gate came back when the change went, so the change had taken it away.
        mark.state = "rejected"
    if regression.failed_before:
        stop.status = "failed"
    trials.save()
    return stop


def undo_all(judge: Judge, message: str, remedy: str, *, saves_login: bool = False) -> BoardStops:
    """Undoes this run and the earlier changes that have not passed, newest first, and measures again."""
    board, trials, record = judge.board, judge.trials, judge.trials.record
    status, logs = board.journal.status, [judge.log, *reversed(judge.inherited)]
    # If this run dies now, the next must finish the undo.
    record.undoing = [log.run_id for log in logs]
    owed = {str(topic) for unit in judge.log.units for topic in unit.notified}
    status.settled, status.owed_handlers = 0, sorted({*owed, *judge.course.owed_handlers})
    trials.save()

    results: list[Undoing] = []
    overwrite: Overwrite = "access" if saves_login else "nothing"
    with judge.checks.reviving():
        for log in logs:
            if not any(result.obstacle for result in results):
                results.append(judge.course.take_back(log, log.units, overwrite))
            if saves_login and results[-1].obstacle:
                # Access matters more than order.
                access = [unit for unit in log.units if unit.touches_access and unit.entries]
                undoable = [unit for unit in access if all(entry.undoable for entry in unit.entries)]
                results.append(judge.course.take_back(log, undoable, overwrite))
    judge.checks.stopped -= {unit for result in results for one in result.units for unit in one.stopped}

    # If nothing could be undone, the board is as the verdict found it.
    has_moved = any(result.entries or not result.obstacle for result in results)
    harm = _unrecovered(judge, saves_login) if has_moved else [message]
    if not any("check 'login'" in one for one in harm):
        judge.timer.cancel()
    trials.drop(
        trial
        for trial in trials.open
        if not (harm or (record.harm and not trial.unit)) or not (trial.stays or trial.has_asked)
    )
    record.undoing, record.harm = [], redact("; ".join(harm))[:_LONGEST_REASON] or record.harm
    for trial in trials.open:
        trial.is_told = trial.is_gated = trial.is_checked = True
    judge.inherited = []
    trials.save()

    board.report.remaining = [name for log in reversed(logs) for name in log.remaining]
    obstacles = list(dict.fromkeys(result.obstacle for result in results if result.obstacle))
    if trouble := [*obstacles, *(one for one in harm if one != message)]:
        board.report.remaining += judge.log.failed_commands
        remedy = " ".join(filter(None, [remedy, *dict.fromkeys(result.remedy for result in results)]))
        return BoardStops("failed", "\n".join([message, *trouble]), remedy or BY_HAND)
    kept = ", ".join(dict.fromkeys(name for result in results for name in result.kept))
    but = f", except for what someone else has changed ({kept})" if kept else ""
    message = f"{message}\nThis run's changes were undone{but}, and the gates are as before."
    return BoardStops("rolled_back", message, remedy)


def _unrecovered(judge: Judge, with_login: bool) -> list[str]:
    judge.board.refresh_facts(force=True)
    problems = judge.gates.unrecovered()
    judge.pause.resume(check=False)
    failed = judge.checks.failures(["services", "boot", *["login"] * with_login])
    return problems + [f"check '{name}' has not recovered: {one.message}" for name, one in failed.items()]
