"""Goes through one board's tasks with no board, to find their mistakes and whether any needs root."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from jetprov.engine.project import settings
from jetprov.engine.project.variables import Variables
from jetprov.engine.task.arguments import (
    bind,
    checked_arguments,
    inclusions,
    items_of,
    keywords_of,
    seconds_of,
)
from jetprov.engine.task.delegation import delegate_of
from jetprov.engine.task.item import ignores_errors
from jetprov.errors import InputError, Origin
from jetprov.modules.control._base import Control
from jetprov.parsing.error_collector import Mistakes
from jetprov.playbook.context import NotFound
from jetprov.playbook.model import Attempt, Include, OneChange, Play, Step, Task, tasks_in
from jetprov.templating.lookup_context import only_guessing
from jetprov.templating.scope import UNKNOWN, NotKnownYet, Scope, UndefinedVariable, is_template


@dataclass
class Seen:
    """What the rehearsals of all boards have met."""

    # Those of includes that were read for some host.
    late_tasks: dict[Task, None] = field(default_factory=dict)
    # Includes that only a board can name.
    unread: dict[Include, None] = field(default_factory=dict)
    # Tasks whose module jetprov lacks, and that a host may reach.
    risks: dict[Task, None] = field(default_factory=dict)
    # Mistakes in keywords that are read only once a task has run, by their text.
    suspects: dict[str, InputError] = field(default_factory=dict)
    # Tasks that no condition is known to keep a host from.
    reached: set[Task] = field(default_factory=set)
    # What is sure to go wrong: with a task, and in reading an include.
    failing: dict[Task, InputError] = field(default_factory=dict)
    unreadable: list[InputError] = field(default_factory=list)
    # The rehearsal has a board's facts, which hold only until a task reads them again.
    has_facts: bool = False


def rehearse(variables: Variables, plays: Sequence[Play], seen: Seen) -> None:
    """Only for what `seen` gets."""
    rehearsal = Rehearsal(variables, Mistakes(), seen)
    for play in plays:
        with suppress(InputError), only_guessing():
            variables.read_files(play)
            rehearsal.play(play)


class Rehearsal:
    def __init__(self, variables: Variables, mistakes: Mistakes, seen: Seen) -> None:
        self.needs_root = False
        self.may_need_root = False
        self._variables = variables
        self._project = variables.project
        self._mistakes = mistakes
        self._seen = seen
        # A task may have stopped the board, or ended its play, so what follows may be no mistake.
        self._may_have_stopped = False
        self._may_have_ended = False
        self._login: object = None
        self._notified: set[str] = set()
        self._open: list[Include] = []
        # One mistake is enough for an include that comes round again and again.
        self._broken: set[Origin] = set()
        variables.set("registered", dict.fromkeys(self._project.playbook.registered_names, UNKNOWN))
        variables.set("registered", dict.fromkeys(("ansible_failed_task", "ansible_failed_result"), UNKNOWN))

    def play(self, play: Play) -> None:
        self._may_have_ended = False
        self._notified.clear()
        self._login = self._login or (play.remote_user or "",)
        self._variables.blur(play.handlers)
        self._steps(play.steps, play, is_sure=True)
        # One that no task of this run notifies may still be owed from an earlier run.
        for handler in play.handlers[:]:
            names = (handler.name, *handler.listen)
            notified = any(map(is_template, (*names, *self._notified))) or not self._notified.isdisjoint(
                names
            )
            self._step(handler, play, is_sure=notified and not self._seen.has_facts)

    def _steps(self, steps: Sequence[Step], play: Play, is_sure: bool) -> None:
        for step in steps:
            if not isinstance(step, Task | Include) or self._project.runs(step):
                self._step(step, play, is_sure)

    def _step(self, step: Step, play: Play, is_sure: bool) -> None:
        is_sure = is_sure and not self._may_have_stopped and not self._may_have_ended
        match step:
            case OneChange():
                self._steps(step.steps, play, is_sure)
            case Attempt():
                stopped = self._may_have_stopped
                self._steps(step.block, play, is_sure and not step.rescue)
                self._may_have_stopped = stopped if step.rescue else self._may_have_stopped
                self._steps(step.rescue, play, is_sure=False)
                self._steps(step.always, play, is_sure)
            case Include():
                self._include(step, play, is_sure)
            case Task():
                scope = self._variables.scope(play, step)
                try:
                    self._task(step, scope, play, is_sure)
                except (NotKnownYet, InputError) as error:
                    self._unsure(step, scope)
                    if isinstance(error, InputError) and is_sure and not ignores_errors(step, scope):
                        self._mistakes.add(error)
                        self._seen.failing[step] = error

    def _include(self, include: Include, play: Play, is_sure: bool) -> None:
        scope = self._variables.scope(play, include.task)
        if include.task.origin in self._broken:
            return
        if not is_sure and any(include.task.origin == outer.task.origin for outer in self._open):
            return
        self._open.append(include)
        try:
            for item, steps in inclusions(include, scope):
                with self._variables.looping(item.variables):
                    self._inside(include, steps, play, is_sure)
        except (NotKnownYet, InputError) as error:
            if isinstance(error, InputError) and is_sure:
                self._mistakes.add(error)
                self._seen.unreadable.append(error)
                self._broken.add(include.task.origin)
            else:
                self._perhaps(include, scope, play)
        finally:
            self._open.pop()

    def _perhaps(self, include: Include, scope: Scope, play: Play) -> None:
        if any(include.task.origin == outer.task.origin for outer in self._open[:-1]):
            return
        names = filter(None, (include.task.loop_var, include.task.index_var))
        unknown = dict.fromkeys(names if include.task.loop is not None else (), UNKNOWN)
        try:
            steps = include.steps_for(scope.child(unknown))
        except (NotKnownYet, UndefinedVariable, NotFound):
            self._seen.unread[include] = None
            self._variables.expect("")
            self.needs_root |= include.task.become is not False
            self.may_need_root = True
        except InputError as error:
            self._mistakes.add(error)
        else:
            with self._variables.looping(unknown):
                self._inside(include, steps, play, is_sure=False)

    def _inside(self, include: Include, steps: list[Step], play: Play, is_sure: bool) -> None:
        if include.steps is None:
            tasks = dict.fromkeys(tasks_in(steps))
            self._seen.late_tasks |= tasks
            self._variables.set("registered", {task.register: UNKNOWN for task in tasks if task.register})
        self._steps(steps, play, is_sure)

    def _task(self, task: Task, scope: Scope, play: Play, is_sure: bool) -> None:
        if task.run_once:
            # Another host decides.
            self._variables.blur([task])
        if self._project.is_bundled(task):
            # To the roles, a declaration that names an undefined variable would look like none.
            for name in settings.ROLE_VARIABLES:
                with suppress(NotKnownYet):
                    scope.get(name)
        for item in items_of(task, scope):
            if not item.scope.test(task.when):
                continue
            self._reach(task)
            if task.unsupported:
                if is_sure and not ignores_errors(task, scope):
                    self._seen.failing[task] = task.unsupported
                if is_sure and not task.is_conditional:
                    self._mistakes.add(task.unsupported)
                else:
                    self._seen.risks[task] = None
                return
            delegate = delegate_of(task, item.scope, play, self._variables)
            keywords = keywords_of(task, item.scope, self._project, delegate.scope if delegate else None)
            if not delegate:
                self.needs_root |= bool(keywords.become or task.confirm_within) or self._switches_user(
                    task, scope
                )
            task.environment_for(item.scope)
            self._bind(task, item.scope, is_sure)
            if is_sure:
                self._late_keywords(task, item.scope)

    def _late_keywords(self, task: Task, scope: Scope) -> None:
        scope = scope.child(dict.fromkeys(task.set_names, UNKNOWN))
        conditions = (task.changed_when, task.failed_when, task.until, task.break_when)
        checks: list[Callable[[], object]] = [
            *(partial(scope.test, written) for written in conditions if written and task.fact_prefix is None),
            *(partial(scope.flag, flag) for flag in (task.run_once, task.any_errors_fatal) if flag),
            *(partial(scope.render, topic) for topic in task.notify),
            partial(seconds_of, task.pause, scope),
        ]
        for check in checks:
            try:
                check()
            except NotKnownYet:
                pass
            except InputError as error:
                self._seen.suspects[str(error)] = error

    def _bind(self, task: Task, scope: Scope, is_sure: bool) -> None:
        if self._project.may_lack_files(task):
            checked_arguments(task, task.arguments(scope), self._project)
        try:
            module = bind(task, scope, self._project)
        except InputError as error:
            if isinstance(error, UndefinedVariable) or not self._project.may_lack_files(task):
                raise
            raise NotKnownYet("a file") from None
        if (
            hasattr(module, "check_python")
            and self._seen.has_facts
            and not (task.delegate_to or task.connection)
        ):
            module.check_python(str(scope.get("ansible_python_version")))
        result = module.outcome().result if isinstance(module, Control) else {}
        self._may_have_stopped |= bool(result.get("failed")) and not ignores_errors(task, scope)
        self._may_have_ended |= task.ends_play
        if is_sure and "ansible_facts" in result and not (task.run_once or task.delegate_facts):
            self._variables.take_facts(task, result["ansible_facts"])
        else:
            self._variables.blur([task])

    def _reach(self, task: Task) -> None:
        self._seen.reached.add(task)
        self._notified.update(task.notify)
        self._may_have_stopped |= self._seen.has_facts and task.module in ("setup", "gather_facts")

    def _unsure(self, task: Task, scope: Scope) -> None:
        self._reach(task)
        self._variables.blur([task])
        self._may_have_ended |= task.ends_play
        if task.unsupported:
            self._seen.risks[task] = None
        if task.delegate_to not in self._project.LOCAL_NAMES:
            becomes = task.become is not False or scope.raw("ansible_become")
            self.needs_root |= bool(becomes or task.confirm_within) or self._switches_user(task, scope)

    def _switches_user(self, task: Task, scope: Scope) -> bool:
        differs = task.remote_user is not None and (task.remote_user,) != self._login
        return differs and not self._variables.declares("ansible_user", scope)
