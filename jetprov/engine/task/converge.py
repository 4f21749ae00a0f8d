"""Making one change: journal its undo, run its steps, and observe again to prove it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from jetprov.engine.board import Board
from jetprov.engine.change import Entry
from jetprov.engine.paused_services import Pause
from jetprov.engine.project.loader import Project
from jetprov.engine.task.bound import BoundTask, situation_of
from jetprov.engine.task.reads import Reads
from jetprov.engine.task.results import ItemResult, describe
from jetprov.errors import JetprovError
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change
from jetprov.playbook.model import Task
from jetprov.remote.journal import Record
from jetprov.remote.steps import REBOOT, Step
from jetprov.remote.writer import NotBegun
from jetprov.report.model import TaskStatus


def judged(work: BoundTask, change: Change, concluded: Mapping[str, object]) -> ItemResult:
    """The verdict, with `changed_when` and `failed_when`."""
    task = work.task
    if change.failure:
        return replace(
            ItemResult.failure(change.failure), change=change, result={"changed": bool(change.steps)}
        )
    result = {"changed": bool(change.steps), "failed": False, **change.result, **concluded}
    scope = work.scope.child({task.register: result} if task.register else {})
    if task.changed_when is not None:
        result["changed"] = scope.test(task.changed_when)
    if task.failed_when is not None:
        result["failed"] = scope.test(task.failed_when)
    if result["failed"]:
        return ItemResult(
            "failed", change, result, str(result.get("msg", "its failed_when condition is true"))
        )
    message = "; ".join(filter(None, (change.message, change.awaits_reboot)))
    unchanged: TaskStatus = "skipped" if result.get("skipped") else "ok"
    return ItemResult("changed" if result["changed"] else unchanged, change, result, message)


class Applier:
    def __init__(
        self,
        project: Project,
        board: Board,
        reads: Reads,
        pause: Pause,
        before_change: Callable[[BoundTask, Change], bool],
        next_task_reboots: Callable[[], bool],
    ) -> None:
        """`before_change` may wait, measure or stop the board. It returns whether any time went by."""
        self.awaiting_reboot: list[Change] = []
        self._next_task_reboots = next_task_reboots
        self._project = project
        self._board = board
        self._reads = reads
        self._pause = pause
        self._restarted: set[Task] = set()
        self._before_change = before_change
        self._owed_reboot: tuple[BoundTask, Change, str] | None = None

    @property
    def owes_reboot(self) -> bool:
        return self._owed_reboot is not None

    def converge(self, work: BoundTask) -> ItemResult:
        board, writer = self._board, self._board.writer
        preparation = work.module.preparation(situation_of(work, board, self._project))
        writer.perform(self._reads.needed(work, board.connection, preparation), work.user)
        state, change = self._look(work)
        unrecorded = work.is_question(change) or (work.unit.restoring and change.steps)
        if unrecorded and not change.needs_procuring:
            return judged(
                work, change, work.module.conclude(writer.perform(change.steps, work.user).outcomes)
            )
        if change.needs_reboot and not writer.may_reboot_now():
            state, change = self._look(work)
        if change.steps and self._before_change(work, change):
            state, change = self._look(work)
        if change.needs_procuring:
            work.module.procure(state, self._workshop(work))
            state, change = self._look(work)
            if change.needs_procuring:
                raise JetprovError(f"what the change needs could not be got ready: {describe(change)}")
        return self._apply(work, change) if change.steps else judged(work, self._noted(change), {})

    def pay_owed_reboot(self) -> None:
        """Prove the change that left its reboot to the next task, rebooting now if that did not."""
        if self._owed_reboot:
            (work, change, boot_id), self._owed_reboot = self._owed_reboot, None
            same_boot = self._board.connection.greeting.boot_id == boot_id
            withheld = same_boot and self._board.writer.perform([REBOOT]).reboot_withheld
            self._noted(self._proven(work, change, withheld))

    def _apply(self, work: BoundTask, change: Change) -> ItemResult:
        board, unit = self._board, work.unit
        steps = change.steps
        shares_reboot = (
            steps[-1] == REBOOT and change.converges and not self.owes_reboot and self._next_task_reboots()
        )
        board.doing(work.report.name)
        if change.after_undo:
            self._restarted.add(work.task)
        number, recording = board.journal.recording(_record(work, change))
        needs_gates = work.task.gates and change.touches_inference
        entry = Entry(
            number,
            work.report,
            change.undo is not None,
            needs_gates,
            change.makes_stale,
            work.module.mends_stale,
            change.if_not_undoable,
        )
        unit.entries.append(entry)
        proof = self._reads.proof_reads(work, was_a_surprise=change.predictable)
        try:
            performed = board.writer.perform(
                steps[:-1] if shares_reboot else steps, work.user, first=recording, then_read=proof
            )
        except NotBegun:
            unit.entries.remove(entry)
            raise
        self._pause.forget(change.stopped_units)
        if shares_reboot:
            self._owed_reboot = (work, change, board.connection.greeting.boot_id)
        else:
            change = self._proven(work, change, performed.reboot_withheld)

        done = judged(work, self._noted(change), work.module.conclude(performed.outcomes))
        if change.failure or (not change.predictable and done.status == "ok"):
            unit.entries.remove(entry)
            board.journal.forget(number)
            unit.has_acted |= needs_gates and not change.failure and work.task.changed_when is None
        else:
            board.journal.mark_applied(number, self._reads.next_reads(work))
        return done

    def _proven(self, work: BoundTask, change: Change, reboot_withheld: bool) -> Change:
        state, left = self._look(work, reboot_withheld)
        if change.converges and left.steps:
            raise JetprovError(f"the change did not take: {describe(left)}", left.if_unproven)
        work.module.prove(self._board.connection.reader(work.user), state)
        if reboot_withheld:
            return replace(change, after=left.before, awaits_reboot=left.awaits_reboot, staged=left.staged)
        return change

    def _look(self, work: BoundTask, reboot_withheld: bool = False) -> tuple[object, Change]:
        situation = situation_of(work, self._board, self._project)
        paused = frozenset(self._pause.units)
        starts_nothing = work.unit.restoring and work.task not in self._restarted
        return work.look(
            self._reads.reader(work, self._board.connection),
            replace(
                situation, paused_units=paused, reboot_withheld=reboot_withheld, starts_nothing=starts_nothing
            ),
        )

    def _noted(self, change: Change) -> Change:
        if change.awaits_reboot:
            self.awaiting_reboot.append(change)
        return change

    def _workshop(self, work: BoundTask) -> BuildContext:
        board = self._board
        return BuildContext(
            board.connection.reader(work.user),
            lambda steps: board.writer.perform(steps, work.user).outcomes,
            board.doing,
            self._project.turns,
        )


def _record(work: BoundTask, change: Change) -> Record:
    repeat: list[Step] = [*change.after_undo]
    # With no playbook at hand, a later undo can still run a handler's command again.
    if work.unit.is_handlers and change.results_from_running and not work.task.no_log:
        repeat = [*change.steps]
    return Record(
        task=work.report.name,
        module=work.task.module,
        user=work.user,
        steps=change.steps,
        undo=change.undo,
        repeat=repeat,
        witnesses=change.witnesses,
        is_handler=work.unit.is_handlers,
        makes_stale=change.makes_stale,
        mends_stale=work.module.mends_stale,
    )
