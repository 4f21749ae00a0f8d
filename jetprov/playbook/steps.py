"""Flattens the tasks, blocks, imports and roles of one play into steps."""

import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.language.mistakes import Mistakes, expect_mapping, not_supported, suggest
from jetprov.language.schema import Arguments
from jetprov.language.source import load_yaml
from jetprov.language.templating import check_templates
from jetprov.language.values import Map, Seq, Text, kind_of, merged, source_text
from jetprov.playbook import keywords
from jetprov.playbook.arguments import check_argument_names, read_arguments
from jetprov.playbook.context import Context
from jetprov.playbook.keywords import expect_list, read_flag, read_keywords, read_text
from jetprov.playbook.model import FlushHandlers, OneChange, Step, Task, tasks_in
from jetprov.playbook.roles import Role, find_role, load_role

MAX_ENTRIES = 20_000

_PREFIX = re.compile(r"^(ansible\.(builtin|legacy|posix)|community\.general|jetprov)\.")
_IMPORTS = ("import_tasks", "include_tasks", "import_role", "include_role")
_ENTRY_POINTS = ("tasks_from", "defaults_from", "vars_from", "handlers_from")
_TASK_KEYWORDS = keywords.TASK | keywords.LOOPS


def without_prefix(key: object) -> str:
    return _PREFIX.sub("", source_text(key))


class StepReader:
    def __init__(
        self, modules: Mapping[str, type[Arguments]], role_paths: Sequence[Path], mistakes: Mistakes
    ) -> None:
        self._modules = modules
        self._role_paths = role_paths
        self._mistakes = mistakes
        self._entries_read = 0
        self._roles_run: list[tuple[object, Context]] = []
        # Filled as roles are met. Every task of the play sees them, even one that comes earlier.
        self._shared_role_variables = Map()
        self.role_defaults = Map()
        self.role_handlers: dict[Path, list[Task]] = {}
        # Names of entries with a mistake, so that notifying a broken handler is not a second one.
        self.broken_names: set[str] = set()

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
            raise InputError(f"the play expands to more than {MAX_ENTRIES:,} tasks", origin, "Split it up.")
        return self._entries_read <= MAX_ENTRIES

    def _entry(self, entry: object, origin: Origin, context: Context) -> list[Step]:
        if not isinstance(entry, Map):
            remedy = "A task names a module, as in `- command: uptime`."
            raise InputError(f"a task must be a mapping, not {kind_of(entry)}", origin, remedy)
        if "block" in entry:
            return self._block(entry, origin, context)
        key = self._action_key(entry, origin, context)
        action = without_prefix(key)
        if action == "meta":
            return self._meta(entry, key, origin, context)
        if action in _IMPORTS:
            return self._import(entry, key, origin, context)
        return [self._task(entry, key, origin, context)]

    def _action_key(self, entry: Map, origin: Origin, context: Context) -> str:
        actions = {*self._modules, *_IMPORTS, "meta"}
        candidates = [key for key in entry if key not in _TASK_KEYWORDS and key != "listen"]
        found: list[str] = [key for key in candidates if without_prefix(key) in actions]
        if len(found) > 1:
            message = f"the task names two modules, {found[0]} and {found[1]}"
            raise InputError(message, entry.key_origin(found[1]), "Start the second task with `- `.")
        if found:
            return found[0]
        unknown = [key for key in candidates if not keywords.is_planned(key)]
        read_keywords(entry, _task_keywords(context), "a task", self._mistakes, skip=unknown[:1])
        if not unknown:
            raise InputError("the task names no module", origin, did_you_mean("", self._modules))
        name, where = without_prefix(unknown[0]), entry.key_origin(unknown[0])
        if name == "include":
            raise not_supported("`include`", where, "Write import_tasks.")
        remedy = suggest(name, {*actions, *_TASK_KEYWORDS, "block"}, did_you_mean("", self._modules))
        raise InputError(f"unknown module '{name}'", where, remedy)

    def _task(self, entry: Map, key: str, origin: Origin, context: Context) -> Task:
        module = without_prefix(key)
        model = self._modules[module]
        own = read_keywords(entry, _task_keywords(context), "a task", self._mistakes, skip=[key])
        arguments = read_arguments(entry[key], module, model.free_form, entry.value_origin(key))
        layers = (own["args"], arguments) if "args" in own else (arguments,)
        check_argument_names(layers, module, model, entry.key_origin(key) or origin, self._mistakes)
        loop, *more_loops = [name for name in entry if name in keywords.LOOPS] or [""]
        if more_loops:
            raise InputError("the task has two loops", entry.key_origin(more_loops[0]), "Keep one.")
        if loop and entry[loop] is None:
            raise InputError(f"`{loop}` is empty", entry.key_origin(loop), "Give it a list.")
        context = context.within(own, origin)
        name, role = own.get("name") or module, context.role_path.name if context.role_path else None
        qualified_name = (f"{role} : {name}",) if role and context.in_handlers else ()
        variables = merged(context.role_variables, context.variables, context.magic_variables)
        return Task(
            name=name,
            module=module,
            origin=origin,
            argument_layers=layers,
            free_form=model.free_form,
            when=context.when,
            loop=own.get(loop),
            loop_flattens=loop == "with_items",
            register=own.get("register"),
            listen=own.get("listen", ()) + qualified_name,
            tags=context.tags,
            changed_when=own.get("changed_when"),
            failed_when=own.get("failed_when"),
            undo=own.get("undo"),
            environment=context.environment,
            role=role,
            role_defaults=context.role_defaults,
            variables=ChainMap(variables, self._shared_role_variables),
            parameters=context.parameters,
            search_path=context.search_path,
            **own.get("loop_control", {}),
            **context.settings,
        )

    def _block(self, entry: Map, origin: Origin, context: Context) -> list[Step]:
        own = read_keywords(entry, keywords.BLOCK, "a block", self._mistakes)
        steps = self.tasks(own.get("block", Seq()), context.within(own, origin))
        if not own.get("one_change"):
            return steps
        for step in steps:
            if isinstance(step, FlushHandlers):
                remedy = "Move it below the block, or restart the service with a task."
                raise InputError("handlers cannot be flushed inside `one_change`", step.origin, remedy)
        tasks = list(tasks_in(steps))
        return [OneChange(own.get("name") or tasks[0].name, tasks)] if tasks else []

    def _meta(self, entry: Map, key: str, origin: Origin, context: Context) -> list[Step]:
        read_keywords(entry, ("name", "tags"), "a meta task", self._mistakes, skip=[key, "when"])
        if "when" in entry:
            raise not_supported("`when` on a meta task", entry.key_origin("when"))
        action = read_text(entry[key], "`meta`", entry.value_origin(key))
        if action not in ("flush_handlers", "noop"):
            raise not_supported(f"`meta: {action}`", origin, did_you_mean(action, ("flush_handlers", "noop")))
        if context.in_handlers:
            raise InputError("a handler cannot be a meta task", origin)
        return [FlushHandlers(origin)] if action == "flush_handlers" else []

    def _import(self, entry: Map, key: str, origin: Origin, context: Context) -> list[Step]:
        action = without_prefix(key)
        loops = [name for name in entry if name in keywords.LOOPS or name == "loop_control"]
        own = read_keywords(entry, keywords.INHERITED | {"name"}, action, self._mistakes, skip=[key, *loops])
        if loops:
            remedy = "Put the loop on the tasks inside."
            raise not_supported(f"a loop over {action}", entry.key_origin(loops[0]), remedy)
        is_role, is_include = action.endswith("_role"), action.startswith("include_")
        if is_include:
            context = replace(context, parameters=merged(context.parameters, own.pop("vars", {})))
        options = self._import_options(entry, key, is_role)
        applied = expect_mapping(options.get("apply"), "`apply`", options.key_origin("apply"))
        context = context.within(own, origin)
        context = context.within(
            read_keywords(applied, keywords.INHERITED, "`apply`", self._mistakes), origin
        )
        names = {
            option: read_text(options[option], f"`{option}`", options.value_origin(option))
            for option in ("name", "file", *_ENTRY_POINTS)
            if option in options
        }
        if not is_role:
            return self._task_file(context.find_file(names["file"], "tasks"), origin, context)
        path = find_role(names.pop("name"), context, self._role_paths)
        entry_points: dict[str, str] = {
            option.removesuffix("_from"): Text(context.literal(name), origin)
            for option, name in names.items()
        }
        shared = read_flag(options.get("public", not is_include), "`public`", options.value_origin("public"))
        return self._role(load_role(path, entry_points, self._mistakes), origin, context, shared)

    def _import_options(self, entry: Map, key: str, is_role: bool) -> Map:
        action, value, origin = without_prefix(key), entry[key], entry.value_origin(key)
        target = "name" if is_role else "file"
        if isinstance(value, str) and "=" not in value:
            return Map({target: value}, origin)
        options = expect_mapping(read_arguments(value, action, None, origin), action, origin)
        accepted = (target, "apply", *((*_ENTRY_POINTS, "public") if is_role else ()))
        for option in options:
            if option not in accepted:
                remedy = did_you_mean(source_text(option), accepted)
                raise InputError(f"{action}: unknown argument '{option}'", options.key_origin(option), remedy)
        if target not in options:
            raise InputError(f"{action}: '{target}' is required", origin, "Add it.")
        return options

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
        own = read_keywords(
            entry, keywords.INHERITED, "a role", self._mistakes, [*parameters, "role", "name"]
        )
        role = load_role(find_role(name, context, self._role_paths), {}, self._mistakes)
        context = replace(context.within(own, origin), parameters=merged(context.parameters, parameters))
        identity = (role.path.resolve(), parameters, own.get("vars"), own.get("tags"))
        if not role.allows_duplicates and self._has_run(identity, context):
            return []
        steps = self._role(role, origin, context, shared)
        self._roles_run.append((identity, context))
        return steps

    def _has_run(self, identity: object, context: Context) -> bool:
        """Whether an earlier use of the role runs whenever this one would."""
        return any(
            identity == earlier and set(then.when) <= set(context.when) and then.tags >= context.tags
            for earlier, then in self._roles_run
        )

    def _role(self, role: Role, origin: Origin | None, context: Context, shared: bool) -> list[Step]:
        context = replace(
            context,
            role_path=role.path,
            role_defaults=merged(context.role_defaults, role.defaults),
            role_variables=merged(context.role_variables, role.variables),
        )
        steps: list[Step] = []
        if role.meta_file and role.dependencies:
            steps += self.roles(role.dependencies, context.reading(role.meta_file, origin), shared)
        inherited = [task.role_defaults for task in tasks_in(steps)]
        context = replace(context, role_defaults=merged(*inherited, context.role_defaults))
        if shared:
            self.role_defaults = merged(self.role_defaults, role.defaults)
            self._shared_role_variables.update(role.variables)
        if role.handlers_file:
            with self._mistakes.collect():
                handlers = self._task_file(role.handlers_file, origin, _for_handlers(context))
                self.role_handlers[role.handlers_file.resolve()] = list(tasks_in(handlers))
        return steps + (self._task_file(role.tasks_file, origin, context) if role.tasks_file else [])


def _task_keywords(context: Context) -> frozenset[str]:
    return _TASK_KEYWORDS | {"listen"} if context.in_handlers else _TASK_KEYWORDS


def _for_handlers(context: Context) -> Context:
    """A handler runs because it was notified, whatever the conditions and tags around its role."""
    settings: dict[str, Any] = {key: value for key, value in context.settings.items() if key != "notify"}
    return replace(context, when=(), tags=frozenset(), settings=settings, in_handlers=True)
