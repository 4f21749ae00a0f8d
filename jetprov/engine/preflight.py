"""Everything that can be checked without a board is checked for every board, before any is touched."""

from contextlib import suppress
from dataclasses import dataclass

from jetprov.engine import declaration
from jetprov.engine.binding import bind, checked_arguments, items_of, keywords_of
from jetprov.engine.project import SITE_PLAYBOOK, Project
from jetprov.engine.variables import Variables
from jetprov.errors import InputError, Origin, did_you_mean, each_error
from jetprov.language.mistakes import Mistakes, not_supported
from jetprov.language.templating import UNKNOWN, NotKnownYet, Scope, templates_in
from jetprov.language.values import Map, merged
from jetprov.playbook.model import Play, Task
from jetprov.playbook.near_miss import check_near_misses
from jetprov.transport.target import Privilege, Target


@dataclass(frozen=True)
class Access:
    target: Target
    privilege: Privilege


def preflight(project: Project) -> dict[str, Access]:
    """How to reach each selected board. Raises with all the mistakes that it finds."""
    mistakes = Mistakes()
    if project.options.command != "facts":
        with mistakes.collect():
            check_near_misses(
                declaration.KNOWN_VARIABLES, project.inventory, project.playbook, project.extra_vars
            )
    for task in (task for play in project.playbook.plays for task in play.tasks()):
        with mistakes.collect():
            _check_literal_arguments(task, project)
    access = {}
    gate_names: set[str] = set()
    for host, plays in project.plays_by_host.items():
        check = _BoardCheck(project, host, mistakes)
        for play in plays:
            check.play(play)
        gate_names |= check.gate_names
        with mistakes.collect():
            access[host] = Access(check.target(plays), check.privilege)
    mistakes.raise_any()
    for name in project.options.skip_gates:
        if name not in gate_names and _ANY_NAME not in gate_names:
            raise InputError(
                f"no gate is named '{name}'", Origin("--skip-gate"), did_you_mean(name, gate_names)
            )
    return access


# Stands for the gates whose declaration depends on facts.
_ANY_NAME = "*"


def _check_literal_arguments(task: Task, project: Project) -> None:
    """A wrong value is wrong even in a task that no board runs, or whose other values are not known yet."""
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
    def __init__(self, project: Project, host: str, mistakes: Mistakes) -> None:
        self.gate_names: set[str] = set()
        surveys = project.options.command == "facts" or project.options.inspecting
        self.privilege = Privilege.ROOT_IF_POSSIBLE if surveys else Privilege.USER
        self._project = project
        self._host = host
        self._mistakes = mistakes
        self._variables = Variables(project, host)
        self._variables.registered |= dict.fromkeys(project.playbook.registered_names, UNKNOWN)
        for task in (task for play in project.playbook.plays for task in play.tasks()):
            if task.module == "set_fact" and isinstance(names := task.argument_layers[-1], Map):
                self._variables.registered |= dict.fromkeys(names, UNKNOWN)
        self._variables.found |= dict.fromkeys(
            ("packages", "services", "getent_passwd", "getent_group"), UNKNOWN
        )

    def target(self, plays: list[Play]) -> Target:
        first = declaration.connection_of(self._variables.before_connecting(plays[0] if plays else None))
        for play in plays[1:]:
            if declaration.connection_of(self._variables.before_connecting(play)) != first:
                remedy = "Set connection variables in the inventory."
                raise not_supported("connecting differently in a later play", play.origin, remedy)
        return declaration.target_of(self._host, first, self._project)

    def play(self, play: Play) -> None:
        scope = self._variables.scope(play)
        with self._mistakes.collect(), suppress(NotKnownYet):
            declaration.settings_of(scope)
        with self._mistakes.collect():
            self._gates(play, scope)
        if self._project.options.command == "rollback" and self._project.playbook.path == SITE_PLAYBOOK:
            # What is declared today, or has been deleted since, says nothing about the run to undo.
            self.privilege = Privilege.ROOT
            return
        for task in play.tasks():
            if task in play.handlers or self._project.runs(task):
                with self._mistakes.collect():
                    self._task(task, self._variables.scope(play, task))

    def _gates(self, play: Play, scope: Scope) -> None:
        try:
            gates = declaration.gates_of(scope, play, self._project)
        except NotKnownYet:
            self.gate_names.add(_ANY_NAME)
            self.privilege = Privilege.ROOT
            return
        self.gate_names |= gates.keys()
        if any(gate.arguments.become or gate.arguments.pause_services for gate in gates.values()):
            self.privilege = Privilege.ROOT

    def _task(self, task: Task, scope: Scope) -> None:
        try:
            if self._project.is_bundled(task):
                # To the roles, a declaration that names an undefined variable would look like none.
                for name in declaration.ROLE_VARIABLES:
                    with suppress(NotKnownYet):
                        scope.get(name)
            for item in items_of(task, scope):
                if item.scope.test(task.when):
                    if keywords_of(task, item.scope).become or task.confirm_within:
                        self.privilege = Privilege.ROOT
                    task.environment_for(item.scope)
                    bind(task, item.scope, self._project)
        except NotKnownYet:
            if task.become is not False or task.confirm_within or scope.raw("ansible_become"):
                self.privilege = Privilege.ROOT
