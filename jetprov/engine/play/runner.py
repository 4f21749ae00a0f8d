"""One board's way through the plays: when it may change, and when its gates are measured."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.gating.monitor import GateMonitor, Regression
from jetprov.engine.paused_services import Pause
from jetprov.engine.play.blocks import Flow
from jetprov.engine.play.canary_slot import CanarySlot, waiting_possible
from jetprov.engine.play.forecast import Forecast
from jetprov.engine.play.shared_state import SharedState
from jetprov.engine.prefetch.reader import ReadAhead
from jetprov.engine.project import settings
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.rollout.barriers import BarrierPosition
from jetprov.engine.rollout.canaries import Rollout, Verdict
from jetprov.engine.rollout.halt import Halt
from jetprov.engine.stop import BoardStops
from jetprov.engine.task import drift_status
from jetprov.engine.task.bound import BoundTask
from jetprov.engine.task.converge import Applier
from jetprov.engine.task.handlers import topics_of
from jetprov.engine.task.item import Surroundings
from jetprov.engine.task.runner import TaskRunner
from jetprov.engine.undo import crash_recovery
from jetprov.engine.undo.revert_timer import RevertTimer
from jetprov.engine.undo.transaction import TaskFailed, Transaction
from jetprov.errors import InputError
from jetprov.findings import Finding
from jetprov.modules.contract import Change
from jetprov.playbook.model import Play, Step, Task
from jetprov.remote.journal import Status
from jetprov.templating.scope import NotKnownYet
from jetprov.transport.link import Unreachable


class BoardRun:
    _ahead: Forecast
    _flow: Flow
    _turn: CanarySlot

    def __init__(
        self,
        project: Project,
        board: Board,
        halt: Halt,
        earlier: Status | None,
        shared: SharedState | None = None,
    ) -> None:
        shared = shared or SharedState.alone(project, board.name)
        self._project = project
        self._board = board
        self._halt = halt
        self._earlier = earlier
        self._applying = project.options.command == "apply"
        self._variables = shared.variables(board.name)
        self._barrier = self._variables.barrier = BarrierPosition(
            shared.barriers, board.name, self._stand_aside
        )
        reads = self._reads = ReadAhead(project, board, self._variables)
        self._pause = Pause(board)
        self._gates = GateMonitor(board, self._pause, project)
        self._applier = Applier(
            project, board, reads, self._pause, self._before_change, lambda: self._ahead.next_task_reboots()
        )
        around = Surroundings(halt, shared.delegates, self._before_delegated_change)
        tasks = TaskRunner(
            project, board, reads, self._variables, self._applier if self._applying else None, around=around
        )
        self._changes = Transaction(board, tasks, lambda blamed: self._gates.note_change(blamed))
        self._timer = RevertTimer(board, self._changes, halt)
        self._measures_each_change = True
        # A change has left engines or caches stale, and is not over until they are mended.
        self._stale = False

    def play(self, play: Play, rollout: Rollout, *, is_last: bool) -> Verdict:
        log, soak = self._changes.log, self._project.options.soak
        first_unit = len(log.units)
        self._turn = CanarySlot(
            rollout, self._board, log, self._applier, self._pause, lambda: self._gates, self._halt, soak
        )
        self._flow = Flow(
            play,
            self._board,
            self._variables,
            self._barrier,
            self._changes,
            self._stepping,
            self._after_failure,
        )
        try:
            self._begin(play)
            with waiting_possible():
                self._steps(play)
            self._turn.prove()
            if is_last:
                self._gates.finish()
        except Regression as regression:
            self._halt.call(f"a gate broke on {self._board.name}")
            raise self._changes.roll_back(regression, self._gates) from None
        finally:
            self._turn.credit()
        changed = any(unit.entries for unit in log.units[first_unit:])
        return self._turn.verdict() if changed else Verdict.UNCHANGED

    def outcome(self) -> BoardStops:
        """Of a board that nothing stopped."""
        if self._project.options.inspecting:
            return drift_status.outcome(self._board.report)
        if waiting := self._applier.awaiting_reboot:
            objection = self._board.writer.reboots.objection
            pending = [f"{change.awaits_reboot}: {_how_pending(change, objection)}" for change in waiting]
            return BoardStops("reboot_pending", "\n".join(dict.fromkeys([*pending, objection])).strip())
        return BoardStops("changed" if self._changes.any_made else "ok", "")

    def wind_up(self) -> None:
        board, owed = self._board, self._changes.notifications.topics
        if self._applying and owed:
            message = f"the board stopped before these handlers had run: {', '.join(owed)}"
            board.report.note(Finding("handlers-not-run", "warning", message, "The next apply runs them."))
        self._pause.resume()
        status = board.journal.status
        status.owed_handlers, status.ended = owed, True
        status.owed_reboots, status.boot_id = (
            self._changes.notifications.awaiting_reboot,
            board.connection.greeting.boot_id,
        )
        board.save_status()
        board.refresh_facts()

    def _begin(self, play: Play) -> None:
        self._learn_facts()
        self._barrier.enter(())
        self._variables.read_files(play)
        self._board.writer.reboots = settings.reboot_policy(self._variables.scope(play), self._project)
        self._watch(play)
        earlier, self._earlier = self._earlier, None
        if (
            earlier
            and self._applying
            and (earlier.owed_handlers or earlier.owed_reboots or not earlier.ended)
        ):
            self._take_over(earlier, play)
        elif earlier:
            crash_recovery.announce(self._board, earlier)
        if self._project.options.gates:
            self._gates.measure_once()

    def _learn_facts(self, *, force: bool = False) -> None:
        self._board.refresh_facts(force=force)
        self._variables.learn(self._board.facts, self._board.connection.greeting)

    def _watch(self, play: Play) -> None:
        scope = self._variables.scope(play)
        self._measures_each_change = settings.settings_of(scope).jetson_gates_when == "each"
        self._gates.watch(settings.gates_of(scope, play, self._project), self._measures_each_change)

    def _take_over(self, earlier: Status, play: Play) -> None:
        unfinished = crash_recovery.CrashRecovery(self._board, earlier)
        unfinished.undo_half_made()
        self._learn_facts()
        if unfinished.undo_what_broke(self._gates, play):
            self._learn_facts(force=True)
            self._board.report.gates.clear()
            self._gates = GateMonitor(self._board, self._pause, self._project)
            self._watch(play)
        unfinished.inherit_handlers(
            self._project.plays_by_host[self._board.name], self._changes.notifications
        )

    def _steps(self, play: Play) -> None:
        try:
            if not self._barrier.barriers.play_has_ended:
                with waiting_possible():
                    self._flow.run()
        except Unreachable as error:
            error.remedy = self._timer.outlook() or error.remedy
            raise
        except BoardStops as stop:
            if isinstance(stop, TaskFailed) and errors_are_fatal(self._variables, play, stop.task):
                self._halt.call(f"{self._board.name} failed, and any_errors_fatal is set")
            # The changes that stay must not stay unproven or unmeasured.
            self._after_failure()
            try:
                self._gates.stop_early()
            except Regression as regression:
                regression.message = f"{stop.message}\n{regression.message}"
                raise
            raise

    def _after_failure(self) -> None:
        self._timer.abandon()
        self._applier.pay_owed_reboot()

    @contextmanager
    def _stepping(self, steps: list[Step]) -> Iterator[None]:
        """Around one change: the first of the steps."""
        board, changes, play = self._board, self._changes, self._flow.play
        self._ahead = Forecast(self._project, board, self._reads, self._variables, play, steps)
        owed_reboot, reboots, first_unit = (
            self._applier.owes_reboot,
            board.report.reboots,
            len(changes.log.units),
        )
        yield
        if owed_reboot:
            self._applier.pay_owed_reboot()
        self._timer.confirm(play)

        made_stale = any(
            entry.makes_stale for unit in changes.log.units[first_unit:] for entry in unit.entries
        )
        if made_stale or board.report.reboots > reboots:
            self._learn_facts(force=True)
            board.facts_are_stale = True
        self._stale = (self._stale or made_stale) and self._ahead.later_task_mends_stale()
        if not self._stale and not self._applier.owes_reboot and not self._flow.is_mending:
            self._gates.after_change()
            if self._measures_each_change:
                board.journal.status.settled = board.journal.last_number

    def _before_change(self, work: BoundTask, change: Change) -> bool:
        board, status = self._board, self._board.journal.status
        self._heed_halt(work.unit)
        waited = self._await_turn(work.unit)
        board.take_lock()
        measured = work.task.gates and change.touches_inference and self._gates.before_change()
        self._heed_halt(work.unit)
        if work.task.confirm_within and not work.unit.is_handlers:
            self._timer.arm(work.task.confirm_within, change)
        status.owed_handlers = sorted(
            {*self._changes.notifications.topics, *topics_of(work.task, work.scope, work.unit.play)}
        )
        status.passing_gates = [gate.name for gate in board.report.gates if gate.status == "passed"]
        return waited or measured

    def _before_delegated_change(self, unit: ChangeSet) -> None:
        self._heed_halt(unit)
        self._await_turn(unit)
        self._heed_halt(unit)

    def _is_mid_change(self, unit: ChangeSet | None) -> bool:
        waiting = self._stale or self._applier.owes_reboot or self._timer.is_armed
        return waiting or bool(unit and (unit.entries or unit.restoring))

    def _is_in_hand(self, unit: ChangeSet) -> bool:
        """A change that has begun is finished."""
        return self._is_mid_change(unit) or self._flow.must_finish

    def _heed_halt(self, unit: ChangeSet) -> None:
        if self._halt.reason and not self._is_in_hand(unit):
            raise self._held_back(f"the rollout was halted: {self._halt.reason}")

    def _held_back(self, message: str, remedy: str = "") -> BoardStops:
        return BoardStops("changed" if self._changes.any_made else "not_attempted", message, remedy)

    def _await_turn(self, unit: ChangeSet) -> bool:
        turn, is_in_hand = self._turn, self._is_in_hand(unit)
        if turn.must_give_way and not is_in_hand:
            self._stand_aside(lambda: True)
        if turn.is_held:
            return False
        if has_waited := self._flow.has_passed_fatal and not is_in_hand:
            self._barrier.await_hosts(self._barrier.barriers.batch)
        try:
            # The position tells the rounds of an include's loop apart.
            return turn.take(lambda: (self._barrier.position, self._ahead.signature())) or has_waited
        except BoardStops as stop:
            if is_in_hand and turn.was_held:
                return True
            raise self._held_back(stop.message, stop.remedy) from None

    def _stand_aside(self, can_go_on: Callable[[], bool]) -> None:
        is_mid_change = self._is_mid_change(self._changes.in_hand) or self._flow.is_mending
        self._turn.stand_aside(can_go_on, is_mid_change=is_mid_change, is_stale=self._stale)
        self._board.doing("waiting for other boards")
        self._board.connection.prefetched.clear()


def errors_are_fatal(variables: Variables, play: Play, task: Task | None = None) -> bool:
    """Where `any_errors_fatal` cannot be worked out, halting is the safe mistake."""
    if variables.project.options.command != "apply":
        return False
    # A copy waits for no other board.
    with suppress(InputError, NotKnownYet):
        return variables.copy().scope(play, task).flag((task or play).any_errors_fatal)
    return True


def _how_pending(change: Change, objection: str) -> str:
    if change.staged:
        return "staged, any reboot completes it"
    return f"not applied, run again {'when the board is free' if objection else 'with --allow-reboot'}"
