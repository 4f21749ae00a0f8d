"""The order in which one board takes a play's steps: includes, `rescue` and `always`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.project.variables import Variables
from jetprov.engine.rollout.barriers import BarrierPosition, Position
from jetprov.engine.stop import BoardStops
from jetprov.engine.task.arguments import inclusions
from jetprov.engine.task.identity import Sharing, Trace
from jetprov.engine.task.results import ItemResult
from jetprov.engine.task.runner import name_of
from jetprov.engine.undo.transaction import PlayEnds, TaskFailed, Transaction
from jetprov.errors import InputError
from jetprov.playbook.model import (
    Attempt,
    FlushHandlers,
    Include,
    OneChange,
    Play,
    Step,
    Task,
    reads_late,
    tasks_in,
)
from jetprov.templating.scope import NotKnownYet


@dataclass(frozen=True)
class _Place:
    path: Position = ()
    # The steps that follow, outside the list in hand.
    after: Sequence[Step] = ()
    # Inside `one_change`: the change, and whether a rescue inside it takes up a failure.
    unit: ChangeSet | None = None
    is_rescued: bool = False

    def at(self, *path: int) -> "_Place":
        return replace(self, path=(*self.path, *path))


@dataclass
class Flow:
    play: Play
    board: Board
    variables: Variables
    sharing: Sharing
    barrier: BarrierPosition
    changes: Transaction
    # Surrounds each change, and is given the steps from that one on. What follows it measures the gates.
    stepping: Callable[[list[Step]], AbstractContextManager[None]]
    # Settles a failure's loose ends, before a rescue or an `always` runs.
    after_failure: Callable[[], None]
    # A failure and the tasks that see to it are measured as one change.
    is_mending: bool = False
    # And they are run in spite of a halt, if their block has changed anything.
    must_finish: bool = False
    # A task with `any_errors_fatal` lies behind, which another board may yet fail.
    has_passed_fatal: bool = False

    def run(self) -> None:
        self.has_passed_fatal = self.play.any_errors_fatal is not False
        try:
            self._steps(self.play.steps, _Place())
        except PlayEnds as ending:
            self.barrier.barriers.play_has_ended |= ending.what == "play"
            self._settle(_Place())
        except TaskFailed:
            if self.play.force_handlers:
                self.after_failure()
                with self._mending(must_finish=True):
                    self.changes.flush(self.play)
            raise

    def _steps(self, steps: Sequence[Step], place: _Place) -> None:
        runs = self.variables.project.runs
        chosen = [
            (number, step) for number, step in enumerate(steps) if not isinstance(step, Task) or runs(step)
        ]
        ahead = [*(step for _, step in chosen), *place.after]
        for index, (number, step) in enumerate(chosen):
            here = replace(place.at(number), after=ahead[index + 1 :])
            self.barrier.enter(here.path)
            match step:
                case Task():
                    self._task(step, here)
                case FlushHandlers():
                    self._flush(step, here)
                case OneChange():
                    with self._change(step.name, step, here) as unit:
                        self._steps(step.steps, replace(here, unit=unit))
                case Attempt():
                    self._attempt(step, here)
                case Include() if runs(step):
                    self._include(step, here)

    @contextmanager
    def _change(self, name: str, step: Step, place: _Place) -> Iterator[ChangeSet]:
        if place.unit:
            yield place.unit
            return
        with self.stepping([step, *place.after]), self.changes.making(ChangeSet(name, self.play)) as unit:
            yield unit

    def _task(self, task: Task, place: _Place, verdict: ItemResult | None = None) -> None:
        name = name_of(task, self.variables.scope(self.play, task))
        with self._change(name, Attempt([], [], []) if verdict else task, place) as unit:
            self.changes.run(unit, task, verdict, alone=place.is_rescued)
        self.has_passed_fatal |= task.any_errors_fatal is not False

    def _flush(self, step: FlushHandlers, place: _Place) -> None:
        if task := step.task:
            try:
                if not (
                    self.variables.project.runs(task)
                    and self.variables.scope(self.play, task).test(task.when)
                ):
                    return
            except NotKnownYet:
                return
            except InputError as error:
                self._task(task, place, ItemResult.failure(error))
        # One that an include brings into a `one_change` waits for the next.
        if not place.unit:
            with self.stepping([step, *place.after]):
                self.changes.flush(self.play)

    def _include(self, include: Include, place: _Place) -> None:
        trace = Trace()
        try:
            chosen = inclusions(include, self.variables.scope(self.play, include.task).child(trace))
        except InputError as error:
            return self._task(include.task, place, ItemResult.failure(error))
        except NotKnownYet as unknown:
            self._blur([include])
            return self._task(include.task, place, ItemResult.not_known(unknown))
        if not chosen:
            self._task(include.task, place, ItemResult("skipped"))
        for number, (item, steps) in enumerate(chosen):
            with (
                self.variables.looping(item.variables),
                self.sharing.looping(include.task, item.scope, trace.names),
            ):
                self._steps(steps, place.at(number))
        return None

    def _attempt(self, attempt: Attempt, place: _Place) -> None:
        made, reported = self.board.journal.last_number, len(self.board.report.tasks)
        inside = replace(place, after=[*attempt.always, *place.after])
        try:
            try:
                is_rescued = place.is_rescued or bool(place.unit and attempt.rescue)
                self._steps(attempt.block, replace(inside.at(0), is_rescued=is_rescued))
            except TaskFailed as failure:
                if not attempt.rescue:
                    raise
                self._rescue(failure, attempt, inside, self._has_changed(made, reported))
        except BoardStops as stop:
            # A board that is held back before it has changed anything has nothing to tidy.
            has_changed = self._has_changed(made, reported)
            if attempt.always and (has_changed or isinstance(stop, TaskFailed)):
                self._always_after(stop, attempt, place, has_changed)
            raise
        if any(task.status == "not_checkable" for task in self.board.report.tasks[reported:]):
            self._blur(attempt.rescue)
        with self._finishing(self._has_changed(made, reported)):
            self._steps(attempt.always, place.at(2))

    def _rescue(self, failure: TaskFailed, attempt: Attempt, place: _Place, has_changed: bool) -> None:
        self.after_failure()
        self.changes.excuse(failure)
        task = {"name": failure.report.name, "action": failure.task.module}
        self.variables.set(
            "registered", {"ansible_failed_task": task, "ansible_failed_result": failure.result}
        )
        with self._mending(has_changed):
            self._steps(attempt.rescue, place.at(1))
        self._settle(place)

    def _always_after(self, stop: BoardStops, attempt: Attempt, place: _Place, has_changed: bool) -> None:
        self.after_failure()
        try:
            with self._mending(has_changed):
                self._steps(attempt.always, place.at(2))
        except TaskFailed as second:
            stop.message = f"{stop.message}\n{second.message}"
        except (BoardStops, PlayEnds):
            pass  # The failure is what stops the board.

    def _settle(self, place: _Place) -> None:
        with nullcontext() if place.unit else self.stepping([Attempt([], [], []), *place.after]):
            pass

    def _has_changed(self, made: int, reported: int) -> bool:
        changed = any(task.status == "changed" for task in self.board.report.tasks[reported:])
        return changed or self.board.journal.last_number > made

    def _blur(self, steps: Sequence[Step]) -> None:
        self.variables.blur(tasks_in(steps))
        if reads_late(steps):
            self.variables.expect("")

    @contextmanager
    def _mending(self, must_finish: bool) -> Iterator[None]:
        outer, self.is_mending = self.is_mending, True
        try:
            with self._finishing(must_finish):
                yield
        finally:
            self.is_mending = outer

    @contextmanager
    def _finishing(self, must_finish: bool) -> Iterator[None]:
        outer, self.must_finish = self.must_finish, self.must_finish or must_finish
        try:
            yield
        finally:
            self.must_finish = outer
