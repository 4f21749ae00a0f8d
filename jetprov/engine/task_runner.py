"""One task on one board: observe and diff. A plan stops there; an apply hands the change on."""

from dataclasses import replace

from jetprov.engine import inspection
from jetprov.engine.applying import Applier, Work, judged, situation_of
from jetprov.engine.binding import Item, bind, items_of, keywords_of
from jetprov.engine.board import Board
from jetprov.engine.ledger import Unit
from jetprov.engine.passes import Pass, registered, summarise
from jetprov.engine.project import Project
from jetprov.engine.variables import Variables
from jetprov.errors import InputError, JetprovError
from jetprov.language.templating import NotKnownYet, Scope
from jetprov.modules.contract import Change, MissingPrerequisite
from jetprov.playbook.model import Task
from jetprov.report.model import TaskReport
from jetprov.transport.link import Unreachable


class TaskRunner:
    def __init__(
        self,
        project: Project,
        board: Board,
        variables: Variables,
        applier: Applier | None,
        *,
        forecast: bool = False,
    ) -> None:
        """With no applier it only plans. A forecast does not even run the commands that a plan may."""
        self._project = project
        self._board = board
        self._variables = variables
        self._applier = applier
        self._forecast = forecast
        self._planned_changes = False
        self._inspecting = project.options.inspecting

    def run(self, task: Task, unit: Unit) -> TaskReport:
        scope = self._variables.scope(unit.play, task)
        report = TaskReport(name=name_of(task, scope), module=task.module)
        self._board.doing(report.name)
        passes: list[tuple[Item, Pass]] = []
        try:
            for item in items_of(task, scope):
                passes.append((item, self._guarded(task, item.scope, unit, report)))
                if passes[-1][1].status == "failed" and not passes[-1][1].ignored and not self._inspecting:
                    break
        except Unreachable as error:
            self._publish(task, report, [*passes, (Item(scope), Pass("failed", message=error.message))])
            raise
        except JetprovError as error:
            passes.append((Item(scope), Pass.failure(error)))
        except NotKnownYet as unknown:
            passes.append((Item(scope), Pass.not_known(unknown)))
        self._publish(task, report, passes)
        for _, done in passes:
            self._variables.take_facts(task, done.result.get("ansible_facts"))
        if task.register:
            self._variables.registered[task.register] = registered(task, passes)
        return report

    def _publish(self, task: Task, report: TaskReport, passes: list[tuple[Item, Pass]]) -> None:
        summarise(task, passes, report)
        if self._inspecting:
            inspection.review(passes, report, self._board.report, no_log=bool(task.no_log))
        for _, done in passes:
            for finding in done.change.findings:
                self._board.report.note(finding)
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
            work = Work(task, scope, unit, report, bind(task, scope, self._project), user, keywords.undo)
            planning = self._applier is None or task.check_mode is True
            done = self._applier.converge(work) if self._applier and not planning else self._plan(work)
        except Unreachable:
            raise
        except MissingPrerequisite as error:
            if unit.restoring:
                return Pass("skipped", message=error.message)
            if self._planned_changes:
                return Pass(
                    "changed", Change(undo=[]), message=f"{error.message} yet; an earlier task may make it"
                )
            done = Pass.failure(error)
        except JetprovError as error:
            done = Pass.failure(error)
        except NotKnownYet as unknown:
            return Pass.not_known(unknown)
        if done.status == "failed":
            done.ignored = ignore_errors
            for entry in unit.entries[first_entry:]:
                entry.failed = True
        return done

    def _plan(self, work: Work) -> Pass:
        situation = situation_of(work, self._board, self._project)
        if not self._forecast:
            situation = replace(situation, may_reboot=True)
        _, change = work.look(self._board, situation)
        may_run = work.is_question(change) if self._inspecting else not change.predictable
        if work.task.check_mode is False and may_run and not (self._forecast or change.needs_procuring):
            outcomes = self._board.writer.perform(change.steps, work.user).outcomes
            return judged(work, change, work.module.conclude(outcomes))
        self._planned_changes |= bool(change.steps) and not work.is_question(change) and self._applier is None
        if not change.steps or not change.results_from_running:
            return judged(work, change, {})
        if change.predictable:
            return Pass("changed", change, result_unknown=True)
        return Pass(
            "not_checkable", change, message="only running it tells what it does", result_unknown=True
        )


def name_of(task: Task, scope: Scope) -> str:
    """A name may be a template. One that cannot be rendered yet is shown as it was written."""
    try:
        return str(scope.render(task.name))
    except (InputError, NotKnownYet):
        return str(task.name)
