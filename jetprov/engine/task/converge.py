"""One item's way from the first look at the board to its result. `converge` reads in that order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from jetprov.engine.board import Board
from jetprov.engine.task.bound import BoundTask
from jetprov.engine.task.reads import Reads
from jetprov.engine.task.results import ItemResult, describe
from jetprov.errors import JetprovError
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, Situation
from jetprov.remote.reads import Outcome
from jetprov.remote.session import Request
from jetprov.remote.steps import Step
from jetprov.report.model import TaskStatus

# Observes the board again, given whether a reboot was withheld, and returns the change as it now stands.
Prove = Callable[[bool], Change]


class Guard(Protocol):
    """The only way for a task to write to a board."""

    def situation(self, work: BoundTask) -> Situation: ...

    def prepare(self, work: BoundTask, steps: Sequence[Step]) -> None:
        """Runs a module's preparation, which changes nothing that a user would call a change."""

    def run_if_exempt(self, work: BoundTask, change: Change) -> Sequence[Outcome] | None:
        """Runs steps that are known to be no change. Returns None for all others."""

    def admit(self, work: BoundTask, change: Change) -> bool:
        """May wait, measure or stop the board. Returns whether the board must be looked at again."""

    def build_context(self, work: BoundTask) -> BuildContext: ...

    def perform(
        self, work: BoundTask, change: Change, then_read: Sequence[Request], prove: Prove
    ) -> tuple[Change, Sequence[Outcome]]:
        """Journals the undo of an admitted change, runs its steps, and proves it."""

    def conclude(self, work: BoundTask, done: ItemResult, then_read: Callable[[], Sequence[Request]]) -> None:
        """Notes how an item has gone, whether or not it had steps."""


def converge(work: BoundTask, board: Board, reads: Reads, guard: Guard) -> ItemResult:
    module = work.module

    def look(reboot_withheld: bool = False) -> tuple[object, Change]:
        situation = replace(guard.situation(work), reboot_withheld=reboot_withheld)
        return work.look(reads.reader(work, board.connection), situation)

    def prove(change: Change, reboot_withheld: bool) -> Change:
        state, left = look(reboot_withheld)
        if change.converges and left.steps:
            message = f"the change was applied, but the board still differs: {describe(left)}"
            raise JetprovError(message, left.if_unproven)
        module.prove(board.connection.reader(work.user), state)
        if reboot_withheld:
            change = replace(change, result={**change.result, **left.result})
            return replace(change, after=left.before, awaits_reboot=left.awaits_reboot, staged=left.staged)
        return change

    # Observe.
    guard.prepare(work, reads.needed(work, board.connection, module.preparation(guard.situation(work))))
    state, change = look()
    if change.needs_reboot and not work.unit.restoring and not board.writer.may_reboot_now():
        state, change = look()
    if change.steps:
        with work.task.throttle:
            answers = guard.run_if_exempt(work, change)
        if answers is not None:
            return judged(work, change, module.conclude(answers))

    if change.steps and not work.is_planned:
        raise JetprovError("the plan does not list this change", "Make a new plan, which will list it.")

    # Wait for the guard, and get the ingredients. What those turn out to be may need a canary of its own.
    has_procured = False
    while change.steps:
        if not guard.admit(work, change):
            if not change.needs_procuring:
                break
            if has_procured:
                raise JetprovError(f"what the change needs could not be got ready: {describe(change)}")
            module.procure(state, guard.build_context(work))
            has_procured = True
        state, change = look()

    # Change, and observe again.
    concluded: Mapping[str, object] = {}
    if change.steps:
        proof = reads.proof_reads(work, was_a_surprise=change.predictable)
        with work.task.throttle:
            change, outcomes = guard.perform(work, change, proof, partial(prove, change))
        concluded = module.conclude(outcomes)
    done = judged(work, change, concluded)
    guard.conclude(work, done, partial(reads.next_reads, work))
    return done


def judged(work: BoundTask, change: Change, concluded: Mapping[str, object]) -> ItemResult:
    """The result, after `changed_when` and `failed_when`."""
    task = work.task
    if change.failure:
        failure = ItemResult.failure(change.failure)
        return replace(failure, change=change, result={"changed": bool(change.steps)})
    result = {"changed": bool(change.steps), "failed": False, **change.result, **concluded}
    scope = work.scope.child({task.register: result} if task.register else {})
    if task.changed_when is not None:
        result["changed"] = scope.test(task.changed_when)
    if task.failed_when is not None:
        result["failed"] = result["failed_when_result"] = scope.test(task.failed_when)
    if result["failed"]:
        message = str(result.get("msg", "its failed_when condition is true"))
        return ItemResult("failed", change, result, message)
    message = "; ".join(filter(None, (change.message, change.awaits_reboot)))
    unchanged: TaskStatus = "skipped" if result.get("skipped") else "ok"
    return ItemResult("changed" if result["changed"] else unchanged, change, result, message)
