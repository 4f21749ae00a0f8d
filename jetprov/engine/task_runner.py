"""One task on one board: observe, diff, and unless this is a plan, journal, apply and observe again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from jetprov.board.reader import Reader
from jetprov.engine.binding import Item, bind, items_of, keywords_of
from jetprov.engine.board import Board
from jetprov.engine.ledger import Entry, Unit
from jetprov.engine.passes import Pass, describe, registered, summarise
from jetprov.engine.pausing import Pause
from jetprov.engine.project import Project
from jetprov.engine.variables import Variables
from jetprov.errors import InputError, JetprovError
from jetprov.language.templating import NotKnownYet, Scope
from jetprov.modules.contract import AnyModule, Change, MissingPrerequisite, Situation
from jetprov.modules.workshop import Workshop
from jetprov.playbook.model import Task
from jetprov.report.model import TaskReport
from jetprov.transport.link import Unreachable


@dataclass(frozen=True)
class _Work:
    task: Task
    scope: Scope
    unit: Unit
    report: TaskReport
    module: AnyModule
    user: str | None


class TaskRunner:
    def __init__(
        self,
        project: Project,
        board: Board,
        variables: Variables,
        pause: Pause,
        before_change: Callable[[Unit, bool], bool],
    ) -> None:
        """`before_change` is told whether the change needs gates, and returns whether it took any time."""
        self.awaiting_reboot: list[str] = []
        self._project = project
        self._board = board
        self._variables = variables
        self._pause = pause
        self._before_change = before_change
        self._planned_changes = False

    def run(self, task: Task, unit: Unit) -> TaskReport:
        scope = self._variables.scope(unit.play, task)
        report = TaskReport(name=name_of(task, scope), module=task.module)
        self._board.doing(report.name)
        passes: list[tuple[Item, Pass]] = []
        try:
            for item in items_of(task, scope):
                passes.append((item, self._guarded(task, item.scope, unit, report)))
                if passes[-1][1].status == "failed" and not passes[-1][1].ignored:
                    break
        except Unreachable as error:
            self._publish(task, report, [*passes, (Item(scope), Pass("failed", message=error.message))])
            raise
        except JetprovError as error:
            passes.append((Item(scope), Pass.failure(error)))
        except NotKnownYet as unknown:
            passes.append((Item(scope), Pass.not_known(unknown)))
        self._publish(task, report, passes)
        if task.register:
            self._variables.registered[task.register] = registered(task, passes)
        return report

    def _publish(self, task: Task, report: TaskReport, passes: list[tuple[Item, Pass]]) -> None:
        summarise(task, passes, report)
        self._board.report.tasks.append(report)
        self._board.progress.task_finished(self._board.name, report)

    def _guarded(self, task: Task, scope: Scope, unit: Unit, report: TaskReport) -> Pass:
        ignore_errors = False
        first_entry = len(unit.entries)
        try:
            if not scope.test(task.when):
                return Pass("skipped")
            keywords = keywords_of(task, scope)
            ignore_errors = keywords.ignore_errors
            user = self._board.user_for(keywords.become, keywords.become_user)
            done = self._converge(_Work(task, scope, unit, report, bind(task, scope, self._project), user))
        except Unreachable:
            raise
        except MissingPrerequisite as error:
            done = Pass.failure(error)
            if self._planned_changes:
                message = f"{error.message} yet; an earlier task may make it"
                return Pass("changed", Change(undo=[]), message=message)
        except JetprovError as error:
            done = Pass.failure(error)
        except NotKnownYet as unknown:
            return Pass.not_known(unknown)
        if done.status == "failed":
            done.ignored = ignore_errors
            for entry in unit.entries[first_entry:]:
                entry.failed = True
        return done

    def _converge(self, work: _Work) -> Pass:
        task, module = work.task, work.module
        planning = self._project.options.command == "plan" or task.check_mode is True
        situation = self._situation(work, planning)
        reader = self._board.connection.reader(work.user)
        if not planning:
            self._board.writer.perform(module.preparation(), work.user)
        state = module.observe(reader, situation)
        change = module.diff(state, situation)
        # A command that is said to change nothing is only a question.
        is_question = not change.predictable and task.changed_when == (False,)
        if planning and not (task.check_mode is False and not change.predictable):
            self._planned_changes |= bool(change.steps) and not is_question and task.check_mode is not True
            return self._judged(work, self._noted(change, planning), {}, ran=False)
        if planning or is_question:
            return self._judged(work, change, self._perform(work, change)[0], ran=True)
        if change.steps and self._before_change(work.unit, task.gates and change.touches_inference):
            situation = self._situation(work, planning)
            state = module.observe(reader, situation)
            change = module.diff(state, situation)
        if change.needs_procuring:
            module.procure(state, self._workshop(reader, work.user))
            change = module.diff(module.observe(reader, situation), situation)
            if change.needs_procuring:
                raise JetprovError(f"what the change needs could not be got ready: {describe(change)}")
        if not change.steps:
            return self._judged(work, self._noted(change, planning), {}, ran=True)
        return self._apply(work, change, reader, situation)

    def _apply(self, work: _Work, change: Change, reader: Reader, situation: Situation) -> Pass:
        writer, module, unit = self._board.writer, work.module, work.unit
        self._board.doing(work.report.name)
        number = writer.record(work.report.name, change.undo, work.user)
        needs_gates = work.task.gates and change.touches_inference
        entry = Entry(number, work.report, change.undo is not None, needs_gates, work.user, change.after_undo)
        unit.entries.append(entry)
        result, reboot_withheld = self._perform(work, change)
        self._pause.forget(change.stopped_units)

        situation = replace(self._situation(work, False), reboot_withheld=reboot_withheld)
        state = module.observe(reader, situation)
        if change.converges:
            left = module.diff(state, situation)
            if left.steps:
                raise JetprovError(f"the change did not take: {describe(left)}", left.if_unproven)
            if reboot_withheld:
                change = replace(change, after=left.before, awaits_reboot=left.awaits_reboot)
        module.prove(reader, state)

        done = self._judged(work, self._noted(change, False), result, ran=True)
        if not change.predictable and not done.result["changed"]:
            unit.entries.remove(entry)
            writer.forget(number)
        else:
            writer.mark_applied(number)
            if change.failure:
                unit.entries.remove(entry)
        return done

    def _workshop(self, reader: Reader, user: str | None) -> Workshop:
        board = self._board
        return Workshop(
            reader, lambda steps: board.writer.perform(steps, user).outcomes, board.doing, self._project.turns
        )

    def _perform(self, work: _Work, change: Change) -> tuple[Mapping[str, object], bool]:
        performed = self._board.writer.perform(change.steps, work.user)
        return work.module.conclude(performed.outcomes), performed.reboot_withheld

    def _noted(self, change: Change, planning: bool) -> Change:
        for finding in change.findings:
            self._board.report.note(finding)
        if change.awaits_reboot and not planning:
            self.awaiting_reboot.append(change.awaits_reboot)
        return change

    def _situation(self, work: _Work, planning: bool) -> Situation:
        return Situation(
            jetson=self._board.facts.jetson,
            login=self._board.connection.greeting.login,
            may_reboot=planning or self._board.writer.reboots.allowed,
            paused_units=frozenset(self._pause.units),
            wants_text=self._project.options.diff and not work.task.no_log,
            environment=work.task.environment_for(work.scope),
            timeout=work.task.timeout,
        )

    def _judged(self, work: _Work, change: Change, concluded: Mapping[str, object], *, ran: bool) -> Pass:
        """The verdict, with `changed_when` and `failed_when`."""
        task = work.task
        if change.failure:
            return replace(
                Pass.failure(change.failure), change=change, result={"changed": bool(change.steps)}
            )
        if change.steps and not ran and change.results_from_running:
            if change.predictable:
                return Pass("changed", change, result_unknown=True)
            return Pass(
                "not_checkable", change, message="only running it tells what it does", result_unknown=True
            )
        result = {"changed": bool(change.steps), "failed": False, **change.result, **concluded}
        scope = work.scope.child({task.register: result} if task.register else {})
        if task.changed_when is not None:
            result["changed"] = scope.test(task.changed_when)
        if task.failed_when is not None:
            result["failed"] = scope.test(task.failed_when)
        if result["failed"]:
            return Pass("failed", change, result, str(result.get("msg", "its failed_when condition is true")))
        message = "; ".join(filter(None, (change.message, change.awaits_reboot)))
        return Pass("changed" if result["changed"] else "ok", change, result, message)


def name_of(task: Task, scope: Scope) -> str:
    """A name may be a template. One that cannot be rendered yet is shown as it was written."""
    try:
        return str(scope.render(task.name))
    except (InputError, NotKnownYet):
        return str(task.name)
