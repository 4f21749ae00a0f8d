"""Making one change: journal its undo, run its steps, and observe again to prove it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from jetprov.board.journal import Record
from jetprov.board.steps import REBOOT, Run, Step
from jetprov.board.writer import NotBegun
from jetprov.engine.board import Board
from jetprov.engine.ledger import Entry, Unit
from jetprov.engine.passes import Pass, describe
from jetprov.engine.pausing import Pause
from jetprov.engine.project import Project
from jetprov.errors import JetprovError
from jetprov.language.templating import Scope
from jetprov.modules.contract import AnyModule, Change, Situation
from jetprov.modules.workshop import Workshop
from jetprov.playbook.model import Task
from jetprov.report.model import TaskReport, TaskStatus

_OWN_UNDO_SECONDS = 3600.0


@dataclass(frozen=True)
class Work:
    """One item of a task, bound to one board."""

    task: Task
    scope: Scope
    unit: Unit
    report: TaskReport
    module: AnyModule
    user: str | None
    own_undo: str | None

    def look(self, board: Board, situation: Situation) -> tuple[object, Change]:
        if not self.task.no_log:
            self.report.declared.add(self.module.fingerprint())
        state = self.module.observe(board.looking.reader(self, board.connection), situation)
        change = self.module.diff(state, situation)
        if self.own_undo:
            timeout = situation.timeout or _OWN_UNDO_SECONDS
            script = f"exec >/dev/null 2>&1\n{self.own_undo}" if self.task.no_log else self.own_undo
            own = Run(["/bin/sh", "-c", script], timeout, environment=situation.environment, label="its undo")
            change = replace(change, undo=[*(change.undo or ()), own])
        return state, change

    def is_question(self, change: Change) -> bool:
        """A command that is said to change nothing."""
        return not change.predictable and self.task.changed_when == (False,)


def situation_of(work: Work, board: Board, project: Project) -> Situation:
    return Situation(
        jetson=board.facts.jetson,
        login=board.connection.greeting.login,
        may_reboot=board.writer.reboots.allowed,
        wants_text=(project.options.diff if work.task.diff is None else work.task.diff)
        and not work.task.no_log,
        environment=work.task.environment_for(work.scope),
        timeout=work.task.timeout,
    )


def judged(work: Work, change: Change, concluded: Mapping[str, object]) -> Pass:
    """The verdict, with `changed_when` and `failed_when`."""
    task = work.task
    if change.failure:
        return replace(Pass.failure(change.failure), change=change, result={"changed": bool(change.steps)})
    result = {"changed": bool(change.steps), "failed": False, **change.result, **concluded}
    scope = work.scope.child({task.register: result} if task.register else {})
    if task.changed_when is not None:
        result["changed"] = scope.test(task.changed_when)
    if task.failed_when is not None:
        result["failed"] = scope.test(task.failed_when)
    if result["failed"]:
        return Pass("failed", change, result, str(result.get("msg", "its failed_when condition is true")))
    message = "; ".join(filter(None, (change.message, change.awaits_reboot)))
    unchanged: TaskStatus = "skipped" if result.get("skipped") else "ok"
    return Pass("changed" if result["changed"] else unchanged, change, result, message)


class Applier:
    def __init__(
        self,
        project: Project,
        board: Board,
        pause: Pause,
        before_change: Callable[[Work, Change], bool],
        next_task_reboots: Callable[[], bool],
    ) -> None:
        """`before_change` may wait, measure or stop the board. It returns whether any time went by."""
        self.awaiting_reboot: list[Change] = []
        self._next_task_reboots = next_task_reboots
        self._project = project
        self._board = board
        self._pause = pause
        self._restarted: set[Task] = set()
        self._before_change = before_change
        self._owed_reboot: tuple[Work, Change, str] | None = None

    @property
    def owes_reboot(self) -> bool:
        return self._owed_reboot is not None

    def converge(self, work: Work) -> Pass:
        board, writer = self._board, self._board.writer
        preparation = work.module.preparation(situation_of(work, board, self._project))
        writer.perform(board.looking.needed(work, board.connection, preparation), work.user)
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

    def _apply(self, work: Work, change: Change) -> Pass:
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
        proof = board.looking.proof_reads(work, was_a_surprise=change.predictable)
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
            board.journal.mark_applied(number, board.looking.next_reads(work))
        return done

    def _proven(self, work: Work, change: Change, reboot_withheld: bool) -> Change:
        state, left = self._look(work, reboot_withheld)
        if change.converges and left.steps:
            raise JetprovError(f"the change did not take: {describe(left)}", left.if_unproven)
        work.module.prove(self._board.connection.reader(work.user), state)
        if reboot_withheld:
            return replace(change, after=left.before, awaits_reboot=left.awaits_reboot, staged=left.staged)
        return change

    def _look(self, work: Work, reboot_withheld: bool = False) -> tuple[object, Change]:
        situation = situation_of(work, self._board, self._project)
        paused = frozenset(self._pause.units)
        starts_nothing = work.unit.restoring and work.task not in self._restarted
        return work.look(
            self._board,
            replace(
                situation, paused_units=paused, reboot_withheld=reboot_withheld, starts_nothing=starts_nothing
            ),
        )

    def _noted(self, change: Change) -> Change:
        if change.awaits_reboot:
            self.awaiting_reboot.append(change)
        return change

    def _workshop(self, work: Work) -> Workshop:
        board = self._board
        return Workshop(
            board.connection.reader(work.user),
            lambda steps: board.writer.perform(steps, work.user).outcomes,
            board.doing,
            self._project.turns,
        )


def _record(work: Work, change: Change) -> Record:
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
