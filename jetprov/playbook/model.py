"""A playbook once it is loaded: roles, blocks and imports are gone, and their keywords are in each task."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.language.mistakes import expect_mapping
from jetprov.language.templating import Scope, UndefinedVariable
from jetprov.language.values import Map, Text, kind_of, merged, origin_of, source_text


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    name: str
    module: str
    origin: Origin
    # `args:` and then the module's own value. Each is a Map, or a template that gives one.
    argument_layers: tuple[object, ...] = ()
    free_form: str | None = None
    when: tuple[object, ...] = ()
    loop: object | None = None
    loop_flattens: bool = False
    loop_var: str = "item"
    label: object | None = None
    register: str | None = None
    notify: tuple[str, ...] = ()
    listen: tuple[str, ...] = ()
    tags: frozenset[str] = frozenset()
    become: object = False
    become_user: object | None = None
    changed_when: tuple[object, ...] | None = None
    failed_when: tuple[object, ...] | None = None
    ignore_errors: object = False
    # From the play inwards, in the form of `argument_layers`.
    environment: tuple[object, ...] = ()
    gates: bool = True
    check_mode: bool | None = None
    timeout: float | None = None
    no_log: bool = False
    # A shell command that undoes the task.
    undo: object | None = None
    confirm_within: float | None = None
    role: str | None = None
    role_defaults: Mapping[str, object] = field(default_factory=dict)
    variables: Mapping[str, object] = field(default_factory=dict)
    parameters: Mapping[str, object] = field(default_factory=dict)
    search_path: tuple[Path, ...] = ()

    def arguments(self, scope: Scope) -> Map:
        layers = []
        for layer in self.argument_layers:
            value, origin = scope.render(layer), origin_of(layer)
            if self.free_form and value is not None and not isinstance(value, Map):
                value = Map({self.free_form: value}, origin)
            layers.append(expect_mapping(value, f"the arguments of {self.module}", origin))
        # Where `{{ item }}` gives the arguments, a missing one is missing from the item.
        is_indirect = bool(layers) and isinstance(self.argument_layers[-1], Text)
        return merged(*layers, origin=(layers[-1].origin if is_indirect else None) or self.origin)

    def items(self, scope: Scope) -> list[object] | None:
        if self.loop is None:
            return None
        try:
            value = scope.render(self.loop)
        except UndefinedVariable:
            if self._is_ruled_out(scope):
                return []
            raise
        if self.loop_flattens:
            return [inner for item in _as_list(value) for inner in _as_list(item)]
        if not isinstance(value, list):
            remedy = "Convert it with `| dict2items`." if isinstance(value, Map) else "Write it as a list."
            origin = origin_of(value) or origin_of(self.loop) or self.origin
            raise InputError(f"`loop` needs a list, not {kind_of(value)}", origin, remedy)
        return value

    def _is_ruled_out(self, scope: Scope) -> bool:
        """Lets `when: names is defined` guard `loop: "{{ names }}"`."""
        try:
            return not scope.test(self.when)
        except UndefinedVariable:
            return False

    def environment_for(self, scope: Scope) -> dict[str, str]:
        layers = [
            expect_mapping(scope.render(one), "`environment`", origin_of(one)) for one in self.environment
        ]
        return {
            str(name): str(value) if isinstance(value, bool) else source_text("" if value is None else value)
            for name, value in merged(*layers).items()
        }

    def selected(self, tags: Collection[str], skip_tags: Collection[str]) -> bool:
        names = self.tags or {"untagged"}
        if "never" not in names:
            names = names | ({"all", "tagged"} if self.tags else {"all"})
        wanted = "always" in names or not names.isdisjoint(tags or {"all"})
        if "all" in skip_tags:
            return wanted and "always" in names and "always" not in skip_tags
        return wanted and names.isdisjoint(skip_tags)


def _as_list(value: object) -> list[object]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class OneChange:
    """Tasks that are gated, and undone, together."""

    name: str
    tasks: list[Task]


@dataclass(frozen=True)
class FlushHandlers:
    """The point at which the handlers notified so far run."""

    origin: Origin | None = None


Step = Task | OneChange | FlushHandlers


def tasks_in(steps: list[Step]) -> Iterator[Task]:
    for step in steps:
        if isinstance(step, Task):
            yield step
        elif isinstance(step, OneChange):
            yield from step.tasks


@dataclass(frozen=True, eq=False)
class Play:
    name: str
    hosts: Text
    origin: Origin
    variables: Mapping[str, object]
    role_defaults: Mapping[str, object]
    gates: object
    steps: list[Step]
    handlers: list[Task]
    serial: object = None
    max_fail_percentage: object = None

    def tasks(self) -> Iterator[Task]:
        """Every task of the steps, and then the handlers."""
        yield from tasks_in(self.steps)
        yield from self.handlers


@dataclass(frozen=True)
class Playbook:
    path: Path
    plays: list[Play]

    @property
    def registered_names(self) -> frozenset[str]:
        return frozenset(task.register for play in self.plays for task in play.tasks() if task.register)
