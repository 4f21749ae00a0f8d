"""`jetprov rollback`: undoes one earlier run, from the journals that the boards keep."""

from collections.abc import Callable, Sequence

from jetprov.engine import declaration
from jetprov.engine.board import BoardStops
from jetprov.engine.changes import BY_HAND
from jetprov.engine.confirmation import require_none_pending
from jetprov.engine.gatekeeper import Gatekeeper
from jetprov.engine.ledger import Ledger
from jetprov.engine.member import Member
from jetprov.engine.pausing import Pause
from jetprov.engine.project import Project
from jetprov.engine.variables import Variables
from jetprov.findings import Finding
from jetprov.history.applies import load_applies

Each = Callable[[Sequence[Member], Callable[[Member], None]], None]


def run(project: Project, members: Sequence[Member], each: Each) -> str | None:
    """Returns the run that it chose: one for all boards, so that none goes further back."""
    applies = load_applies(project.state_dir)
    recorded = applies.last_changing_run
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
            if (
                chosen == recorded
                and member.name in applies.changed_hosts
                and chosen not in journals[member.name]
            ):
                remedy = "If its playbook ran without root, give that playbook too."
                raise BoardStops(
                    "failed", f"run {chosen} changed this board, but is not in its journal", remedy
                )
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
    entries = board.journal.entries(run_id)
    if all((entry.is_handler or entry.state == "undone") and not entry.owes_repeat for entry in entries):
        return BoardStops("ok", "")
    conflicts = [path for entry in entries for path in entry.conflicts]
    if conflicts and not project.options.force:
        message = (
            f"nothing was undone, since these have been changed since run {run_id}: {', '.join(conflicts)}"
        )
        return BoardStops("failed", message, "Use --force to overwrite them.")

    play = project.plays_by_host[member.name][-1]
    variables = Variables(project, member.name)
    variables.learn(board.facts, board.connection.greeting)
    board.writer.reboots = declaration.reboot_policy(variables.scope(play), project)
    ledger = Ledger.from_journal(board, run_id, play, entries)
    board.report.tasks += [entry.task for unit in ledger.units for entry in unit.entries]
    undoing = ledger.undo(ledger.units)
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
