"""`jetprov rollback`: undoes one earlier run, from the journals that the boards keep."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel

from jetprov.engine.board import Board
from jetprov.engine.fleet.host_session import Each, HostSession
from jetprov.engine.guard.change_guard import ChangeGuard
from jetprov.engine.guard.course import Course
from jetprov.engine.guard.recovery import BY_HAND
from jetprov.engine.guard.rolling_back import GuardedRollback
from jetprov.engine.play.shared_state import SharedState
from jetprov.engine.project import settings
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.stop import BoardStops
from jetprov.engine.undo.change_log import ChangeLog, Undoing
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.history.resume_state import load_applies, note_rollbacks
from jetprov.playbook.model import Play
from jetprov.remote.records import ReadRecord, write_request

_FORCE = "Use --force to undo them too. Changed files are then set aside on the board."


class Rollbacks(BaseModel):
    """The runs that a rollback has begun to undo on a board, and those that it has finished."""

    begun: list[str] = []
    finished: list[str] = []


_RECORD = ReadRecord("rollbacks", Rollbacks)


@dataclass
class _Journal:
    # Oldest first.
    runs: list[str]
    rollbacks: Rollbacks

    @property
    def standing(self) -> list[str]:
        return [run_id for run_id in self.runs if run_id not in self.rollbacks.finished]


def run(project: Project, shared: SharedState, sessions: Sequence[HostSession], each: Each) -> str | None:
    """Returns the run that it chose: one for all boards, so that none goes further back than another."""
    journals: dict[str, _Journal] = {}

    def read_journal(session: HostSession) -> None:
        with session.visit():
            board = session.board
            journals[session.name] = _Journal(board.journal.runs(), board.connection.reader().get(_RECORD))

    each(sessions, read_journal)
    fleet = set(project.hosts_of_shard)
    # By run, the boards that this controller has changed and has not seen rolled back.
    waiting = {
        run_id: [
            host
            for host in hosts
            if host in fleet
            if host not in journals or run_id not in journals[host].rollbacks.finished
        ]
        for run_id, hosts in load_applies(project.state).changed.items()
    }
    standing = [run_id for journal in journals.values() for run_id in journal.standing]
    chosen = project.options.run or max([*standing, *filter(waiting.get, waiting)], default=None)
    problem = _problem_with(chosen, project, journals, waiting, reached_all=len(journals) == len(sessions))

    def roll_back(session: HostSession) -> None:
        journal, owing = journals[session.name], waiting.get(chosen or "", [])
        with session.visit():
            if problem:
                session.ending = problem
            elif chosen is None:
                session.ending = BoardStops("ok", "no run is left to undo")
            elif chosen in journal.standing:
                session.ending = _roll_back(project, shared, session, chosen, journal)
            elif session.name in owing:
                remedy = (
                    "If its playbook ran without root, give that playbook too. Else name a run with --run."
                )
                message = f"run {chosen} changed this board, but is not in its journal"
                session.ending = BoardStops("failed", message, remedy)
            else:
                _note_nothing_to_undo(
                    session.board, chosen, journal, [one for one in owing if one not in journals]
                )
                session.ending = BoardStops("ok", "")
        shared.rollout.leave(session.name, ended_well=session.report.status in ("ok", "rolled_back"))

    reached = [session for session in sessions if not session.ending]
    shared.rollout.begin_batch([session.name for session in reached], gradual=True)
    each(reached, roll_back)
    # The boards know it too, and this controller asks them again next time.
    with suppress(JetprovError):
        finished = {(run_id, host) for host, one in journals.items() for run_id in one.rollbacks.finished}
        note_rollbacks(project.state, finished)
    return chosen


def _problem_with(
    chosen: str | None,
    project: Project,
    journals: Mapping[str, _Journal],
    waiting: Mapping[str, list[str]],
    *,
    reached_all: bool,
) -> BoardStops | None:
    known = [run_id for journal in journals.values() for run_id in journal.runs]
    if project.options.run:
        newest = f"The newest that they have is {max(known)}." if known else ""
        message = f"no board that was reached has run {chosen} in its journal"
        return None if chosen in known else BoardStops("failed", message, newest)
    # Only the controller that made a run knows which other boards it changed.
    of_others = [run_id for run_id in known if run_id > (chosen or "") and run_id not in waiting]
    if reached_all or (waiting and not of_others):
        return None
    return BoardStops("failed", "a board that was not reached may hold the last run", "Name it with --run.")


def _note_nothing_to_undo(board: Board, run_id: str, journal: _Journal, elsewhere: Sequence[str]) -> None:
    if run_id in journal.runs:
        message = f"run {run_id} has already been rolled back on this board"
    elif journal.standing:
        message = f"run {run_id} did not change this board"
    else:
        return
    message += f", and is still on {', '.join(elsewhere)}" if elsewhere else ""
    remedy = (
        f"To undo the last run that is on this board, add --run {journal.standing[-1]}."
        if journal.standing
        else ""
    )
    board.report.note(Finding("nothing-to-undo", "info", message, remedy))


def _save(board: Board, journal: _Journal) -> None:
    """A full disk must not stop an undo."""
    begun, finished = ([one for one in journal.runs if one in runs] for _, runs in journal.rollbacks)
    board.save_record([write_request(_RECORD.name, Rollbacks(begun=begun, finished=finished))])


def _roll_back(
    project: Project, shared: SharedState, session: HostSession, run_id: str, journal: _Journal
) -> BoardStops:
    board, play = session.board, project.plays_by_host[session.name][-1]
    variables = Variables(project, session.name)
    variables.learn(board.facts, board.connection.greeting)
    board.writer.reboots = settings.reboot_policy(variables.scope(play), project)
    guard = ChangeGuard(project, board, shared.rollout, shared.board(board), Course())
    guard.judge.gates.watch(settings.gates_of(variables.scope(play), play, project))
    session.wind_up = guard.judge.pause.resume
    guarded = GuardedRollback(guard, run_id)
    try:
        guarded.enter(force=project.options.force)
        return _undo(board, guarded, play, run_id, journal, force=project.options.force)
    finally:
        guarded.leave()


def _undo(
    board: Board, guarded: GuardedRollback, play: Play, run_id: str, journal: _Journal, *, force: bool
) -> BoardStops:
    entries = board.journal.entries(run_id)
    resuming = run_id in (*journal.rollbacks.begun, *board.record.undoing)
    if not resuming and all(
        (entry.is_handler or entry.state == "undone") and not entry.owes_repeat and not entry.kept
        for entry in entries
    ):
        # Whoever rolls back after a failed apply means that apply, and not the good one before it.
        journal.rollbacks.finished.append(run_id)
        _save(board, journal)
        remedy = "Run rollback again to undo the run before it." if journal.standing else ""
        return BoardStops("ok", f"nothing of run {run_id} was left to undo", remedy)
    conflicts = ", ".join(dict.fromkeys(name for entry in entries for name in entry.conflicts))
    if conflicts and not force:
        message = f"nothing was undone, since these have been changed since run {run_id}: {conflicts}"
        return BoardStops("failed", message, _FORCE)
    journal.rollbacks.begun.append(run_id)
    _save(board, journal)

    log = ChangeLog.from_journal(board, run_id, play, entries)
    board.report.tasks += [entry.task for unit in log.units for entry in unit.entries]
    undoing = Undoing()

    def undo() -> bool:
        nonlocal undoing
        undoing = log.undo(log.units, overwrite="everything" if force else "nothing", resuming=resuming)
        if is_whole := not undoing.obstacle and not undoing.kept:
            journal.rollbacks.finished.append(run_id)
            _save(board, journal)
        board.report.remaining = log.remaining
        return is_whole

    problems = guarded.perform(undo)
    if undoing.obstacle:
        return BoardStops("failed", undoing.obstacle, BY_HAND)
    if undoing.kept:
        message = (
            f"run {run_id} was undone, except for what someone else has changed: {', '.join(undoing.kept)}"
        )
        return BoardStops("failed", message, _FORCE)
    if problems:
        return BoardStops("failed", f"run {run_id} was undone, but {'; '.join(problems)}")
    return BoardStops("rolled_back", f"run {run_id} was undone")
