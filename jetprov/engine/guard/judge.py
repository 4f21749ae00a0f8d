"""The verdict on one board's changes: gates, built-in checks, and what follows for the board and its kind."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from jetprov.checks.contract import Verdict
from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet, Entry
from jetprov.engine.gating.checks import Checks
from jetprov.engine.gating.monitor import GateMonitor, Regression
from jetprov.engine.guard.course import Course
from jetprov.engine.guard.login import RELOAD_SSHD, new_login
from jetprov.engine.guard.trials import Trial, Trials
from jetprov.engine.paused_services import Pause
from jetprov.engine.record import Pending
from jetprov.engine.rollout.canaries import Rollout, Ticket
from jetprov.engine.undo.change_log import ChangeLog
from jetprov.engine.undo.revert_timer import RevertTimer
from jetprov.errors import JetprovError
from jetprov.modules.commands._background import JOBS
from jetprov.remote.journal import Record
from jetprov.remote.reads import Stat
from jetprov.report.model import TaskReport
from jetprov.transport.link import Unreachable

_SOAK_LOOK_SECONDS = 5.0
# A job that runs for longer stays unmeasured, and a later apply measures it.
_JOB_PATIENCE_SECONDS = 600.0
_RELOADING = "Reload the SSH server"


@dataclass
class Judge:
    board: Board
    course: Course
    rollout: Rollout
    ticket: Ticket
    trials: Trials
    log: ChangeLog
    pause: Pause
    gates: GateMonitor
    checks: Checks
    timer: RevertTimer
    soak_seconds: float
    # The checks that an earlier run left failing, each with its latest failure. They blame no new change.
    failing_before: dict[str, Verdict] = field(default_factory=dict)
    # The changes of earlier runs that have not passed, oldest first.
    inherited: list[ChangeLog] = field(default_factory=list)
    # What earlier runs have left waits for a play that can measure it.
    is_postponed: bool = False
    # This run's changes that have passed in earlier plays. An undo takes them along.
    passed: list[Pending] = field(default_factory=list)
    # The first change that `confirm_within` covers.
    _first_unit: int = 0

    def measure_gates(self) -> None:
        """Raises Regression if the latest changes have broken a gate."""
        self.gates.judge()
        for trial in self.trials.open:
            trial.is_gated = True

    def measure(self) -> None:
        """The gates and then the checks, with the workload running. Raises Regression."""
        self.measure_gates()
        self.check()

    def check(self) -> None:
        """The built-in checks, if anything has changed since they last passed. Raises Regression."""
        self.resume_workload()
        unchecked = [trial for trial in self.trials.open if not trial.is_checked]
        if not unchecked:
            return
        self.activate_sshd()
        failed = self.checks.failures(self._checks_for(unchecked))
        for name in [name for name in failed if name not in self.failing_before]:
            # One failure may be chance. Two of three are not.
            again = self.checks.failures([name]) or self.checks.failures([name])
            if again:
                raise self._regression(name, again[name], unchecked)
        self.failing_before = {name: failed[name] for name in self.failing_before if name in failed}
        for trial in unchecked:
            trial.is_checked = True

    def looks_healthy(self) -> bool:
        """Measures in the middle of a change, where a failure may be passing and so blames nothing."""
        is_due = any(trial.pending.needs_gates and not trial.is_gated for trial in self.trials.open)
        if is_due and not self.gates.look_healthy():
            return False
        self.resume_workload()
        unchecked = [trial for trial in self.trials.open if not trial.is_checked]
        return not (unchecked and self.checks.failures(self._checks_for(unchecked), reported=False))

    def resume_workload(self) -> None:
        """If the workload does not start, the `services` check says so and blames the change."""
        self.pause.resume(check="services" not in self.checks.names)

    def activate_sshd(self) -> None:
        """A login proves sshd's new settings only once they are in force. An undo repeats this."""
        board = self.board
        editors = [trial for trial in self.trials.open if trial.pending.edits_sshd]
        if not (editors and "login" in self.checks.names and board.connection.greeting.is_root):
            return
        record = Record(
            _RELOADING, "systemd", None, [RELOAD_SSHD], [], [RELOAD_SSHD], (), False, False, False
        )
        number, recording = board.journal.recording(record)
        play = next(unit.play for log in (self.log, *self.inherited) for unit in log.units)
        unit = ChangeSet(_RELOADING, play, touches_access=True)
        unit.entries.append(Entry(number, TaskReport(name=_RELOADING, module="systemd"), undoable=True))
        self.log.units.append(unit)
        try:
            board.writer.perform([RELOAD_SSHD], first=recording)
        except JetprovError as error:
            raise self._regression("login", Verdict("failed", error.message), editors) from None
        board.journal.mark_applied(number)
        for trial in editors:
            trial.pending.edits_sshd = False

    def confirm_login(self) -> None:
        """Before a change that the timer must not cover."""
        if self.timer.is_armed and not self.timer.seconds:
            self.activate_sshd()
            if failed := self.checks.failures(["login"]):
                raise self._regression("login", failed["login"], self.trials.open)
            self.cancel_timer()

    def arm_deadline(self, seconds: float) -> None:
        """For `confirm_within`. It covers every change from now on."""
        if not self.timer.seconds:
            self.confirm_login()
            journal = self.board.journal
            journal.save_status(always=True)
            self.timer.arm({journal.status.run: journal.last_number + 1}, seconds)
            self._first_unit = len(self.log.units) - 1

    def abandon_deadline(self) -> None:
        """A task or a handler has failed before the confirmation, so the change goes at once."""
        if (
            self.timer.seconds
            and not self.course.take_back(self.log, self.log.units[self._first_unit :]).obstacle
        ):
            self.timer.cancel()

    def confirm_deadline(self) -> None:
        """For `confirm_within`. Handlers run first, since a setting takes effect at the restart."""
        self.course.flush_handlers()
        self.activate_sshd()
        seconds = self.timer.seconds
        try:
            in_time = self.timer.confirm_in_time(lambda: new_login(self.board, self.course.declared_logins))
        except Unreachable:
            self.rollout.halt.call(f"a change locked jetprov out of {self.board.name}")
            raise
        if not in_time:
            raise self._reverted(f"the change was not confirmed over a new connection within {seconds:g} s")

    def cancel_timer(self) -> None:
        if not self.timer.cancel():
            raise self._reverted("the board was out of reach for too long", is_certain=False)

    def notice_ended_jobs(self) -> bool:
        """A background job is measured when it ends. Returns whether any is still running."""
        connection, running = self.board.connection, False
        for trial in (trial for trial in self.trials.open if trial.pending.jobs):
            pending = trial.pending
            left = []
            for boot_id, user, job in pending.jobs:
                reader = connection.reader(user)
                folder, code = (reader.ask(Stat(f"{JOBS}/{job}{part}")) for part in ("", "/rc"))
                if boot_id == connection.greeting.boot_id and folder.value and not code.value:
                    left.append((boot_id, user, job))
            if left != pending.jobs:
                pending.jobs, trial.is_gated, trial.is_checked = left, False, False
                if pending.needs_gates:
                    self.gates.note_change(pending.task)
            running = running or bool(left)
        return running

    def settle(self, *, is_last_task: bool) -> None:
        """Measures, and tells the rollout. This comes before a wait for other boards and ends a play."""
        deadline = time.monotonic() + _JOB_PATIENCE_SECONDS
        while self.notice_ended_jobs() and time.monotonic() < deadline and not self.rollout.halt.reason:
            self.resume_workload()
            self.board.doing("waiting for a background job to end")
            time.sleep(0.5)
        self.measure()
        self._soak()
        if is_last_task:
            self.gates.compare_with_first()
        self.tell_rollout(self.doubt(is_last_task=is_last_task), may_follow=not is_last_task)

    def doubt(self, *, is_last_task: bool) -> str:
        """Why this run's changes cannot release other boards, although nothing has been blamed on them."""
        if self.gates.failing(or_missing=is_last_task) or self.failing_before:
            return "has a gate or check that fails"
        own = [trial for trial in self.trials.open if trial.unit]
        if any(trial.pending.jobs for trial in own):
            return "has a background job that has not ended"
        if any(self.is_staged(trial) for trial in own):
            return "needs a reboot before its gates can prove the change"
        return ""

    def is_staged(self, trial: Trial) -> bool:
        return trial.stays and trial.pending.staged_in == self.board.connection.greeting.boot_id

    def tell_rollout(self, doubt: str, *, may_follow: bool = False) -> None:
        """With `may_follow`, changes that have passed elsewhere before go on to the next board in turn."""
        made = [one for one in self.trials.open if not one.is_told and (one.stays or one.has_asked)]
        ids = [key for trial in made for key in trial.pending.changes]
        for trial in self.trials.open:
            trial.is_told, trial.is_released = True, trial.is_released or not doubt
        if not doubt:
            self.rollout.release(self.ticket, ids, (key for trial in made for key in trial.keys))
            return
        ids = self.rollout.unproven(ids)
        if may_follow or not (self.gates.failing(or_missing=True) or self.failing_before):
            ids = [key for key in ids if not self.rollout.memory.passed_with(key)]
        for trial in made:
            trial.pending.is_canary &= not trial.pending.changes.keys().isdisjoint(ids)
        self.rollout.hold(self.ticket, ids, doubt)

    def conclude(self, *, is_at_the_end: bool = False) -> None:
        """After the last measurement of a play: what has passed is no longer pending.

        A change waits for its handlers, unless a second run comes to its end without them too.
        """
        trials, record = self.trials, self.trials.record
        self.cancel_timer()
        if self.gates.failing(or_missing=True) or self.failing_before:
            trials.drop([trial for trial in trials.open if not (trial.stays or trial.has_asked)])
            return
        trials.believe()
        waiting = [
            trial
            for trial in trials.open
            if self.is_staged(trial)
            or trial.pending.jobs
            or (
                trial.pending.notifies
                and trial.stays
                and self.course.owed_handlers
                and (trial.unit or not is_at_the_end)
            )
            or (self.is_postponed and not trial.unit)
        ]
        done = [trial for trial in trials.open if trial not in waiting]
        if record.harm:
            # The board is well again, which says nothing for the changes that had harmed it.
            trials.drop([trial for trial in done if not trial.unit])
        self.passed += [trial.pending for trial in done if trial.unit and not trial.pending.is_restart]
        trials.note_pass([trial for trial in done if trial in trials.open])
        if not waiting:
            self.inherited = []
            self.board.journal.status.settled = self.board.journal.last_number
        if not self.is_postponed:
            record.harm = ""

    def _checks_for(self, trials: Sequence[Trial]) -> Collection[str]:
        needs_login = any(trial.pending.is_canary or trial.pending.touches_access for trial in trials)
        return ("services", "boot", *["login"] * needs_login)

    def _soak(self) -> None:
        """A canary's workload runs for a while, and is watched for all of that time."""
        fresh = [trial for trial in self.trials.open if not trial.is_told and trial.stays]
        is_canary = self.ticket.host in self.rollout.chosen or any(one.pending.is_canary for one in fresh)
        if not (self.soak_seconds and self.rollout.gradual and fresh and is_canary):
            return
        if self.gates.failing(or_missing=True):
            return
        deadline = time.monotonic() + self.soak_seconds
        while not self.rollout.halt.reason:
            self.board.doing(f"soaking for {self.soak_seconds:g} s")
            time.sleep(max(min(deadline - time.monotonic(), _SOAK_LOOK_SECONDS), 0))
            is_over = time.monotonic() >= deadline
            for trial in self.trials.open:
                trial.is_gated = False
                if trial.pending.needs_gates and is_over:
                    self.gates.note_change(trial.pending.task)
            if not is_over:
                self.gates.watch_workload([trial.pending.task for trial in self.trials.open])
            if is_over or self.checks.failures(["services"]):
                for trial in self.trials.open:
                    trial.is_checked = False
                self.measure()
            if is_over:
                return

    def _regression(self, name: str, verdict: Verdict, suspects: Sequence[Trial]) -> Regression:
        self.checks.report(name, verdict, is_final=True)
        if name == "login":
            suspects = [trial for trial in suspects if trial.pending.touches_access] or suspects
        for trial in self.trials.open:
            trial.is_checked = trial not in suspects
        blamed = " or ".join(dict.fromkeys(f"'{trial.pending.task}'" for trial in suspects))
        what = "failed" if verdict.status == "failed" else "could not be measured"
        message = f"check '{name}' {what} after {blamed}: {verdict.message}"
        return Regression(message, verdict.remedy, name, is_check=True, is_certain=verdict.status == "failed")

    def _reverted(self, why: str, *, is_certain: bool = True) -> Regression:
        """Brings the log in line with what the board has done by itself."""
        board = self.board
        self.timer.await_revert()
        entries = board.journal.entries(board.journal.status.run)
        undone = {entry.number: entry for entry in entries if entry.state == "undone"}
        reverted = [entry for unit in self.log.units for entry in unit.entries if entry.number in undone]
        for unit in self.log.units:
            unit.entries = [entry for entry in unit.entries if entry not in reverted]
        for entry in reverted:
            self.log.note_outcome(entry, undone[entry.number].kept, undone[entry.number].notes)
        self.log.mark_undone(reverted)
        verdict = Verdict("failed" if is_certain else "not_measured", f"{why}, so the board reverted it")
        return self._regression("login", verdict, [t for t in self.trials.open if not t.is_checked])
