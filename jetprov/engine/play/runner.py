"""One board's way through the plays."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.guard import ending, take_over
from jetprov.engine.guard.change_guard import ChangeGuard
from jetprov.engine.guard.course import Course
from jetprov.engine.guard.delegated import converge_on
from jetprov.engine.play.blocks import Flow
from jetprov.engine.play.forecast import Forecast
from jetprov.engine.play.logins import declared_logins
from jetprov.engine.play.resuming import measuring_play
from jetprov.engine.play.shared_state import SharedState
from jetprov.engine.prefetch.reader import ReadAhead
from jetprov.engine.preflight.reachable import check_reachable
from jetprov.engine.project import settings
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.rollout.barriers import BarrierPosition
from jetprov.engine.rollout.canaries import explain
from jetprov.engine.stop import BoardStops
from jetprov.engine.task import drift_status
from jetprov.engine.task.bound import BoundTask
from jetprov.engine.task.identity import Identity, Sharing, Trace
from jetprov.engine.task.item import Surroundings
from jetprov.engine.task.results import ItemResult
from jetprov.engine.task.runner import TaskRunner
from jetprov.engine.undo.change_log import ChangeLog, Undoing
from jetprov.engine.undo.transaction import TaskFailed, Transaction
from jetprov.errors import InputError
from jetprov.findings import Finding
from jetprov.playbook.model import Play, Step, Task
from jetprov.remote.journal import Overwrite
from jetprov.templating.scope import NotKnownYet
from jetprov.transport.target import Target


class BoardRun(Course):
    _ahead: Forecast
    _flow: Flow

    def __init__(self, project: Project, board: Board, shared: SharedState) -> None:
        self._project = project
        self._board = board
        self._shared = shared
        self._mode = project.options.mode
        self._variables = shared.variables(board.name)
        self._barrier = BarrierPosition(shared.barriers, board.name, self._stand_aside)
        self._variables.barrier = self._barrier
        self._reads = ReadAhead(project, board, self._variables)
        self._sharing = Sharing(self._variables)
        self._guard = ChangeGuard(project, board, shared.rollout, shared.board(board), self)
        self._judge = judge = self._guard.judge
        around = Surroundings(shared.rollout.halt, shared.delegates, self._converge_on, self._rejection_of)
        guard = self._guard if self._mode.writes else None
        tasks = TaskRunner(project, board, self._reads, self._variables, self._sharing, guard, around)
        self._changes = Transaction(board, judge.log, tasks, judge.gates.note_change)
        self._has_begun = self._has_turn = False
        self._measuring_play: Play | None = None

    def play(self, play: Play, *, is_last: bool) -> None:
        self._flow = Flow(
            play,
            self._board,
            self._variables,
            self._sharing,
            self._barrier,
            self._changes,
            self._stepping,
            self._guard.after_failure,
        )
        self._has_turn = False
        # A step of its own stands for the start of the play.
        self._look_ahead([Task(name="", module="meta", origin=play.origin), *play.steps])
        try:
            with ending.judged(self._guard, is_last=is_last):
                self._begin(play)
                self._steps(play)
        except BoardStops as stop:
            if stop.status == "not_attempted" and self._changes.any_made:
                stop.status = "changed"
            raise

    def outcome(self) -> BoardStops:
        """Of a board that nothing has stopped."""
        report, judge = self._board.report, self._judge
        if self._mode.inspects:
            return drift_status.outcome(report)
        if waiting := self._guard.reboots.messages():
            return BoardStops("reboot_pending", "\n".join(waiting))
        if staged := [f"'{one.pending.task}'" for one in judge.trials.open if judge.is_staged(one)]:
            message = f"{', '.join(dict.fromkeys(staged))} cannot be measured before the next boot"
            return BoardStops("reboot_pending", message, "Reboot the board, then apply again.")
        if running := [f"'{one.pending.task}'" for one in judge.trials.open if one.pending.jobs]:
            message = f"the background job of {', '.join(running)} has not ended, so it is unmeasured"
            return BoardStops("failed", message, "Apply again when it has ended, or make it a systemd unit.")
        return BoardStops("changed" if self._changes.any_made else "ok", "")

    def wind_up(self) -> None:
        board, notifications, turn = self._board, self._changes.notifications, self._guard.turn
        if self._mode.writes and notifications.topics:
            message = f"the board stopped before these handlers had run: {', '.join(notifications.topics)}"
            board.report.note(Finding("handlers-not-run", "warning", message, "The next apply runs them."))
        status = board.journal.status
        status.owed_handlers, status.ended = notifications.topics, True
        status.owed_reboots, status.boot_id = notifications.awaiting_reboot, board.connection.greeting.boot_id
        turn.hold_board()
        try:
            self._judge.trials.save()
            self._judge.pause.resume()
        finally:
            self._judge.trials.shared.status = None
            turn.let_go()
        board.refresh_facts()

    @property
    def position(self) -> tuple[Hashable, ...]:
        # Without the number of the batch, since a later batch repeats the same steps.
        return self._flow.play, *self._barrier.position[1:]

    @property
    def is_mending(self) -> bool:
        return self._flow.is_mending

    @property
    def must_finish(self) -> bool:
        return self._flow.must_finish

    @property
    def owed_handlers(self) -> list[str]:
        return self._changes.notifications.topics

    def await_batch(self) -> bool:
        if is_due := self._flow.has_passed_fatal and not self._has_turn:
            self._barrier.await_hosts(self._barrier.barriers.batch)
        self._has_turn = True
        return is_due

    def stand_aside(self) -> None:
        self._stand_aside(lambda: True)

    def coming_changes(self) -> Iterable[Identity]:
        return self._ahead.changes()

    def next_task_reboots(self) -> bool:
        return self._ahead.next_task_reboots()

    def later_task_mends_stale(self) -> bool:
        return self._ahead.later_task_mends_stale()

    def declared_logins(self) -> Iterable[Target]:
        return declared_logins(self._variables.copy(), self._board.connection.target)

    def learn_facts(self) -> None:
        self._board.refresh_facts(force=True)
        self._variables.learn(self._board.facts, self._board.connection.greeting)
        self._board.facts_are_stale = True

    def flush_handlers(self) -> None:
        self._changes.flush(self._flow.play)

    def take_back(
        self, log: ChangeLog, units: Sequence[ChangeSet], overwrite: Overwrite = "nothing"
    ) -> Undoing:
        return self._changes.take_back(log, units, self._flow.play, overwrite)

    def _begin(self, play: Play) -> None:
        board, variables, gates = self._board, self._variables, self._judge.gates
        board.refresh_facts()
        variables.learn(board.facts, board.connection.greeting)
        self._barrier.enter(())
        variables.read_files(play)
        scope, trace = variables.scope(play), Trace()
        board.writer.reboots = settings.reboot_policy(scope, self._project)
        board.writer.outside_window = settings.window_of(scope)
        declared = settings.gates_of(scope.child(trace), play, self._project)
        each = settings.settings_of(scope).jetson_gates_when == "each"
        gates.watch(declared, after_each_change=each, are_shared=self._sharing.is_shared(trace.names))
        has_begun, self._has_begun = self._has_begun, True
        if not has_begun and not self._mode.inspects:
            self._check_reachable(play)
        if not has_begun and not self._mode.writes:
            take_over.announce(board, "error" if self._mode.inspects else "warning")
        elif not has_begun and take_over.is_needed(board):
            plays = self._project.plays_by_host[board.name]
            take_over.take_over(self._guard, plays, self._changes.notifications)
            owed, is_stale = self._judge.trials.record.gates, take_over.left_stale(self._judge)
            self._measuring_play = measuring_play(variables, owed, is_stale=is_stale)
            self._guard.turn.let_go()
        if play is self._measuring_play:
            take_over.try_again(self._guard)
            self._guard.turn.let_go()
        if self._project.options.gates:
            gates.measure_once()
            self._judge.pause.resume()

    def _check_reachable(self, play: Play) -> None:
        try:
            check_reachable(self._variables)
        except InputError:
            self._halt_if_fatal(play)
            raise

    def _halt_if_fatal(self, play: Play, task: Task | None = None) -> None:
        if errors_are_fatal(self._variables, play, task):
            self._shared.rollout.halt.call(f"{self._board.name} failed, and any_errors_fatal is set")

    def _steps(self, play: Play) -> None:
        try:
            if not self._barrier.barriers.play_has_ended:
                self._flow.run()
        except TaskFailed as failure:
            self._halt_if_fatal(play, failure.task)
            raise

    def _look_ahead(self, steps: list[Step]) -> None:
        self._ahead = Forecast(
            self._project, self._board, self._reads, self._variables, self._sharing, self._flow.play, steps
        )

    @contextmanager
    def _stepping(self, steps: list[Step]) -> Iterator[None]:
        """Surrounds one change: the first of the steps."""
        self._look_ahead(steps)
        if isinstance(steps[0], Task) and steps[0].module == "pause":
            self._judge.resume_workload()
        with self._guard.step():
            yield

    def _stand_aside(self, can_go_on: Callable[[], bool]) -> None:
        self._has_turn = False
        ending.stand_aside(self._guard, self._changes.in_hand, can_go_on)
        self._board.doing("waiting for other boards")
        self._board.connection.prefetched.clear()

    def _converge_on(self, place: Board, work: BoundTask) -> ItemResult:
        is_listed = place.name in self._project.inventory.memberships and not place.connection.target.local
        self._board.connection.prefetched.clear()
        shared = self._shared.board(place) if is_listed else None
        return converge_on(place, shared, work, self._guard, self._project)

    def _rejection_of(self, identity: Identity) -> tuple[str, str] | None:
        """For `plan`, `drift` and `audit`. Only a plan waits for the records of the other boards."""
        rollout = self._shared.rollout
        if not self._mode.inspects:
            rollout.read_records()
        for mark in rollout.memory.marks_on([identity.id]):
            is_other_content = mark.host == self._board.name and identity.content not in mark.contents
            if mark.state == "rejected" and self._judge.gates.is_judged_by(mark) and not is_other_content:
                return None if self._project.options.retry_rejected else explain(mark)
        return None


def errors_are_fatal(variables: Variables, play: Play, task: Task | None = None) -> bool:
    """Where `any_errors_fatal` cannot be worked out, halting is the safe mistake."""
    if not variables.project.options.mode.writes:
        return False
    # A copy waits for no other board.
    with suppress(InputError, NotKnownYet):
        return variables.copy().scope(play, task).flag((task or play).any_errors_fatal)
    return True
