"""One item of a task on one board: observe and diff. A plan stops there; an apply hands the change on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables, facts_as_variables
from jetprov.engine.rollout.halt import Halt
from jetprov.engine.task.arguments import Keywords, bind, keywords_of
from jetprov.engine.task.bound import BoundTask, situation_of
from jetprov.engine.task.converge import Guard, converge, judged
from jetprov.engine.task.delegation import Delegate, Delegates, DelegateUnreachable, delegate_of
from jetprov.engine.task.identity import Identity, Sharing, Trace, digest
from jetprov.engine.task.reads import Reads
from jetprov.engine.task.results import ItemResult
from jetprov.engine.task.run_controls import RunControls
from jetprov.errors import InputError, JetprovError
from jetprov.modules.commands._background import NO_JOB, InBackground
from jetprov.modules.contract import Change, MissingPrerequisite
from jetprov.modules.control._base import Control
from jetprov.playbook.model import Task
from jetprov.report.model import TaskReport
from jetprov.templating.scope import NotKnownYet, Scope, UndefinedVariable
from jetprov.transport.link import LinkLost, Unreachable

_RETRIES = 3


@dataclass(frozen=True)
class Surroundings:
    """What a board's tasks need of the run around them."""

    halt: Halt
    delegates: Delegates
    converge_on: Callable[[Board, BoundTask], ItemResult]
    # Gives the message and the remedy for a change that a canary has rejected.
    rejection_of: Callable[[Identity], tuple[str, str] | None]


class ItemRunner:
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
        halt = around.halt if around else Halt()
        self.controls = RunControls(board, variables, halt, guard is not None, project.options.verbosity)
        self._project = project
        self._board = board
        self._reads = reads
        self._variables = variables
        self._sharing = sharing
        self._guard = guard
        self._around = around
        self._forecast = around is None
        self._planned_changes = False
        self._inspecting = project.options.mode.inspects

    def run(self, task: Task, scope: Scope, unit: ChangeSet, report: TaskReport) -> ItemResult:
        first_entry = len(unit.entries)
        try:
            if not scope.test(task.when):
                return ItemResult("skipped")
            if task.unsupported:
                raise task.unsupported
            delegate = delegate_of(task, scope, unit.play, self._variables)
            if self._project.modules[task.module].starts_on_controller:
                if task.delegate_to and scope.render(task.delegate_to) not in ("localhost", "127.0.0.1"):
                    remedy = "Within a board, use 'copy' with 'remote_src: true'."
                    raise InputError(f"{task.module} can only start on the controller", task.origin, remedy)
                delegate = None
            keywords = keywords_of(task, scope, self._project, delegate.scope if delegate else None)
            once = partial(self._guarded, task, scope, unit, report, keywords, delegate)
            done = (
                once()
                if task.until is None and task.retries is None
                else self._repeat(task, scope, keywords, once)
            )
            if delegate and task.delegate_facts:
                done.facts_for = delegate.host
        except JetprovError as error:
            done = ItemResult.failure(error)
        except NotKnownYet as unknown:
            return ItemResult.not_known(unknown)
        if done.status == "failed":
            done.ignored = done.ignored or ignores_errors(task, scope)
            for entry in unit.entries[first_entry:]:
                entry.failed = True
        return done

    def _repeat(
        self, task: Task, scope: Scope, keywords: Keywords, once: Callable[[], ItemResult]
    ) -> ItemResult:
        retries, attempts = _RETRIES if keywords.retries is None else keywords.retries, 0
        while True:
            done, attempts = once(), attempts + 1
            if (
                done.result_unknown
                or done.status == "skipped"
                or isinstance(done.error, InputError)
                or retries < 1
            ):
                return done
            done.result["attempts"] = attempts
            seen = scope.child({task.register: done.as_variable()} if task.register else {})
            if done.status != "failed" if task.until is None else seen.test(task.until):
                return done
            if self._guard is None:
                if task.until is None:
                    return done
                return ItemResult(
                    "not_checkable", message="its `until` does not hold yet", result_unknown=True
                )
            if attempts > retries or self.controls.halt.interrupted:
                reason = done.message if done.status == "failed" else "its `until` does not hold"
                # Ansible counts the retries here, and the tries otherwise.
                done.result["attempts"] = attempts - 1
                done.result.setdefault("changed", done.status == "changed")
                return replace(done, status="failed", message=f"after {attempts} tries: {reason}")
            self._board.doing(f"waiting to try again ({attempts} of {retries})")
            self.controls.sleep(keywords.delay)

    def _guarded(
        self,
        task: Task,
        scope: Scope,
        unit: ChangeSet,
        report: TaskReport,
        keywords: Keywords,
        delegate: Delegate | None,
    ) -> ItemResult:
        try:
            return self._run(self._work(task, scope, unit, report, keywords), keywords, delegate)
        except (DelegateUnreachable, Unreachable) as error:
            if isinstance(error, Unreachable):
                if not (keywords.ignore_unreachable and isinstance(error, LinkLost)):
                    raise
                self.controls.await_return()
            return replace(
                ItemResult.failure(error), result={"unreachable": True}, ignored=keywords.ignore_unreachable
            )
        except MissingPrerequisite as error:
            if unit.restoring:
                return ItemResult("skipped", message=error.message)
            if self._planned_changes:
                return ItemResult(
                    "changed", Change(undo=[]), message=f"{error.message} yet; an earlier task may make it"
                )
            return ItemResult.failure(error)
        except JetprovError as error:
            return ItemResult.failure(error)

    def _work(
        self, task: Task, scope: Scope, unit: ChangeSet, report: TaskReport, keywords: Keywords
    ) -> BoundTask:
        trace = Trace()
        try:
            module = bind(task, scope.child(trace), self._project)
        except InputError as error:
            if self._guard or isinstance(error, UndefinedVariable) or not self._project.may_lack_files(task):
                raise
            raise NotKnownYet("a file that an earlier task may make") from None
        if keywords.async_seconds and keywords.poll:
            task = replace(task, timeout=keywords.async_seconds)
        elif keywords.async_seconds and task.module in ("command", "shell"):
            module = InBackground(module, keywords.async_seconds)

        def shared() -> str:
            task.environment_for(scope.child(trace))
            return digest(self._sharing.written(task, scope, trace.names), module.artifacts())

        lists = self._project.options.is_planned
        is_planned = not lists or unit.is_handlers or lists(self._board.name, task.origin)
        return BoundTask(task, scope, unit, report, module, None, keywords.undo, cache(shared), is_planned)

    def _run(self, work: BoundTask, keywords: Keywords, delegate: Delegate | None) -> ItemResult:
        if isinstance(work.module, Control):
            elsewhere = partial(self._facts_of, delegate, keywords.become) if delegate else None
            steered = work.module.steer(replace(self.controls, facts_elsewhere=elsewhere))
            if steered.get("skipped"):
                return ItemResult("skipped")
            done = judged(work, work.module.outcome(), steered)
            if work.task.module == "set_fact" and isinstance(facts := done.result["ansible_facts"], Mapping):
                self._sharing.note_facts(facts, work.shared())
            return done
        guard = None if work.task.check_mode is True else self._guard
        if delegate is None:
            work = replace(work, user=self._user(work, keywords))
            done = converge(work, self._board, self._reads, guard) if guard else self._plan(work, self._board)
        else:
            around = self._surroundings()
            with around.delegates.visit(delegate, keywords.become) as place:
                work = replace(work, user=place.user_for(keywords.become, keywords.become_user))
                done = around.converge_on(place, work) if guard else self._plan(work, place)
        if keywords.async_seconds:
            done.result = {"ansible_job_id": NO_JOB, "started": True, "finished": True, **done.result}
        return done

    def _user(self, work: BoundTask, keywords: Keywords) -> str | None:
        """The link stays the one that the first play opened, so root stands in for another login."""
        greeting = self._board.connection.greeting
        become, user = keywords.become, keywords.become_user
        if not become and keywords.remote_user not in (None, greeting.login):
            if self._variables.declares("ansible_user", work.scope):
                return self._board.user_for(False, None)
            become, user = True, keywords.remote_user
        if become and not greeting.is_root and user != greeting.login:
            remedy = "Give the sudo password with -K."
            raise JetprovError(f"this task needs sudo, which {greeting.login} was not given", remedy)
        return self._board.user_for(become, user)

    def _surroundings(self) -> Surroundings:
        if self._around is None:
            raise NotKnownYet("another machine")
        return self._around

    def _facts_of(self, delegate: Delegate, become: bool) -> Mapping[str, object]:
        with self._surroundings().delegates.visit(delegate, become) as place:
            return facts_as_variables(place.facts, place.connection.greeting)

    def _plan(self, work: BoundTask, board: Board) -> ItemResult:
        situation = situation_of(work, board, self._project)
        if not self._forecast:
            situation = replace(situation, may_reboot=True)
        _, change = work.look(self._reads.reader(work, board.connection), situation)
        only_asks = work.is_question(change) and change.may_only_ask
        may_run = only_asks if self._inspecting else not change.predictable
        if work.task.check_mode is False and may_run and not (self._forecast or change.needs_procuring):
            outcomes = board.writer.perform(change.steps, work.user).outcomes
            return judged(work, change, work.module.conclude(outcomes))
        self._planned_changes |= bool(change.steps) and not work.is_question(change) and self._guard is None
        if not change.steps or not change.results_from_running:
            done = judged(work, change, {})
        elif change.predictable:
            done = ItemResult("changed", change, result_unknown=True)
        else:
            message = "only running it tells what it does"
            done = ItemResult("not_checkable", change, message=message, result_unknown=True)
        if change.steps and work.task.check_mode is not True:
            done.identity = work.identity(change, board.family)
            if self._around and (rejection := self._around.rejection_of(done.identity)):
                done.is_rejected, (done.message, done.remedy) = True, rejection
        return done


def ignores_errors(task: Task, scope: Scope) -> bool:
    try:
        return scope.flag(task.ignore_errors)
    except (InputError, NotKnownYet):
        return False
