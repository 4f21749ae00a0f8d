"""One task on one board: its loop, what it registers and notifies, and its report."""

from dataclasses import dataclass, field

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.stop import BoardStops
from jetprov.engine.task import drift_status
from jetprov.engine.task.arguments import Item, items_of, seconds_of
from jetprov.engine.task.converge import Guard
from jetprov.engine.task.handlers import topics_of
from jetprov.engine.task.identity import Sharing, Trace
from jetprov.engine.task.item import ItemRunner, Surroundings, ignores_errors
from jetprov.engine.task.reads import Reads
from jetprov.engine.task.results import ItemResult, registered, summarise, unspoken
from jetprov.errors import InputError, JetprovError
from jetprov.playbook.model import Task
from jetprov.report.model import TaskReport
from jetprov.templating.scope import NotKnownYet, Scope
from jetprov.transport.link import Unreachable


class LeaderStopped(BoardStops):
    """The board that was to run a task for all the others stopped before it had."""


@dataclass
class TaskResult:
    report: TaskReport
    passes: list[tuple[Item, ItemResult]] = field(default_factory=list)
    # What `register` holds.
    result: object = None
    notified: list[str] = field(default_factory=list)

    @property
    def ends(self) -> object:
        """What a meta task has brought to an end: "host", "batch" or "play"."""
        ended = (done.result.get("ends") for _, done in self.passes if self.report.module == "meta")
        return next(filter(None, ended), None)


class TaskRunner:
    def __init__(
        self,
        project: Project,
        board: Board,
        reads: Reads,
        variables: Variables,
        sharing: Sharing,
        guard: Guard | None,
        around: Surroundings | None,
    ) -> None:
        """With no guard it only plans. With no surroundings either, it runs no command at all."""
        self._board = board
        self._reads = reads
        self._variables = variables
        self._sharing = sharing
        self._items = ItemRunner(project, board, reads, variables, sharing, guard, around)
        self._inspecting = project.options.mode.inspects

    def perform(self, task: Task, unit: ChangeSet, verdict: ItemResult | None = None) -> TaskResult:
        """Given a verdict, it only reports that."""
        barrier = self._variables.barrier
        if barrier and unit.is_handlers and task in unit.play.handlers:
            barrier.enter_handler(unit.play.handlers.index(task))
        scope = self._variables.scope(unit.play, task)
        ran = TaskResult(TaskReport(name=name_of(task, scope), module=task.module, origin=task.origin))
        self._board.doing(ran.report.name)
        self._reads.begin(task)
        try:
            is_once = not verdict and not unit.restoring and scope.flag(task.run_once)
        except NotKnownYet as unknown:
            is_once, verdict = False, ItemResult.not_known(unknown)
        except InputError as error:
            is_once, verdict = False, ItemResult.failure(error)
        if not (barrier and is_once):
            return self._own(task, scope, unit, ran, verdict)
        meeting = barrier.meet(task)
        if meeting.leader != barrier.host:
            barrier.follow(meeting)
            return self._share(task, ran, meeting.outcome, str(meeting.leader))
        outcome = None
        try:
            return (outcome := self._own(task, scope, unit, ran, None))
        finally:
            barrier.barriers.conclude(meeting, outcome)

    def _own(
        self, task: Task, scope: Scope, unit: ChangeSet, ran: TaskResult, verdict: ItemResult | None
    ) -> TaskResult:
        try:
            if verdict:
                ran.passes.append((Item(scope), verdict))
            else:
                self._loop(task, scope, unit, ran)
        except Unreachable as error:
            ran.passes.append((Item(scope), ItemResult("failed", message=error.message)))
            self._publish(task, ran)
            raise
        except JetprovError as error:
            ran.passes.append((Item(scope), ItemResult.failure(error)))
            ran.passes[-1][1].ignored = ignores_errors(task, scope)
        except NotKnownYet as unknown:
            ran.passes.append((Item(scope), ItemResult.not_known(unknown)))
        self._publish(task, ran)
        self._register(task, ran)
        return ran

    def _loop(self, task: Task, scope: Scope, unit: ChangeSet, ran: TaskResult) -> None:
        trace, read = Trace(), None
        for item in items_of(task, scope if task.loop is None else scope.child(trace)):
            read = set(trace.names) if read is None else read
            if ran.passes:
                self._items.controls.sleep(seconds_of(task.pause, scope))
            with self._sharing.looping(task, item.scope, read):
                done = self._items.run(task, item.scope, unit, ran.report)
            ran.passes.append((item, done))
            # The next item sees both.
            self._take_facts(task, done)
            if task.register and task.loop is not None:
                self._variables.registered[task.register] = done.as_variable()
            if done.status == "changed":
                ran.notified += topics_of(task, item.scope, unit.play)
            if done.status == "failed" and not done.ignored and not self._inspecting:
                break
            if (
                task.break_when
                and done.status != "skipped"
                and not done.result_unknown
                and item.scope.test(task.break_when)
            ):
                break

    def _share(self, task: Task, ran: TaskResult, outcome: object, leader: str) -> TaskResult:
        """This board takes the leader's results, and its failure."""
        if not isinstance(outcome, TaskResult):
            raise LeaderStopped(
                "not_attempted", f"{leader} stopped before it had run '{ran.report.name}' for all"
            )
        theirs, report = outcome.report, ran.report
        ran.passes = outcome.passes
        report.status, report.message = "skipped", f"run once, on {leader}"
        if theirs.status == "failed" and not theirs.ignored:
            report.status, report.message = "failed", f"on {leader}: {theirs.message}"
        for _, done in ran.passes:
            self._take_facts(task, done)
        self._show(task, report)
        self._register(task, ran)
        return ran

    def _take_facts(self, task: Task, done: ItemResult) -> None:
        own = self._variables
        if done.result_unknown:
            own.blur([task])
        elif done.status != "failed" and (
            done.facts_for or task.module not in ("setup", "gather_facts") or task.delegate_to
        ):
            owner = own.of(done.facts_for) if done.facts_for else own
            owner.take_facts(task, done.result.get("ansible_facts"), own)

    def _register(self, task: Task, ran: TaskResult) -> None:
        ran.result = registered(task, ran.passes)
        if any(done.result_unknown for _, done in ran.passes):
            self._variables.blur([task])
        elif task.register:
            self._variables.set("registered", {task.register: ran.result})

    def _publish(self, task: Task, ran: TaskResult) -> None:
        summarise(task, ran.passes, ran.report)
        if self._inspecting:
            drift_status.review(ran.passes, ran.report, self._board.report, no_log=bool(task.no_log))
        for _, done in ran.passes:
            for finding in done.change.findings:
                self._board.report.note(unspoken(finding, ran.report) if task.no_log else finding)
        self._show(task, ran.report)

    def _show(self, task: Task, report: TaskReport) -> None:
        if task.module != "meta" or report.status not in ("ok", "skipped"):
            self._board.report.tasks.append(report)
            self._board.progress.task_finished(self._board.name, report)


def name_of(task: Task, scope: Scope) -> str:
    """A name may be a template. One that cannot be rendered yet is shown as it was written."""
    try:
        return str(scope.render(task.name))
    except (InputError, NotKnownYet):
        return str(task.name)
