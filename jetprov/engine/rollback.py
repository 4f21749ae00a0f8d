"""`jetprov rollback`: undoes one earlier run, from the journals that the boards keep."""

from collections.abc import Callable, Sequence

from jetprov.board.journal import Recorded
from jetprov.engine import declaration
from jetprov.engine.board import Board, BoardStops
from jetprov.engine.changes import BY_HAND
from jetprov.engine.confirmation import require_none_pending
from jetprov.engine.gatekeeper import Gatekeeper
from jetprov.engine.ledger import Entry, Ledger, Unit
from jetprov.engine.member import Member
from jetprov.engine.pausing import Pause
from jetprov.engine.project import Project
from jetprov.engine.variables import Variables
from jetprov.findings import Finding
from jetprov.history.reports import last_changing_run
from jetprov.report.model import TaskReport

Each = Callable[[Sequence[Member], Callable[[Member], None]], None]


def run(project: Project, members: Sequence[Member], each: Each) -> str | None:
    """Returns the run that it chose: one for all boards, so that none goes further back."""
    recorded = last_changing_run(project.state_dir)
    journals: dict[str, list[str]] = {}

    def list_runs(member: Member) -> None:
        with member.visit():
            journals[member.name] = member.board.journal.runs()

    each(members, list_runs)
    reached = [member for member in members if not member.ending]
    known = [run_id for runs in journals.values() for run_id in runs]
    chosen = project.options.run or max([*known, *filter(None, [recorded])], default=None)
    problem = None
    if project.options.run and chosen not in known:
        newest = f"The newest that they have is {max(known)}." if known else ""
        problem = BoardStops("failed", f"no board that was reached has run {chosen} in its journal", newest)
    elif not project.options.run and not recorded and len(reached) < len(members):
        problem = BoardStops(
            "failed", "a board that was not reached may hold the last run", "Name it with --run."
        )

    def roll_back(member: Member) -> None:
        with member.visit():
            member.ending = problem or _roll_back(project, member, chosen, journals[member.name])

    each(reached, roll_back)
    return chosen


def _roll_back(project: Project, member: Member, run_id: str | None, runs: list[str]) -> BoardStops:
    board = member.board
    if run_id is None or run_id not in runs:
        if runs:
            message = f"run {run_id} did not change this board; the last that did is {runs[-1]}"
            board.report.note(
                Finding("nothing-to-undo", "info", message, "Name that one with --run to undo it.")
            )
        return BoardStops("ok", "")
    board.take_lock()
    require_none_pending(board)
    entries = [entry for entry in board.journal.entries(run_id) if entry.state != "undone"]
    if all(entry.is_handler for entry in entries):
        return BoardStops("ok", "")
    conflicts = [path for entry in entries for path in entry.conflicts]
    if conflicts and not project.options.force:
        message = (
            f"nothing was undone, since these have been changed since run {run_id}: {', '.join(conflicts)}"
        )
        return BoardStops("failed", message, "Use --force to overwrite them.")

    play = project.plays_by_host[member.name][-1]
    variables = Variables(project, member.name)
    variables.learn(board.facts, board.connection.greeting.login)
    board.writer.reboots = declaration.reboot_policy(variables.scope(play), project)
    ledger = Ledger(board, run_id)
    ledger.units = [Unit(entry.task, play, entry.is_handler, [_entry(board, entry)]) for entry in entries]
    undoing = ledger.undo(ledger.units, repeat_handlers=True)
    board.report.remaining = ledger.remaining
    board.refresh_facts()

    pause = Pause(board)
    member.wind_up = pause.resume
    gates = Gatekeeper(board, pause, project)
    gates.watch(declaration.gates_of(variables.scope(play), play, project), after_each_change=False)
    if undoing.obstacle:
        return BoardStops("failed", undoing.obstacle, BY_HAND)
    gates.measure_once()
    if failing := [gate for gate in board.report.gates if gate.status == "failed"]:
        problems = "; ".join(f"gate '{gate.name}' fails: {gate.message}" for gate in failing)
        return BoardStops("failed", f"run {run_id} was undone, but {problems}")
    return BoardStops("rolled_back", f"run {run_id} was undone")


def _entry(board: Board, recorded: Recorded) -> Entry:
    task = TaskReport(
        name=recorded.task, module=recorded.module, status="changed", undoable=recorded.undoable
    )
    board.report.tasks.append(task)
    return Entry(recorded.number, task, recorded.undoable)
