"""One board's way through the plays: its changes, the gates around them, and the undo when one breaks."""

import time
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from jetprov.board.journal import Status
from jetprov.engine import declaration, recovery
from jetprov.engine.applying import Applier, Work
from jetprov.engine.board import Board, BoardStops
from jetprov.engine.confirmation import Confirmation, require_none_pending
from jetprov.engine.gatekeeper import Gatekeeper, Regression
from jetprov.engine.halt import Halt
from jetprov.engine.handlers import Notifications, topics_of
from jetprov.engine.ledger import Ledger, Undoing, Unit
from jetprov.engine.pausing import Pause
from jetprov.engine.project import Project
from jetprov.engine.rollout import Rollout, Verdict
from jetprov.engine.task_runner import TaskRunner, name_of
from jetprov.engine.variables import Variables
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.modules.contract import Change
from jetprov.playbook.model import FlushHandlers, OneChange, Play, Step, Task, tasks_in
from jetprov.report.model import HostReport, HostStatus, TaskReport
from jetprov.report.progress import Progress
from jetprov.transport.link import Unreachable


class BoardRun:
    def __init__(self, project: Project, board: Board, halt: Halt, earlier: Status | None) -> None:
        self._project = project
        self._board = board
        self._halt = halt
        self._earlier = earlier
        self._applying = project.options.command == "apply"
        self._variables = Variables(project, board.name)
        self._pause = Pause(board)
        self._gates = Gatekeeper(board, self._pause, project)
        self._ledger = Ledger(board, board.journal.status.run)
        self._applier = Applier(project, board, self._pause, self._before_change)
        self._tasks = TaskRunner(project, board, self._variables, self._applier if self._applying else None)
        self._notifications = Notifications()
        self._rollout: Rollout | None = None
        # The step in hand and those after it.
        self._ahead: Sequence[Step] = ()
        self._confirmation: Confirmation | None = None
        self._is_canary = False
        # A change has left engines or caches stale, and is not over until they are mended.
        self._stale = False
        self._undoing = False
        self._measures_each_change = True

    def play(self, play: Play, rollout: Rollout, *, is_last: bool) -> Verdict:
        self._rollout, self._is_canary, first_unit = rollout, False, len(self._ledger.units)
        try:
            self._begin(play)
            try:
                self._steps(play)
            except BoardStops:
                # The changes that stay must not stay unproven or unmeasured.
                self._applier.pay_owed_reboot()
                self._gates.judge()
                raise
            if self._is_canary:
                self._soak()
            if is_last:
                self._gates.finish()
        except Regression as regression:
            raise self._roll_back(regression) from None
        if not any(unit.entries for unit in self._ledger.units[first_unit:]):
            return Verdict.SILENT
        if any(change.staged for change in self._applier.awaiting_reboot):
            return Verdict.UNPROVEN
        return Verdict.PASSED if self._gates.all_pass() else Verdict.FAILED

    def outcome(self) -> BoardStops:
        """Of a board that nothing stopped."""
        if waiting := self._applier.awaiting_reboot:
            objection = self._board.writer.reboots.objection
            pending = [f"{change.awaits_reboot}: {_how_pending(change, objection)}" for change in waiting]
            return BoardStops("reboot_pending", "\n".join(dict.fromkeys([*pending, objection])).strip())
        return BoardStops("changed" if self._has_changed() else "ok", "")

    def wind_up(self) -> None:
        board = self._board
        if self._applying and (topics := self._notifications.topics):
            message = f"the board stopped before these handlers had run: {', '.join(topics)}"
            board.report.note(Finding("handlers-not-run", "warning", message, "The next apply runs them."))
        board.journal.status.owed_handlers, board.journal.status.ended = self._notifications.topics, True
        board.journal.save_status()
        self._pause.resume()
        board.refresh_facts()

    def _begin(self, play: Play) -> None:
        board = self._board
        board.refresh_facts()
        self._variables.learn(board.facts, board.connection.greeting.login)
        board.writer.reboots = declaration.reboot_policy(self._variables.scope(play), self._project)
        self._watch(play)
        earlier, self._earlier = self._earlier, None
        if earlier and self._applying and (earlier.owed_handlers or not earlier.ended):
            self._take_over(earlier, play)
        elif earlier:
            recovery.announce(board, earlier)
        if self._project.options.gates:
            self._gates.measure_once()

    def _watch(self, play: Play) -> None:
        scope = self._variables.scope(play)
        each = self._measures_each_change = declaration.settings_of(scope).jetson_gates_when == "each"
        self._gates.watch(declaration.gates_of(scope, play, self._project), after_each_change=each)

    def _take_over(self, earlier: Status, play: Play) -> None:
        board = self._board
        board.take_lock()
        require_none_pending(board)
        if not earlier.ended:
            unfinished = recovery.Recovery(board, earlier)
            unfinished.undo_half_made()
            board.refresh_facts()
            if unfinished.check_unmeasured(self._gates):
                board.refresh_facts(force=True)
                board.report.gates.clear()
                self._gates = Gatekeeper(board, self._pause, self._project)
                self._watch(play)
            self._variables.learn(board.facts, board.connection.greeting.login)
        plays = self._project.plays_by_host[board.name]
        known = {topic for one in plays for handler in one.handlers for topic in topics_of(handler)}
        self._notifications.add(known.intersection(earlier.owed_handlers), f"run {earlier.run}")
        if lost := [topic for topic in earlier.owed_handlers if topic not in known]:
            message = (
                f"run {earlier.run} never ran these handlers, and this playbook lacks them: {', '.join(lost)}"
            )
            board.report.note(Finding("handlers-not-run", "warning", message, "Do their work by hand."))
        board.journal.status.owed_handlers = self._notifications.topics
        board.journal.save_status(always=True)

    def _has_changed(self) -> bool:
        return bool(self._ledger.remaining) or any(
            task.status == "changed" for task in self._board.report.tasks
        )

    def _steps(self, play: Play) -> None:
        steps = [step for step in play.steps if not isinstance(step, Task) or self._project.runs(step)]
        for index, step in enumerate(steps):
            self._ahead = steps[index:]
            self._applier.next_reboots = lambda: self._next_reboots(play)
            try:
                if isinstance(step, FlushHandlers):
                    self._flush(play)
                elif isinstance(step, OneChange):
                    self._change(Unit(step.name, play), filter(self._project.runs, step.tasks))
                else:
                    self._change(Unit(name_of(step, self._variables.scope(play, step)), play), [step])
                self._confirm(play)
            except Unreachable as error:
                if self._confirmation:
                    error.remedy = (
                        f"The board reverts the change by itself within {self._confirmation.seconds:g} s."
                    )
                raise
            except BoardStops:
                if self._confirmation:
                    self._abandon_unconfirmed()
                raise
            self._after_step()

    def _after_step(self) -> None:
        mends = (self._project.modules[task.module].mends_stale for task in self._later_tasks())
        self._stale = self._stale and any(mends)
        if not self._stale and not self._applier.owes_reboot:
            self._gates.after_change()
            if self._measures_each_change:
                self._board.journal.status.settled = self._board.journal.last_number

    def _later_tasks(self) -> list[Task]:
        return [task for task in tasks_in(list(self._ahead[1:])) if self._project.runs(task)]

    def _flush(self, play: Play) -> None:
        if blamed := self._notifications.notifiers(play):
            self._change(Unit(", ".join(blamed), play, is_handlers=True), self._notifications.due(play))
            self._board.journal.status.owed_handlers = self._notifications.topics

    def _change(self, unit: Unit, tasks: Iterable[Task]) -> None:
        board = self._board
        self._ledger.units.append(unit)
        owed_reboot, reboots = self._applier.owes_reboot, board.report.reboots
        for task in tasks:
            report = self._tasks.run(task, unit)
            if report.status == "failed":
                self._failed(unit, report)
            elif report.status == "changed":
                unit.notified += task.notify
                self._notifications.add(task.notify, report.name)
        if owed_reboot:
            self._applier.pay_owed_reboot()
        made_stale = any(entry.makes_stale for entry in unit.entries)
        self._stale |= made_stale
        if made_stale or board.report.reboots > reboots:
            board.refresh_facts(force=True)
            self._variables.learn(board.facts, board.connection.greeting.login)
        if any(entry.needs_gates for entry in unit.entries):
            self._gates.note_change(unit.name)

    def _failed(self, unit: Unit, report: TaskReport) -> None:
        """A task that fails undoes its own change, and stops the board unless it is to be ignored."""
        if report.ignored:
            own = [entry for entry in unit.entries if entry.failed and entry.undoable]
            unit.entries = [entry for entry in unit.entries if entry not in own]
            self._ledger.undo([Unit(unit.name, unit.play, entries=own)])
            return
        if any(entry.needs_gates for entry in unit.entries):
            self._gates.note_change(unit.name)
        undoing = self._ledger.undo([unit])
        self._notifications.withdraw(entry.task.name for entry in undoing.entries)
        if undoing.obstacle:
            self._board.report.remaining = self._ledger.remaining
        problems = [f"'{report.name}' failed: {report.message}", undoing.obstacle]
        raise BoardStops("failed", "\n".join(filter(None, problems)), report.remedy)

    def _before_change(self, work: Work, change: Change) -> bool:
        board, status = self._board, self._board.journal.status
        if self._undoing:
            return False
        self._heed_halt(work.unit)
        waited = self._await_turn(work.unit.play)
        board.take_lock()
        measured = work.task.gates and change.touches_inference and self._gates.before_change()
        self._heed_halt(work.unit)
        if work.task.confirm_within and not work.unit.is_handlers:
            if change.undo is None:
                raise JetprovError(
                    "'confirm_within' needs a change that can be undone", "Give the task an 'undo'."
                )
            self._confirmation = self._confirmation or Confirmation(board, work.task.confirm_within)
        status.owed_handlers = list(dict.fromkeys([*self._notifications.topics, *map(str, work.task.notify)]))
        status.passing_gates = [gate.name for gate in board.report.gates if gate.status == "passed"]
        return waited or measured

    def _heed_halt(self, unit: Unit) -> None:
        """A change that has begun is finished."""
        in_hand = unit.entries or self._stale or self._applier.owes_reboot or self._confirmation
        if self._halt.reason and not in_hand:
            status: HostStatus = "changed" if self._has_changed() else "not_attempted"
            raise BoardStops(status, f"the rollout was halted: {self._halt.reason}")

    def _await_turn(self, play: Play) -> bool:
        rollout, self._rollout = self._rollout, None
        if rollout is None or not rollout.gradual:
            return False
        signature = self._signature(play)
        self._board.doing("waiting for its turn")
        try:
            self._is_canary = rollout.admit(self._board.name, signature)
        except BoardStops as stop:
            stop.status = "changed" if self._has_changed() else stop.status
            raise
        self._board.report.canary |= self._is_canary
        return True

    def _signature(self, play: Play) -> Hashable:
        """What makes boards alike for a canary. File contents do not: a template differs on every board."""
        tasks = [task for task in tasks_in(list(self._ahead)) if self._project.runs(task)]
        changes = tuple(
            (task, repr(report.after) if self._project.modules[task.module].can_reboot else "")
            for task, report in zip(tasks, self._forecast(play, tasks), strict=True)
            if report.status not in ("ok", "skipped")
        )
        jetson = self._board.facts.jetson
        return (jetson.part_number, jetson.l4t, changes) if jetson else changes

    def _next_reboots(self, play: Play) -> bool:
        own, following = self._ahead[0], self._ahead[1] if len(self._ahead) > 1 else None
        if not (isinstance(own, Task) and isinstance(following, Task)) or self._applier.owes_reboot:
            return False
        return (
            self._project.modules[following.module].can_reboot
            and self._forecast(play, [following])[0].needs_reboot
        )

    def _forecast(self, play: Play, tasks: Sequence[Task]) -> list[TaskReport]:
        """A plan of some tasks that nobody sees."""
        quiet = replace(self._board, report=HostReport(), progress=Progress())
        runner = TaskRunner(self._project, quiet, self._variables.copy(), None, forecast=True)
        return [runner.run(task, Unit("", play)) for task in tasks]

    def _soak(self) -> None:
        """A canary is measured before others follow, and again after its workload has run for a while."""
        self._gates.judge()
        if seconds := self._project.options.soak:
            self._pause.resume()
            self._board.doing(f"soaking for {seconds:g} s")
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline and not self._halt.reason:
                time.sleep(0.1)
            for unit in self._ledger.units:
                if any(entry.needs_gates for entry in unit.entries):
                    self._gates.note_change(unit.name)
            self._gates.judge()

    def _confirm(self, play: Play) -> None:
        """Handlers run first, since it is the restart that brings a bad setting into effect."""
        if self._confirmation is None:
            return
        self._flush(play)
        confirmed = self._confirmation.confirm()
        if confirmed:
            self._confirmation = None
            return
        seconds, units = self._confirmation.seconds, self._unconfirmed_units()
        self._confirmation = None
        self._halt.call(f"a change locked jetprov out of {self._board.name}")
        states = {
            entry.number: entry.state for entry in self._board.journal.entries(self._board.journal.status.run)
        }
        reverted = [entry for unit in units for entry in unit.entries if states.get(entry.number) == "undone"]
        for unit in units:
            unit.entries = [entry for entry in unit.entries if entry not in reverted]
        self._ledger.mark_undone(reverted)
        message = f"'{units[0].name}' was not confirmed over a new connection within {seconds:g} s"
        if any(unit.entries for unit in units):
            self._board.report.remaining = self._ledger.remaining
            raise BoardStops("failed", f"{message}, and the board could not revert all of it")
        raise BoardStops("rolled_back", f"{message}, so the board reverted it")

    def _unconfirmed_units(self) -> list[Unit]:
        first = self._confirmation.first_number if self._confirmation else 0
        return [unit for unit in self._ledger.units if any(entry.number >= first for entry in unit.entries)]

    def _abandon_unconfirmed(self) -> None:
        """A task or handler failed before the confirmation, so the change goes at once."""
        assert self._confirmation
        units, confirmation, self._confirmation = self._unconfirmed_units(), self._confirmation, None
        undoing = self._ledger.undo(units)
        if not undoing.obstacle and not self._run_handlers_again(undoing):
            confirmation.disarm()

    def _roll_back(self, regression: Regression) -> BoardStops:
        board = self._board
        self._halt.call(f"a gate broke on {board.name}")
        status = board.journal.status
        status.owed_handlers = list(
            {str(topic): None for unit in self._ledger.units for topic in unit.notified}
        )
        status.settled = 0
        board.journal.save_status()
        self._applier.awaiting_reboot.clear()
        undoing = self._ledger.undo(self._ledger.units)
        obstacles = [undoing.obstacle, self._run_handlers_again(undoing)]
        if undoing.entries:
            board.refresh_facts(force=True)
            obstacles += self._gates.unrecovered()
        board.report.remaining = self._ledger.remaining
        if trouble := [obstacle for obstacle in obstacles if obstacle]:
            remedy = f"{regression.remedy} {undoing.remedy}".strip()
            remedy = remedy or "Put the board right by hand, or apply a playbook that does."
            return BoardStops("failed", "\n".join([regression.message, *trouble]), remedy)
        message = f"{regression.message}\nThis run's changes were undone, and the gates are as before."
        return BoardStops("failed" if regression.failed_before else "rolled_back", message, regression.remedy)

    def _run_handlers_again(self, undoing: Undoing) -> str:
        """So that services read the files that were put back. Returns what went wrong, if anything."""
        kept, self._undoing = len(self._ledger.units), True
        first = self._board.journal.last_number + 1
        try:
            for play in dict.fromkeys(unit.play for unit in undoing.units):
                for unit in undoing.units:
                    self._notifications.add(unit.notified if unit.play is play else (), unit.name)
                self._flush(play)
        except BoardStops as stop:
            return stop.message
        finally:
            del self._ledger.units[kept:]
        # They restore the old state, and are no change for a later rollback to undo.
        for number in range(first, self._board.journal.last_number + 1):
            self._board.journal.forget(number)
        return ""


def _how_pending(change: Change, objection: str) -> str:
    if change.staged:
        return "staged, any reboot completes it"
    return (
        "not applied, run again when the board is free"
        if objection
        else "not applied, run again with --allow-reboot"
    )
