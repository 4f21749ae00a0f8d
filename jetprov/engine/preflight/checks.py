"""Everything that can be checked without a board is checked for every board, before any is touched."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from jetprov.checks.contract import CHECKS
from jetprov.engine.preflight.offline_walk import Rehearsal, Seen, rehearse
from jetprov.engine.project import settings
from jetprov.engine.project.loader import SITE_PLAYBOOK, Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.task.arguments import checked_arguments, keywords_of, seconds_of
from jetprov.errors import InputError, Origin, did_you_mean, each_error
from jetprov.parsing.error_collector import Mistakes, not_supported
from jetprov.parsing.values import Map, merged, origin_of
from jetprov.playbook.model import Play, Task
from jetprov.playbook.typos import check_near_misses
from jetprov.templating.lookup_context import only_guessing
from jetprov.templating.scope import UNKNOWN, NotKnownYet, Scope, templates_in
from jetprov.transport.target import Privilege, Target


@dataclass(frozen=True)
class Access:
    target: Target
    privilege: Privilege


def preflight(project: Project, seen: Seen | None = None) -> dict[str, Access]:
    """How to reach each selected board. Raises with all the mistakes that it finds."""
    mistakes, seen = Mistakes(), seen or Seen()
    if project.options.mode.reads_playbook:
        with mistakes.collect():
            check_near_misses(
                settings.KNOWN_VARIABLES, project.inventory, project.playbook, project.extra_vars
            )
    faults = _faults_in((task for play in project.playbook.plays for task in play.tasks()), project)
    _judge_faults(faults, project, mistakes)
    access = {}
    gate_names = set(CHECKS)
    selected: dict[str, list[Play]] = {}
    with mistakes.collect():
        selected = project.plays_by_host
    for host, plays in selected.items():
        check = _BoardCheck(project, host, mistakes, seen)
        for play in plays:
            check.play(play)
        gate_names |= check.gate_names
        try:
            with mistakes.collect():
                access[host] = Access(check.target(plays), check.privilege)
        except NotKnownYet as unknown:
            # Only `validate` leaves prompts unanswered.
            if not any(play.variables[prompt.name] is UNKNOWN for play in plays for prompt in play.prompts):
                problem = f"how to reach {host} depends on '{unknown.name}', which only a board can give"
                mistakes.add(InputError(problem, Origin(str(project.inventory.path))))
    _judge_faults(_faults_in(seen.late_tasks, project), project, mistakes)
    project.playbook.warnings.extend(seen.suspects.values())
    for task in seen.risks:
        if refusal := task.unsupported:
            message = f"{refusal.message}, so a host that reaches this task fails"
            project.playbook.warnings.append(InputError(message, refusal.origin, refusal.remedy))
    mistakes.raise_any()
    for name in project.options.skip_gates:
        if name not in gate_names and _ANY_NAME not in gate_names:
            raise InputError(
                f"no gate is named '{name}'", Origin("--skip-gate"), did_you_mean(name, gate_names)
            )
    return access


# Stands for the gates whose declaration depends on facts.
_ANY_NAME = "*"


def _faults_in(tasks: Iterable[Task], project: Project) -> dict[Task, InputError]:
    faults = {}
    for task in tasks:
        try:
            _check_literal_arguments(task, project)
        except InputError as error:
            faults[task] = error
    return faults


def _judge_faults(faults: dict[Task, InputError], project: Project, mistakes: Mistakes) -> None:
    """Each is a mistake, unless a condition keeps every selected host from its task, were they all Ubuntu."""
    seen = Seen()
    if any(task.is_conditional for task in faults):
        with mistakes.collect():
            for host, plays in project.plays_by_host.items():
                rehearse(Variables(project, host).assuming_ubuntu(), plays, seen)
    for task, fault in faults.items():
        if not task.is_conditional or task in seen.reached:
            mistakes.add(fault)
            continue
        project.playbook.unreached.add(task)
        for error in each_error(fault):
            message = f"{error.message}, so a host that reaches this task fails"
            project.playbook.warnings.append(InputError(message, error.origin, error.remedy))


def _check_literal_arguments(task: Task, project: Project) -> None:
    """A wrong value is wrong even in a task whose other values are not known yet."""
    if task.fault:
        raise task.fault
    if task.connection not in (None, "ssh", "local", "smart", "paramiko", "paramiko_ssh"):
        raise not_supported(
            f"`connection: {task.connection}`", origin_of(task.connection), "There are ssh and local."
        )
    numbers = {name: getattr(task, name) for name in ("retries", "delay", "async_seconds", "poll", "pause")}
    if not any(templates_in(numbers)):
        keywords_of(Task(name=task.name, module=task.module, origin=task.origin, **numbers), Scope(), project)
        seconds_of(task.pause, Scope())
    if task.bridged:
        return
    layers = [layer for layer in task.argument_layers if isinstance(layer, Map)]
    written = merged(*layers, origin=task.origin)
    complete = len(layers) == len(task.argument_layers) and not any(templates_in(written))
    for key in [key for key, value in written.items() if any(templates_in(value))]:
        del written[key]
    try:
        checked_arguments(task, written, project)
    except InputError as failure:
        at_a_value = {written.value_origin(key) for key in written} - {task.origin}
        mistakes = Mistakes()
        for error in each_error(failure):
            if complete or error.origin in at_a_value:
                mistakes.add(error)
        mistakes.raise_any()


class _BoardCheck:
    def __init__(self, project: Project, host: str, mistakes: Mistakes, seen: Seen) -> None:
        self.gate_names: set[str] = set()
        surveys = not project.options.mode.reads_playbook or project.options.mode.inspects
        self.privilege = Privilege.ROOT_IF_POSSIBLE if surveys else Privilege.USER
        self._project = project
        self._host = host
        self._mistakes = mistakes
        self._variables = Variables(project, host)
        self._rehearsal = Rehearsal(self._variables, mistakes, seen)

    def target(self, plays: list[Play]) -> Target:
        written = [self._variables.before_connecting(play) for play in plays]
        first = settings.connection_of(written[0] if plays else self._variables.before_connecting(None))
        for play, scope in zip(plays[1:], written[1:], strict=True):
            # A task follows these two by itself.
            later = settings.connection_of(scope)
            same = {"user": first.user} if play.remote_user or plays[0].remote_user else {}
            same |= (
                {"ansible_connection": first.ansible_connection}
                if later.ansible_connection == "local"
                else {}
            )
            if later.model_copy(update=same) != first:
                remedy = "Set connection variables in the inventory."
                raise not_supported("connecting differently in a later play", play.origin, remedy)
        target = settings.target_of(self._host, first, self._project)
        return replace(target, local=self._project.is_local(self._host))

    def play(self, play: Play) -> None:
        with self._mistakes.collect():
            self._variables.read_files(play)
        scope = self._variables.scope(play)
        with self._mistakes.collect(), suppress(NotKnownYet):
            settings.settings_of(scope)
        with self._mistakes.collect():
            self._gates(play, scope)
        if self._project.options.mode.undoes and self._project.playbook.path == SITE_PLAYBOOK:
            # What is declared today, or has been deleted since, says nothing about the run to undo.
            self.privilege = Privilege.ROOT
            return
        with only_guessing():
            self._rehearsal.play(play)
        if self._rehearsal.needs_root:
            self.privilege = Privilege.ROOT
        elif self._rehearsal.may_need_root and self.privilege is Privilege.USER:
            self.privilege = Privilege.ROOT_IF_POSSIBLE

    def _gates(self, play: Play, scope: Scope) -> None:
        try:
            gates = settings.gates_of(scope, play, self._project)
        except NotKnownYet:
            self.gate_names.add(_ANY_NAME)
            self.privilege = Privilege.ROOT
            return
        self.gate_names |= gates.keys()
        if any(gate.arguments.become or gate.arguments.pauses for gate in gates.values()):
            self.privilege = Privilege.ROOT
