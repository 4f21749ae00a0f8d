"""Changes that one board's task makes on another host."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.guard.change_guard import ChangeGuard
from jetprov.engine.guard.course import Course
from jetprov.engine.guard.ending import judged
from jetprov.engine.guard.trials import SharedBoard, Trial
from jetprov.engine.project import settings
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.record import Pending
from jetprov.engine.stop import BoardStops
from jetprov.engine.task.bound import BoundTask, situation_of
from jetprov.engine.task.converge import Prove, converge
from jetprov.engine.task.reads import Reads
from jetprov.engine.task.results import ItemResult
from jetprov.errors import JetprovError
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, Situation
from jetprov.playbook.model import Play
from jetprov.remote.journal import Journal, Status
from jetprov.remote.reads import Outcome
from jetprov.remote.session import Request
from jetprov.remote.steps import Step
from jetprov.report.model import HostReport, HostStatus


def converge_on(
    place: Board, shared: SharedBoard | None, work: BoundTask, origin: ChangeGuard, project: Project
) -> ItemResult:
    """The task waits for its own board's turn. On a host of the inventory it passes that host's guard too."""
    keys: set[Hashable] = set()

    def take_turn(change: Change) -> None:
        identity = work.identity(change, origin.judge.board.family)
        finishing = origin.is_mid_change(work.unit) or origin.judge.course.must_finish
        if not work.unit.restoring:
            keys.update(origin.turn.take(identity, finishing=finishing)[0])

    origin.turn.let_go()
    unit = ChangeSet(work.report.name, work.unit.play, restoring=work.unit.restoring)
    if shared:
        done = _guarded(place, shared, replace(work, unit=unit), origin, project, take_turn)
    else:
        with ExitStack() as held:
            done = converge(work, place, Reads(), _Outside(place, project, take_turn, held))
    if keys and done.status != "failed":
        # It proves the task for the other boards, and leaves nothing to measure on this one.
        pending = Pending(task=work.report.name, run="", number=0, needs_gates=False)
        trial = Trial(pending, unit, keys=keys, has_asked=True, is_gated=True, is_checked=True)
        origin.judge.trials.open.append(trial)
        origin.turn.in_slot.append(trial)
    if done.change.steps and done.status != "ok":
        project.files.forget()
        return done if shared else replace(done, change=replace(done.change, undo=None))
    return done


class _Alone(Course):
    def __init__(self, position: tuple[Hashable, ...], owed: Callable[[], list[str]]) -> None:
        self._position = position
        self._owed = owed

    @property
    def position(self) -> tuple[Hashable, ...]:
        return self._position

    @property
    def owed_handlers(self) -> list[str]:
        return self._owed()


class _Guest(ChangeGuard):
    """It leaves the board's status as it found it, for that board's own runs."""

    take_turn: Callable[[Change], None]

    def admit(self, work: BoundTask, change: Change) -> bool:
        journal, shared = self.judge.board.journal, self.judge.trials.shared
        if not self.turn.is_locked:
            self.take_turn(change)
        was_locked, must_look = self.turn.is_locked, super().admit(work, change)
        if not was_locked:
            found = shared.status or self.turn.earlier or Status(run="", ended=True)
            journal.status = found.model_copy(update={"run": journal.status.run}, deep=True)
        # Several boards may be editing one file here.
        return must_look or not was_locked


def _guarded(
    place: Board,
    shared: SharedBoard,
    work: BoundTask,
    origin: ChangeGuard,
    project: Project,
    take_turn: Callable[[Change], None],
) -> ItemResult:
    home = origin.judge.board
    journal = Journal(place.connection, place.writer, home.journal.status.run)
    board = replace(place, report=HostReport(), journal=journal)
    course = _Alone(origin.judge.course.position, lambda: journal.status.owed_handlers)
    guard = _Guest(project, board, origin.judge.rollout, shared, course, is_delegated=True)
    guard.take_turn = take_turn
    _watch_gates(guard, project, work.unit.play)
    guard.judge.log.units.append(work.unit)
    try:
        with _told(board, home), judged(guard, is_last=True), guard.step():
            try:
                done = converge(replace(work, task=replace(work.task, notify=())), board, Reads(), guard)
            except JetprovError as error:
                done = ItemResult.failure(error)
            if work.unit.has_acted or any(entry.needs_gates for entry in work.unit.entries):
                guard.judge.gates.note_change(work.unit.name)
            if done.status == "failed":
                for entry in work.unit.entries:
                    entry.failed = True
                guard.judge.log.undo([work.unit])
    finally:
        if guard.turn.is_locked and not place.connection.is_closed:
            guard.turn.hold_board()
            try:
                guard.judge.resume_workload()
                guard.judge.trials.save()
                place.record = guard.judge.trials.record
                if place.connection.holds_lock:
                    place.connection.close()
            finally:
                guard.turn.let_go()
    return done


def _watch_gates(guard: ChangeGuard, project: Project, play: Play) -> None:
    board = guard.judge.board
    variables = Variables(project, board.name)
    variables.learn(board.facts, board.connection.greeting)
    is_in_play = play in project.plays_by_host.get(board.name, ())
    scope = variables.scope(play) if is_in_play else variables.outside_plays()
    board.writer.reboots = settings.reboot_policy(scope, project)
    board.writer.outside_window = settings.window_of(scope)
    if board.facts.jetson or is_in_play:
        guard.judge.gates.watch(
            settings.gates_of(scope, play if is_in_play else replace(play, gates=None), project)
        )


@contextmanager
def _told(board: Board, home: Board) -> Iterator[None]:
    """A verdict against the delegate stops the task's own board. No `rescue` can hide it."""
    try:
        yield
    except BoardStops as stop:
        home.report.held = home.report.held or board.report.held
        status: HostStatus = "not_attempted" if stop.status == "not_attempted" else "failed"
        raise BoardStops(status, f"on {board.name}: {stop.message}", stop.remedy) from None


class _Outside:
    """The controller, or a host that the inventory does not list. It has no journal and no gates."""

    def __init__(
        self, place: Board, project: Project, take_turn: Callable[[Change], None], held: ExitStack
    ) -> None:
        self._place = place
        self._project = project
        self._take_turn = take_turn
        self._held = held
        self._is_admitted = False

    def situation(self, work: BoundTask) -> Situation:
        return situation_of(work, self._place, self._project)

    def prepare(self, work: BoundTask, steps: Sequence[Step]) -> None:
        self._place.writer.perform(steps, work.user)

    def run_if_exempt(self, work: BoundTask, change: Change) -> Sequence[Outcome] | None:
        is_exempt = work.is_question(change) and not change.needs_procuring
        return self._place.writer.perform(change.steps, work.user).outcomes if is_exempt else None

    def admit(self, work: BoundTask, change: Change) -> bool:
        was_admitted, self._is_admitted = self._is_admitted, True
        if not was_admitted:
            self._take_turn(change)
            if change.converges:
                # Several boards may be editing one file here.
                self._held.enter_context(self._project.turns.take(("delegate", self._place.name)))
        return not was_admitted

    def build_context(self, work: BoundTask) -> BuildContext:
        return self._place.build_context(work.user, self._project.turns)

    def perform(
        self, work: BoundTask, change: Change, then_read: Sequence[Request], prove: Prove
    ) -> tuple[Change, Sequence[Outcome]]:
        performed = self._place.writer.perform(change.steps, work.user)
        return prove(performed.reboot_withheld), performed.outcomes

    def conclude(self, work: BoundTask, done: ItemResult, then_read: Callable[[], Sequence[Request]]) -> None:
        """There is nothing to note."""
