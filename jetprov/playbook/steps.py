"""Reads the tasks, blocks, imports, includes and roles of one play as steps."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from jetprov.errors import InputError, Origin
from jetprov.parsing.arguments import Arguments
from jetprov.parsing.error_collector import Mistakes, expect_mapping, not_supported
from jetprov.parsing.values import Located, Map, Seq, Text, kind_of, merged, origin_of, source_text
from jetprov.parsing.yaml_loader import load_yaml
from jetprov.playbook import actions, keywords
from jetprov.playbook.actions import without_prefix
from jetprov.playbook.context import Context, NotFound
from jetprov.playbook.includes import include_options, names_among, with_pairs_as_vars
from jetprov.playbook.keywords import expect_list, read_flag, read_keywords, read_text
from jetprov.playbook.model import (
    ROLE_FLAG,
    Attempt,
    FlushHandlers,
    Include,
    OneChange,
    Step,
    Task,
    steps_in,
    tasks_in,
)
from jetprov.playbook.roles import Role, find_role, load_role
from jetprov.playbook.tasks import TaskReader
from jetprov.templating.scope import check_templates

__all__ = ["MAX_ENTRIES", "StepReader", "without_prefix"]

MAX_ENTRIES = 20_000
_ROLE_NUMBERS = count()


class StepReader:
    def __init__(
        self,
        modules: Mapping[str, type[Arguments]],
        role_paths: Sequence[Path],
        mistakes: Mistakes,
        warnings: list[InputError] | None = None,
    ) -> None:
        self._modules = modules
        self._role_paths = role_paths
        self._reader = TaskReader(modules, mistakes, [] if warnings is None else warnings)
        self._entries_read = 0
        self._roles_run: list[tuple[object, Context]] = []
        self._reading_late = threading.Lock()
        self.role_defaults = Map()
        self.role_handlers: dict[Path, list[Task]] = {}
        # Names of entries with a mistake, so that notifying a broken handler is not a second one.
        self.broken_names: set[str] = set()
        # Told of the steps of an include that was read only when a host reached it.
        self.on_late_steps: Callable[[list[Step]], None] = lambda _: None

    @property
    def _mistakes(self) -> Mistakes:
        return self._reader.mistakes

    def tasks(self, entries: Seq, context: Context) -> list[Step]:
        steps: list[Step] = []
        for index, entry in enumerate(entries):
            origin = entries.item_origin(index) or Origin(str(context.files[-1]))
            try:
                steps += self._entry(entry, origin, context) if self._has_room(origin) else []
            except InputError as error:
                self._mistakes.add(error)
                self.broken_names.add(source_text(entry.get("name")) if isinstance(entry, Map) else "")
        return steps

    def handlers(self, entries: Seq, context: Context) -> list[Task]:
        return list(tasks_in(self.tasks(entries, _for_handlers(context))))

    def roles(self, entries: Seq, context: Context, shared: bool = True) -> list[Step]:
        steps: list[Step] = []
        for index, entry in enumerate(entries):
            origin = entries.item_origin(index)
            with self._mistakes.collect():
                steps += self._listed_role(entry, origin, context, shared) if self._has_room(origin) else []
        return steps

    def _has_room(self, origin: Origin | None) -> bool:
        self._entries_read += 1
        if self._entries_read == MAX_ENTRIES + 1:
            raise _too_many(origin)
        return self._entries_read <= MAX_ENTRIES

    def _keywords(self, entry: Map, allowed: frozenset[str], what: str, *skip: str) -> dict[str, Any]:
        return read_keywords(entry, allowed, what, self._mistakes, skip, self._reader.warnings)

    def _entry(self, entry: object, origin: Origin, context: Context) -> list[Step]:
        if not isinstance(entry, Map):
            remedy = "A task names a module, as in `- command: uptime`."
            raise InputError(f"a task must be a mapping, not {kind_of(entry)}", origin, remedy)
        if entry.keys() & {"block", "rescue", "always"}:
            return self._block(entry, origin, context)
        entry = actions.spelt_out(entry)
        key = actions.action_key(entry, self._modules)
        if key is None:
            self._reader.keywords(entry, None, context)
            raise actions.no_module(origin, self._modules)
        action = without_prefix(key)
        if action == "meta" and entry[key] == "flush_handlers":
            return [self._flush(entry, key, origin, context)]
        if action in actions.INCLUDES:
            return self._include(entry, key, origin, context)
        return [self._reader.task(entry, key, origin, context)]

    def _block(self, entry: Map, origin: Origin, context: Context) -> list[Step]:
        own = self._keywords(entry, keywords.BLOCK, "a block")
        if "block" not in entry:
            raise InputError("`rescue` and `always` need a `block`", origin, "Indent them as far as it.")
        context = context.within(own, origin)
        steps = self.tasks(own.get("block", Seq()), context.conditional() if own.get("rescue") else context)
        if own.get("one_change"):
            steps = _as_one_change(own.get("name"), steps)
            self._reader.warnings.extend(_barriers_within(steps))
        rescue = self.tasks(own.get("rescue", Seq()), context.conditional())
        always = self.tasks(own.get("always", Seq()), context)
        if not rescue and not always:
            return steps
        if context.in_handlers:
            raise not_supported("`rescue` or `always` among handlers", origin)
        return [Attempt(steps, rescue, always)]

    def _flush(self, entry: Map, key: str, origin: Origin, context: Context) -> Step:
        own = self._keywords(entry, keywords.INHERITED | {"name"}, "a meta task", key)
        if context.in_handlers:
            raise InputError("a handler cannot flush the handlers", origin)
        task = self._reader.bare("meta", entry, own, origin, context.within(own, origin))
        return FlushHandlers(origin, task)

    def _include(self, entry: Map, key: str, origin: Origin, context: Context) -> list[Step]:
        action, loops = without_prefix(key), keywords.loops_in(entry)
        if action == "include":
            remedy = "Write import_tasks, or include_tasks where it loops or its name has a variable."
            self._reader.warnings.append(InputError("Ansible has dropped `include`", origin, remedy))
            entry = with_pairs_as_vars(entry, key)
        if loops and action.startswith("import_"):
            remedy = f"Write {action.replace('import_', 'include_')}."
            raise InputError(f"{action} cannot loop", entry.key_origin(min(loops)), remedy)
        allowed = keywords.INHERITED | loops | {"name", "args", "loop_control"}
        own = self._keywords(entry, allowed | ({"listen"} if context.in_handlers else set()), action, key)
        options = include_options(entry, key, own.get("args"))
        names = names_among(options)
        applied = expect_mapping(options.get("apply"), "`apply`", options.key_origin("apply"))
        is_dynamic = action.startswith("include_")
        shared = read_flag(options.get("public", not is_dynamic), "`public`", options.value_origin("public"))
        if not action.startswith("import_"):
            context = replace(context, parameters=merged(context.parameters, own.pop("vars", {})))
        task = self._reader.bare(action, entry, own, origin, context.within(own, origin))
        stays_outside = ("when", "tags") if is_dynamic and not context.in_handlers else ()
        inner = context.within({key: value for key, value in own.items() if key not in stays_outside}, origin)
        inner = inner.within(self._keywords(applied, keywords.INHERITED, "`apply`"), origin)
        if context.in_handlers:
            if loops:
                raise not_supported(f"a loop over {action} among handlers", origin)
            inner = replace(inner, listen=(*task.listen, *([task.name] if "name" in own else [])))
        elif is_dynamic or (action == "include" and (loops or not inner.fixed(names))):
            inner = inner.conditional() if task.when or loops else inner
            inner = replace(inner, include_tags=inner.include_tags | task.tags)
            return [self._dynamic(task, names, inner, shared)]
        return self._expand(
            {option: inner.literal(name) for option, name in names.items()}, origin, inner, shared
        )

    def _dynamic(self, task: Task, names: dict[str, str], context: Context, shared: bool) -> Include:
        """Read now where that can be done, so that its mistakes are found before any board is touched."""
        roles_so_far, roles_before = self._roles_run, len(self._roles_run)

        @cache
        def read_late(*chosen: str) -> list[Step]:
            with self._reading_late:
                self._reader.mistakes = Mistakes()
                located = {
                    key: Located(name, origin_of(names[key])) for key, name in zip(names, chosen, strict=True)
                }
                # The whole play has been read by now, but the roles below the include have not run.
                whole_play, self._roles_run = self._roles_run, roles_so_far[:roles_before]
                try:
                    inside = context.including(chosen).conditional()
                    steps = self._expand(located, task.origin, inside, shared)
                finally:
                    self._roles_run = whole_play
                self.on_late_steps(steps)
                self._mistakes.raise_any()
                if self._entries_read > MAX_ENTRIES:
                    raise _too_many(task.origin)
                return steps

        steps = None
        try:
            fixed = context.fixed(names)
            if fixed and not context.comes_round(tuple(fixed.values())):
                steps = self._expand(fixed, task.origin, context.including(tuple(fixed.values())), shared)
        except NotFound as absent:
            if not context.is_conditional:
                raise
            self._reader.warnings.append(absent)
        return Include(task, names, steps, read_late)

    def _expand(self, names: Mapping[str, str], origin: Origin, context: Context, shared: bool) -> list[Step]:
        if "file" in names:
            return self._task_file(context.find_file(names["file"], "tasks"), origin, context)
        path = find_role(names["name"], context, self._role_paths)
        entry_points = {option.removesuffix("_from"): names[option] for option in names if option != "name"}
        return self._role(load_role(path, entry_points, self._mistakes), origin, context, shared)

    def _task_file(self, path: Path, origin: Origin | None, context: Context) -> list[Step]:
        context = context.reading(path, origin)
        return self.tasks(expect_list(load_yaml(path), "a file of tasks", Origin(str(path), 1)), context)

    def _listed_role(
        self, entry: object, origin: Origin | None, context: Context, shared: bool
    ) -> list[Step]:
        entry = entry if isinstance(entry, Map) else Map({"role": entry}, origin)
        name_key = "role" if "role" in entry else "name"
        if name_key not in entry:
            raise InputError("the entry names no role", origin, "Write `- NAME`, or `- role: NAME`.")
        name = read_text(entry[name_key], "a role's name", entry.value_origin(name_key))
        parameters = Map()
        for key, value in entry.items():
            if key not in {*keywords.INHERITED, "role", "name"} and not keywords.is_planned(key):
                parameters.put(key, value, entry.key_origin(key), entry.value_origin(key))
        check_templates(parameters)
        own = self._keywords(entry, keywords.INHERITED, "a role", *parameters, "role", "name")
        role = load_role(find_role(name, context, self._role_paths), {}, self._mistakes)
        context = replace(context.within(own, origin), parameters=merged(context.parameters, parameters))
        identity = (role.path.resolve(), parameters, own.get("vars"), own.get("tags"))
        has_run = any(identity == earlier and then.covers(context) for earlier, then in self._roles_run)
        if has_run and not role.allows_duplicates:
            return []
        steps = self._role(role, origin, context, shared)
        self._roles_run.append((identity, context))
        return steps

    def _role(self, role: Role, origin: Origin | None, context: Context, shared: bool) -> list[Step]:
        context = replace(
            context,
            role_path=role.path,
            role_names=(*context.role_names, role.name),
            collections=role.collections,
            role_defaults=merged(context.role_defaults, role.defaults),
            role_variables=merged(context.role_variables, role.variables),
        )
        if role.specification:
            self._reader.warnings.append(
                InputError("a role's argument_specs are not checked", role.specification)
            )
        steps: list[Step] = []
        if role.meta_file and role.dependencies:
            steps += self.roles(role.dependencies, context.reading(role.meta_file, origin), shared)
        inherited = [task.role_defaults for task in tasks_in(steps)]
        context = replace(context, role_defaults=merged(*inherited, context.role_defaults))
        if shared:
            for name, value in role.defaults.items():
                self.role_defaults.put(
                    name, value, role.defaults.key_origin(name), role.defaults.value_origin(name)
                )
            self._reader.shared_role_variables.update(role.variables)
        if role.handlers_file:
            with self._mistakes.collect():
                handlers = self._task_file(role.handlers_file, origin, _for_handlers(context))
                self.role_handlers[role.handlers_file.resolve()] = list(tasks_in(handlers))
        if role.tasks_file is None:
            return steps
        if role.may_end_early:
            flag = f"_role_{next(_ROLE_NUMBERS)}_has_ended"
            context = replace(context, variables=merged(context.variables, {ROLE_FLAG: flag}))
            if context.included:
                # An include may come round again.
                begins = replace(context, when=(), tags=frozenset({"always"}), settings={})
                begins = replace(begins, variables=merged(begins.variables, {"_role_begins": True}))
                task = self._reader.bare("meta", Map(), {}, Origin(str(role.tasks_file)), begins)
                steps.append(replace(task, argument_layers=(Map({"action": "end_role"}),)))
            context = replace(context, when=(Text(f"not ({flag} | default(false))"), *context.when))
        return steps + self._task_file(role.tasks_file, origin, context)


def _too_many(origin: Origin | None) -> InputError:
    return InputError(f"the play expands to more than {MAX_ENTRIES:,} tasks", origin, "Split it up.")


def _as_one_change(name: str | None, steps: list[Step]) -> list[Step]:
    for step in steps_in(steps):
        if isinstance(step, FlushHandlers):
            remedy = "Move it below the block, or restart the service with a task."
            raise InputError("handlers cannot be flushed inside `one_change`", step.origin, remedy)
    tasks = list(tasks_in(steps))
    return [OneChange(name or (tasks[0].name if tasks else "block"), tasks, steps)] if steps else []


def _barriers_within(steps: list[Step]) -> Iterator[InputError]:
    for earlier, task in pairwise(tasks_in(steps)):
        if task.run_once and not earlier.run_once:
            message = "all boards make the first part of this `one_change` and wait here, with no canary"
            yield InputError(message, task.origin, "Move the task above or below the block.")


def _for_handlers(context: Context) -> Context:
    """A handler runs because it was notified, whatever the conditions and tags around its role."""
    settings: dict[str, Any] = {key: value for key, value in context.settings.items() if key != "notify"}
    return replace(
        context, when=(), tags=frozenset(), settings=settings, in_handlers=True, under_condition=True
    )
