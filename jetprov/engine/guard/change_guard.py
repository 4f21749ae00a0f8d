"""The only way to write to a board. It checks the halt, the canary rule and the lock, and journals the undo.

Three kinds of steps run without that, each for a reason that its method names: a module's preparation, the
handlers that follow an undo, and the commands that are known to change nothing.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet, Entry
from jetprov.engine.gating.checks import Checks
from jetprov.engine.gating.monitor import GateMonitor
from jetprov.engine.guard.course import Course
from jetprov.engine.guard.judge import Judge
from jetprov.engine.guard.login import check_login, edits_sshd, may_touch_access
from jetprov.engine.guard.reboots import RebootCoordinator
from jetprov.engine.guard.trials import SharedBoard, Trial, Trials
from jetprov.engine.guard.turn import Turn
from jetprov.engine.paused_services import Pause
from jetprov.engine.project.loader import Project
from jetprov.engine.record import Pending
from jetprov.engine.rollout.canaries import Rollout, Ticket
from jetprov.engine.stop import BoardStops
from jetprov.engine.task.bound import BoundTask, situation_of
from jetprov.engine.task.converge import Prove
from jetprov.engine.task.handlers import topics_of
from jetprov.engine.task.identity import Identity, digest
from jetprov.engine.task.results import ItemResult
from jetprov.engine.undo.change_log import ChangeLog
from jetprov.engine.undo.revert_timer import RevertTimer
from jetprov.errors import JetprovError
from jetprov.modules.build_context import BuildContext
from jetprov.modules.commands._background import InBackground
from jetprov.modules.contract import Change, Situation
from jetprov.playbook.model import Task
from jetprov.redaction import redact
from jetprov.remote.journal import Record
from jetprov.remote.reads import Outcome
from jetprov.remote.session import Request
from jetprov.remote.steps import Step, Write
from jetprov.remote.writer import NotBegun

# A paused workload is started again before a transfer that is larger.
_QUICK_BYTES = 1 << 20


@dataclass
class _Admitted:
    work: BoundTask
    identity: Identity
    keys: set[Hashable]
    is_canary: bool
    trial: Trial | None = None
    entry: Entry | None = None


class ChangeGuard:
    def __init__(
        self,
        project: Project,
        board: Board,
        rollout: Rollout,
        shared: SharedBoard,
        course: Course,
        *,
        is_delegated: bool = False,
    ) -> None:
        options, pause = project.options, Pause(board)
        gates = GateMonitor(board, pause, project)
        self.judge = judge = Judge(
            board=board,
            course=course,
            rollout=rollout,
            ticket=Ticket(board.name, board.family, is_delegated, is_judged_by=gates.is_judged_by),
            trials=Trials(board, shared, rollout.memory),
            log=ChangeLog(board, board.journal.status.run),
            pause=pause,
            gates=gates,
            checks=Checks(board, options.skip_gates, lambda: check_login(board, course.declared_logins)),
            timer=RevertTimer(board),
            soak_seconds=options.soak,
        )
        self.turn = Turn(judge)
        self.reboots = RebootCoordinator(board, self._note_staged)
        # A change has left engines or caches stale, and is not over until they are rebuilt.
        self.is_stale = False
        # If the board has marked any changes: those of the tasks that it already matches.
        self.in_place: list[Identity] = []
        self._project = project
        self._board = board
        self._course = course
        self._restarted: set[Task] = set()
        self._admitted: _Admitted | None = None

    @property
    def awaits_next_task(self) -> bool:
        """Whether the latest change cannot be measured until a later task has finished it."""
        return self.is_stale or self.reboots.is_owed

    def is_mid_change(self, unit: ChangeSet | None) -> bool:
        has_begun = bool(unit and (unit.entries or unit.restoring))
        return has_begun or self.awaits_next_task or bool(self.judge.timer.seconds)

    @contextmanager
    def step(self) -> Iterator[None]:
        """Surrounds one change, and then measures it: a task, a `one_change` block or a flush."""
        board, judge, course = self._board, self.judge, self._course
        owed_reboot, reboots, first_unit = self.reboots.is_owed, board.report.reboots, len(judge.log.units)
        try:
            yield
            if owed_reboot:
                self.reboots.pay()
            if judge.timer.seconds:
                judge.confirm_deadline()
            units = judge.log.units[first_unit:]
            made_stale = any(entry.makes_stale for unit in units for entry in unit.entries)
            if made_stale or board.report.reboots > reboots:
                course.learn_facts()
            self.is_stale = (self.is_stale or made_stale) and course.later_task_mends_stale()
            if self.awaits_next_task or course.is_mending:
                return
            judge.notice_ended_jobs()
            if judge.gates.after_each_change:
                judge.measure_gates()
            if any(unit.is_handlers for unit in units):
                judge.check()
            self.turn.give_way()
        finally:
            self.turn.let_go()

    def after_failure(self) -> None:
        """Ties up a failed task's loose ends, before a `rescue` or an `always` runs or the board stops."""
        self.judge.abandon_deadline()
        self.reboots.pay()

    def situation(self, work: BoundTask) -> Situation:
        return replace(
            situation_of(work, self._board, self._project),
            paused_units=frozenset(self.judge.pause.units),
            restoring=work.unit.restoring,
            starts_nothing=work.unit.restoring and work.task not in self._restarted,
        )

    def prepare(self, work: BoundTask, steps: Sequence[Step]) -> None:
        """A preparation, such as fetching apt's lists, must come before anyone knows of a change."""
        if not work.module.reads_ahead or (steps and not _is_unit_task(work)):
            self.judge.resume_workload()
        self._board.writer.perform(steps, work.user)

    def run_if_exempt(self, work: BoundTask, change: Change) -> Sequence[Outcome] | None:
        """Handlers after an undo bring back an earlier state, and nothing may hold that up."""
        only_asks = work.is_question(change) and (_only_reads(change) or self._is_believed(work))
        if change.needs_procuring or not (only_asks or work.unit.restoring):
            return None
        if not work.unit.restoring:
            self.judge.resume_workload()
        return self._board.writer.perform(change.steps, work.user).outcomes

    def admit(self, work: BoundTask, change: Change) -> bool:
        judge, admitted = self.judge, self._admitted
        identity = work.identity(change, self._board.family)
        finishing = self.is_mid_change(work.unit) or self._course.must_finish
        if not (finishing or _only_reads(change)) and (closed := self._board.writer.outside_window()):
            self._board.report.held = "window"
            raise BoardStops("not_attempted", closed, "Run again then, with --resume.")
        if admitted and admitted.work is work and admitted.identity == identity:
            return False
        keys, is_canary, has_waited = set[Hashable](), False, False
        if not (_only_reads(change) or work.unit.restoring):
            keys, admission = self.turn.take(identity, finishing=finishing)
            is_canary, has_waited = admission.is_canary, admission.has_waited
        self.turn.heed_halt(finishing=finishing)
        self.turn.lock()
        has_measured = work.task.gates and change.touches_inference and judge.gates.before_change()
        self.turn.heed_halt(finishing=finishing)
        if is_canary and not finishing and self.turn.steps_back():
            return True
        self._admitted = _Admitted(work, identity, keys, is_canary)
        return has_waited or has_measured

    def build_context(self, work: BoundTask) -> BuildContext:
        """Downloads and builds come after `admit`, and leave what is in use as it is."""
        self.judge.resume_workload()
        return self._board.build_context(work.user, self._project.turns)

    def perform(
        self, work: BoundTask, change: Change, then_read: Sequence[Request], prove: Prove
    ) -> tuple[Change, Sequence[Outcome]]:
        board, judge, admitted, unit = self._board, self.judge, self._admitted, work.unit
        assert admitted
        assert admitted.work is work
        touches_access = not work.task.module.startswith("jetson_") and may_touch_access(change)
        if admitted.keys:
            self._set_timer(work, change, is_needed=admitted.is_canary or touches_access)
        if not _is_quick(work, change):
            judge.resume_workload()
        shares_reboot = self.reboots.can_share(change) and self._course.next_task_reboots()
        board.doing(work.report.name)
        if change.after_undo:
            self._restarted.add(work.task)

        notified = topics_of(work.task, work.scope, unit.play)
        board.journal.status.owed_handlers = sorted({*self._course.owed_handlers, *notified})
        number, recording = board.journal.recording(_record(work, change))
        judge.trials.shared.last_number = number
        entry = admitted.entry = Entry(
            number,
            work.report,
            change.undo is not None,
            work.task.gates and change.touches_inference,
            change.makes_stale,
            work.module.mends_stale,
            change.if_not_undoable,
        )
        unit.entries.append(entry)
        unit.touches_access |= touches_access
        board.has_hidden_change |= bool(work.task.no_log)
        if admitted.keys:
            trial = admitted.trial = self._put_on_trial(admitted, entry, change)
            trial.pending.touches_access |= touches_access
            trial.pending.notifies |= bool(notified)
        try:
            with board.writer.keeping_to_window():
                performed = board.writer.perform(
                    change.steps[:-1] if shares_reboot else change.steps,
                    work.user,
                    first=[*judge.trials.requests(), *recording],
                    then_read=then_read,
                )
        except NotBegun:
            unit.entries.remove(entry)
            raise
        judge.pause.forget(change.stopped_units)
        judge.checks.stopped.discard(str(change.after.get("unit")))
        judge.checks.stopped.update(change.stopped_units)
        unit.stopped += change.stopped_units
        if shares_reboot:
            self.reboots.owe(prove)
            return change, performed.outcomes
        return prove(performed.reboot_withheld), performed.outcomes

    def conclude(self, work: BoundTask, done: ItemResult, then_read: Callable[[], Sequence[Request]]) -> None:
        admitted, self._admitted, change = self._admitted, None, done.change
        if admitted and admitted.work is work and (entry := admitted.entry):
            says_unchanged = not change.predictable and not done.result["changed"]
            has_own_undo = bool(says_unchanged and work.own_undo and not self._is_believed(work))
            if change.failure or (says_unchanged and not has_own_undo):
                work.unit.entries.remove(entry)
                self._board.journal.forget(entry.number)
            else:
                self._board.journal.mark_applied(entry.number, then_read())
            if trial := admitted.trial:
                trial.silent += [entry] * has_own_undo
                self._weigh(trial, admitted, done, says_unchanged=says_unchanged)
        elif done.status == "ok" and not change.steps and self.judge.trials.own_marks():
            self.in_place.append(identity := work.identity(change, self._board.family))
            self.judge.ticket.contents.add(identity.content)
        self.reboots.observe(change)

    def _weigh(self, trial: Trial, admitted: _Admitted, done: ItemResult, *, says_unchanged: bool) -> None:
        """Decides what an item proves for other boards, and whether its word is taken."""
        work, judge, entry = admitted.work, self.judge, admitted.entry
        assert entry
        could_have_said_more = says_unchanged and work.task.changed_when not in (None, (False,))
        if could_have_said_more and done.status == "ok" and self._is_believed(work):
            trial.entries.remove(entry)
            if not trial.entries:
                judge.trials.drop([trial])
            return
        self._board.report.canary |= admitted.is_canary and judge.rollout.gradual and not says_unchanged
        if says_unchanged:
            trial.has_asked = True
            work.unit.has_acted |= entry.needs_gates
            trial.to_believe += [_command(work)] * (work.task.changed_when is not None)
        if done.status != "failed" and not could_have_said_more:
            trial.keys |= admitted.keys

    def _put_on_trial(self, admitted: _Admitted, entry: Entry, change: Change) -> Trial:
        """This comes before the change, so that a board which never answers again is known to have it."""
        work, judge, greeting = admitted.work, self.judge, self._board.connection.greeting
        trials, record = judge.trials, judge.trials.record
        if not record.readings:
            record.readings = judge.checks.readings
        if entry.needs_gates and not self._board.is_experiment:
            record.gates |= dict.fromkeys(judge.gates.names, self._project.playbook_key)
        record.passing_gates = list(dict.fromkeys([*record.passing_gates, *judge.gates.passing]))
        trial = next((one for one in trials.open[-1:] if one.report is work.report), None)
        if trial is None:
            run = self._board.journal.status.run
            pending = Pending(task=redact(work.report.name), run=run, number=entry.number, needs_gates=False)
            trials.add(trial := Trial(pending, work.unit, work.report))
        trial.entries.append(entry)
        trial.is_gated = trial.is_checked = trial.is_told = False
        trial.is_move |= _is_move(work, change) or self.is_stale
        pending = trial.pending
        pending.changes[admitted.identity.id] = admitted.identity.content
        pending.is_canary |= admitted.is_canary
        pending.needs_gates |= entry.needs_gates
        pending.is_restart = work.unit.is_handlers or (bool(change.after_undo) and not change.converges)
        pending.edits_sshd |= edits_sshd(change)
        if isinstance(work.module, InBackground):
            pending.jobs.append((greeting.boot_id, work.user, work.module.job))
        if self._board.facts.jetson and any(_is_read_at_boot(step) for step in change.steps):
            pending.staged_in = greeting.boot_id
        if admitted.is_canary:
            self.turn.in_slot.append(trial)
        return trial

    def _set_timer(self, work: BoundTask, change: Change, *, is_needed: bool) -> None:
        judge, journal = self.judge, self._board.journal
        from_here = {journal.status.run: journal.last_number + 1}
        if work.task.confirm_within and not work.unit.is_handlers:
            if change.undo is None:
                message = "'confirm_within' needs a change that can be undone"
                raise JetprovError(message, "Give the task an 'undo'.")
            judge.arm_deadline(work.task.confirm_within)
        elif _is_move(work, change):
            judge.confirm_login()
        elif is_needed and "login" in judge.checks.names and not self.is_stale:
            covered: dict[str, int] = {}
            for trial in judge.trials.open:
                covered = {} if trial.is_move else {trial.pending.run: trial.pending.number} | covered
            if change.undo is not None or (work.unit.is_handlers and covered):
                judge.timer.arm(
                    dict(sorted((from_here | covered).items(), key=lambda one: one[0] in from_here))
                )

    def _note_staged(self, change: Change) -> None:
        """Whatever has been changed so far may take effect only at the reboot that was withheld."""
        for trial in self.judge.trials.open if change.staged else ():
            if trial.unit:
                trial.pending.staged_in = self._board.connection.greeting.boot_id

    def _is_believed(self, work: BoundTask) -> bool:
        return _command(work) in self.judge.trials.record.believed


def _command(work: BoundTask) -> str:
    return digest(work.module.fingerprint(), work.user, work.task.environment_for(work.scope))


def _only_reads(change: Change) -> bool:
    """A fetch, a GET or a temporary file. It is journalled, but no board can be harmed by it."""
    return not change.predictable and not change.touches_inference


def _is_move(work: BoundTask, change: Change) -> bool:
    return change.makes_stale and work.module.can_reboot


def _is_read_at_boot(step: Step) -> bool:
    return str(getattr(step, "path", "")).startswith("/boot/")


def _is_unit_task(work: BoundTask) -> bool:
    return work.task.module in ("systemd", "systemd_service", "service")


def _is_quick(work: BoundTask, change: Change) -> bool:
    """Whether a workload that is paused may stay so until the next measurement."""
    size = sum(step.content.size for step in change.steps if isinstance(step, Write))
    only_files = all(hasattr(step, "path") for step in change.steps)
    return _is_unit_task(work) or (only_files and size <= _QUICK_BYTES)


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
