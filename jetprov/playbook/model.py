"""A playbook once it is loaded: roles and imports are gone, and their keywords are in each task."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from jetprov.bridge.installations import ModuleInfo
from jetprov.errors import InputError, Origin
from jetprov.parsing.error_collector import expect_mapping
from jetprov.parsing.values import Map, Text, kind_of, merged, origin_of, source_text
from jetprov.playbook import path_variables
from jetprov.templating.scope import Scope, UndefinedVariable, is_template

# Where a lookup that feeds a loop looks first, by the module of its task.
_LOOKUP_FOLDERS = {"include_vars": "vars", "template": "templates", "include_tasks": "tasks"}
# In a role that uses `meta: end_role`: the name of the variable that says whether it has ended.
ROLE_FLAG = "_role_flag"
_FACT_PREFIXES = {
    "include_vars": "",
    "package_facts": "packages",
    "service_facts": "services",
    "getent": "getent_",
}


class Expression(str):
    """An argument that the user wrote out as a bare expression. No value that a template gives is one."""


class _Becoming:
    become: object
    become_user: object | None

    def user_in(self, scope: Scope) -> str | None:
        """The user that it becomes, if any. A host's variables win over the keywords."""
        if not scope.flag(scope.raw("ansible_become") if "ansible_become" in scope else self.become):
            return None
        return source_text(scope.get("ansible_become_user") or scope.render(self.become_user) or "root")


@dataclass(frozen=True, kw_only=True, eq=False)
class Task(_Becoming):
    name: str
    module: str
    origin: Origin
    # `args:` and then the module's own value. Each is a Map, or a template that gives one.
    argument_layers: tuple[object, ...] = ()
    free_form: str | None = None
    when: tuple[object, ...] = ()
    loop: object | None = None
    loop_flattens: bool = False
    # The NAME of `with_NAME`.
    loop_lookup: str | None = None
    loop_var: str = "item"
    index_var: str | None = None
    extended: bool = False
    pause: object = 0
    break_when: tuple[object, ...] | None = None
    until: tuple[object, ...] | None = None
    retries: object | None = None
    delay: object = 5
    async_seconds: object | None = None
    poll: object = 15
    delegate_to: object | None = None
    delegate_facts: bool = False
    connection: str | None = None
    remote_user: object | None = None
    run_once: object = False
    any_errors_fatal: object = False
    ignore_unreachable: object = False
    diff: bool | None = None
    # A board holds it while it runs this task's steps.
    throttle: AbstractContextManager[object] = field(default_factory=nullcontext)
    # Of a task whose module jetprov lacks: what it fails with, and whether a host can avoid it.
    unsupported: InputError | None = None
    is_conditional: bool = False
    # Arguments that its module lacks, under a condition that may keep every host away.
    fault: InputError | None = None
    # Of a task that goes to Ansible: its module there.
    bridged: ModuleInfo | None = None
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
            if isinstance(layer, Map) and any(map(is_template, layer)):
                layer = Map({scope.render(name): value for name, value in layer.items()}, layer.origin)
            value, origin = scope.render(layer), origin_of(layer)
            if self.free_form and value is not None and not isinstance(value, Map):
                value = Map({self.free_form: value}, origin)
            layers.append(expect_mapping(value, f"the arguments of {self.module}", origin))
        # Where `{{ item }}` gives the arguments, a missing one is missing from the item.
        is_indirect = bool(layers) and isinstance(self.argument_layers[-1], Text)
        arguments = merged(*layers, origin=(layers[-1].origin if is_indirect else None) or self.origin)
        path_variables.expand(arguments, self, scope)
        return arguments

    def items(self, scope: Scope) -> list[object] | None:
        if self.loop is None:
            return None
        try:
            if self.loop_lookup:
                return scope.loop(self.loop_lookup, self.loop, _LOOKUP_FOLDERS.get(self.module, "files"))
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

    @property
    def set_names(self) -> list[str]:
        """The variables that it may set, as far as they are written out."""
        layers = [
            layer for layer in self.argument_layers if self.module == "set_fact" and isinstance(layer, Map)
        ]
        flag = (
            self.variables.get(ROLE_FLAG)
            if self.module == "meta" and self.says("action") == "end_role"
            else None
        )
        return [
            *map(str, filter(None, [self.register, flag])),
            *(str(name) for layer in layers for name in layer),
        ]

    @property
    def fact_prefix(self) -> str | None:
        """How the names of any other variables that it may set begin."""
        if self.module == "set_fact":
            written = all(isinstance(layer, Map) for layer in self.argument_layers)
            return None if written and all(map(str.isidentifier, self.set_names)) else ""
        return "" if self.bridged and self.bridged.sets_facts else _FACT_PREFIXES.get(self.module)

    @property
    def ends_play(self) -> bool:
        return self.module == "meta" and self.says("action") in ("end_host", "end_batch", "end_play")

    def says(self, argument: str) -> str:
        """An argument as it was written, or nothing."""
        return str(
            merged(*(layer for layer in self.argument_layers if isinstance(layer, Map))).get(argument, "")
        )

    def _is_ruled_out(self, scope: Scope) -> bool:
        """Lets `when: names is defined` guard `loop: "{{ names }}"`."""
        try:
            return not scope.test(self.when)
        except UndefinedVariable:
            return False

    def environment_for(self, scope: Scope) -> dict[str, str]:
        layers = [
            expect_mapping(part, "`environment`", origin_of(one))
            for one in self.environment
            for part in _as_list(scope.render(one))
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
    # The same with their includes and rescues, where there are any.
    body: Sequence["Step"] = ()

    @property
    def steps(self) -> Sequence["Step"]:
        return self.body or self.tasks


@dataclass(frozen=True)
class FlushHandlers:
    """The point at which the handlers notified so far run."""

    origin: Origin | None = None
    # The name, tags and conditions of one that the user wrote.
    task: Task | None = None


@dataclass(frozen=True)
class Attempt:
    """A block with `rescue` or `always`."""

    block: list["Step"]
    rescue: list["Step"]
    always: list["Step"]


@dataclass(frozen=True, eq=False)
class Include:
    """`include_tasks` or `include_role`, which each host takes or leaves when it gets there."""

    # Its name, tags, conditions and loop.
    task: Task
    names: Mapping[str, str]
    # None where they can be read only once a host has given the names.
    steps: list["Step"] | None
    read: Callable[..., list["Step"]]

    def steps_for(self, scope: Scope) -> list["Step"]:
        if self.steps is not None:
            return self.steps
        return self.read(*(source_text(scope.render(name)) for name in self.names.values()))


Step = Task | OneChange | FlushHandlers | Attempt | Include


def steps_in(steps: Sequence[Step]) -> Iterator[Step]:
    """Each, followed by those inside it that have been read."""
    for step in steps:
        yield step
        if isinstance(step, Attempt):
            yield from steps_in([*step.block, *step.rescue, *step.always])
        elif isinstance(step, OneChange | Include):
            yield from steps_in(step.steps or ())


def tasks_in(steps: Sequence[Step]) -> Iterator[Task]:
    return (step for step in steps_in(steps) if isinstance(step, Task))


def entries_in(steps: Sequence[Step]) -> Iterator[Task]:
    """The tasks, and what the user wrote as tasks: includes and flushes."""
    for step in steps_in(steps):
        task = step.task if isinstance(step, Include | FlushHandlers) else step
        if isinstance(task, Task):
            yield task


def listed_in(steps: Sequence[Step]) -> Iterator[Task]:
    """What --list-tasks shows. As in Ansible, that is neither a rescue nor the inside of an include."""
    for step in steps:
        if isinstance(step, Attempt | OneChange):
            yield from listed_in(step.block if isinstance(step, Attempt) else step.steps)
        elif task := step if isinstance(step, Task) else step.task:
            yield task


def reads_late(steps: Sequence[Step]) -> bool:
    """Whether there may be more tasks than have been read."""
    return any(isinstance(step, Include) and step.steps is None for step in steps_in(steps))


@dataclass(frozen=True)
class Prompt:
    name: str
    question: str
    default: object
    private: bool
    confirm: bool
    origin: Origin | None


# One of `vars_files`, given the variables so far.
VariablesFile = Callable[[Scope], Map]


@dataclass(frozen=True, eq=False)
class Play(_Becoming):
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
    force_handlers: bool = False
    any_errors_fatal: object = False
    connection: str | None = None
    remote_user: object | None = None
    prompts: Sequence[Prompt] = ()
    # Those of `vars_files` that each host reads for itself.
    late_files: Sequence[VariablesFile] = ()
    become: object = False
    become_user: object | None = None
    gather_facts: object = True
    port: object | None = None

    def tasks(self) -> Iterator[Task]:
        """Every task of the steps, and then the handlers."""
        yield from tasks_in(self.steps)
        yield from self.handlers


@dataclass(frozen=True)
class Playbook:
    path: Path
    plays: list[Play]
    # What works, and should be written otherwise.
    warnings: list[InputError] = field(default_factory=list)
    # Tasks that cannot run, and that no host is expected to reach.
    unreached: set[Task] = field(default_factory=set)

    @cached_property
    def set_names(self) -> frozenset[str]:
        return frozenset(name for play in self.plays for task in play.tasks() for name in task.set_names)

    @cached_property
    def sets_any_name(self) -> bool:
        """Whether a task may set variables beyond `set_names`."""
        tasks = (task for play in self.plays for task in play.tasks())
        return any(task.fact_prefix is not None for task in tasks) or any(
            reads_late(play.steps) for play in self.plays
        )

    @cached_property
    def registered_names(self) -> frozenset[str]:
        return frozenset(task.register for play in self.plays for task in play.tasks() if task.register)
