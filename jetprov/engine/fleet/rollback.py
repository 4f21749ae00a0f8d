"""`jetprov rollback`: undoes one earlier run, from the journals that the boards keep."""

from collections.abc import Callable, Sequence

from jetprov.engine.fleet.host_session import HostSession
from jetprov.engine.gating.monitor import GateMonitor
from jetprov.engine.paused_services import Pause
from jetprov.engine.project import settings
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.stop import BoardStops
from jetprov.engine.undo.change_log import ChangeLog
from jetprov.engine.undo.revert_timer import require_none_pending
from jetprov.engine.undo.transaction import BY_HAND
from jetprov.findings import Finding
from jetprov.history.resume_state import load_applies

Each = Callable[[Sequence[HostSession], Callable[[HostSession], None]], None]


def run(project: Project, sessions: Sequence[HostSession], each: Each) -> str | None:
    """Returns the run that it chose: one for all boards, so that none goes further back."""
    applies = load_applies(project.state_dir)
    recorded = applies.last_changing_run
    journals: dict[str, list[str]] = {}

    def list_runs(session: HostSession) -> None:
        with session.visit():
            journals[session.name] = session.board.journal.runs()

    each(sessions, list_runs)
    reached = [session for session in sessions if not session.ending]
    known = [run_id for runs in journals.values() for run_id in runs]
    chosen = project.options.run or max([*known, *filter(None, [recorded])], default=None)
    problem = None
    if project.options.run and chosen not in known:
        newest = f"The newest that they have is {max(known)}." if known else ""
        problem = BoardStops("failed", f"no board that was reached has run {chosen} in its journal", newest)
    elif not project.options.run and not recorded and len(reached) < len(sessions):
        problem = BoardStops(
            "failed", "a board that was not reached may hold the last run", "Name it with --run."
        )

    def roll_back(session: HostSession) -> None:
        with session.visit():
            if (
                chosen == recorded
                and session.name in applies.changed_hosts
                and chosen not in journals[session.name]
            ):
                remedy = "If its playbook ran without root, give that playbook too."
                raise BoardStops(
                    "failed", f"run {chosen} changed this board, but is not in its journal", remedy
                )
            session.ending = problem or _roll_back(project, session, chosen, journals[session.name])

    each(reached, roll_back)
    return chosen


def _roll_back(project: Project, session: HostSession, run_id: str | None, runs: list[str]) -> BoardStops:
    board = session.board
    if run_id is None or run_id not in runs:
        if runs:
            message = f"run {run_id} did not change this board; the last that did is {runs[-1]}"
            board.report.note(
                Finding("nothing-to-undo", "info", message, "Name that one with --run to undo it.")
            )
        return BoardStops("ok", "")
    board.take_lock()
    require_none_pending(board)
    entries = board.journal.entries(run_id)
    if all((entry.is_handler or entry.state == "undone") and not entry.owes_repeat for entry in entries):
        return BoardStops("ok", "")
    conflicts = [path for entry in entries for path in entry.conflicts]
    if conflicts and not project.options.force:
        message = (
            f"nothing was undone, since these have been changed since run {run_id}: {', '.join(conflicts)}"
        )
        return BoardStops("failed", message, "Use --force to overwrite them.")

    play = project.plays_by_host[session.name][-1]
    variables = Variables(project, session.name)
    variables.learn(board.facts, board.connection.greeting)
    board.writer.reboots = settings.reboot_policy(variables.scope(play), project)
    log = ChangeLog.from_journal(board, run_id, play, entries)
    board.report.tasks += [entry.task for unit in log.units for entry in unit.entries]
    undoing = log.undo(log.units)
    board.report.remaining = log.remaining
    board.refresh_facts()

    pause = Pause(board)
    session.wind_up = pause.resume
    gates = GateMonitor(board, pause, project)
    gates.watch(settings.gates_of(variables.scope(play), play, project), after_each_change=False)
    if undoing.obstacle:
        return BoardStops("failed", undoing.obstacle, BY_HAND)
    gates.measure_once()
    if failing := [gate for gate in board.report.gates if gate.status == "failed"]:
        problems = "; ".join(f"gate '{gate.name}' fails: {gate.message}" for gate in failing)
        return BoardStops("failed", f"run {run_id} was undone, but {problems}")
    return BoardStops("rolled_back", f"run {run_id} was undone")
