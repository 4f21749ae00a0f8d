"""Reads one task: its keywords, its loop and its module's arguments."""

import threading
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from jetprov.bridge.installations import ModuleInfo, how_to_get
from jetprov.errors import InputError, Origin, each_error
from jetprov.parsing.arguments import Arguments
from jetprov.parsing.error_collector import Mistakes
from jetprov.parsing.values import Map, Text, merged
from jetprov.playbook import bridging, keywords
from jetprov.playbook.actions import refuse_typo, without_prefix
from jetprov.playbook.arguments import (
    check_argument_names,
    read_arguments,
    unknown_arguments,
    with_expressions,
)
from jetprov.playbook.context import Context
from jetprov.playbook.keywords import read_keywords
from jetprov.playbook.model import Task
from jetprov.playbook.path_variables import as_templates
from jetprov.templating.scope import check_templates

_OF_THE_TASK_ALONE = ("register", "changed_when", "failed_when", "undo", "until", "retries", "delay", "poll")
_OF_THE_CONNECTION = ("ansible_host", "ansible_port", "ansible_user", "ansible_password", "ansible_ssh_pass")


@dataclass
class TaskReader:
    modules: Mapping[str, type[Arguments]]
    mistakes: Mistakes
    warnings: list[InputError]
    # Filled as roles are met. Every task of the play sees them, even one that comes earlier.
    shared_role_variables: Map = field(default_factory=Map)

    def keywords(self, entry: Map, key: str | None, context: Context) -> dict[str, Any]:
        allowed = keywords.TASK | keywords.loops_in(entry) | ({"listen"} if context.in_handlers else set())
        return read_keywords(entry, allowed, "a task", self.mistakes, [key], self.warnings)

    def task(self, entry: Map, key: str, origin: Origin, context: Context) -> Task:
        module, own = without_prefix(key), self.keywords(entry, key, context)
        context = context.within(own, origin)
        if module not in self.modules or bridging.is_overridden(key):
            if info := bridging.find(key, context.collections):
                return self._bridged(info, entry, key, own, origin, context)
            return self._unsupported(entry, key, own, origin, context)
        model = self.modules[module]
        layers = self._layers(entry, key, own, context, model.free_form)
        if info := bridging.for_arguments(key, unknown_arguments(layers, model)):
            return self._bridged(info, entry, key, own, origin, context)
        if bridging.UNDO_FILES in own:
            message = f"`undo_files` is for Ansible's modules, and jetprov runs {module} itself"
            raise InputError(message, entry.key_origin(bridging.UNDO_FILES), "Remove it, or write `undo:`.")
        layers = tuple(as_templates(with_expressions(layer, model), module) for layer in layers)
        fault = self._check_names(layers, module, entry.key_origin(key) or origin, context)
        if "delegate_to" not in own:
            self._warn_of_connection(own.get("vars"))
            self._warn_of_connection(layers[-1] if module == "set_fact" else None)
        task = self.bare(module, entry, own, origin, context)
        task = replace(task, argument_layers=layers, free_form=model.free_form, fault=fault)
        asks = module == "pause" and not task.says("seconds") and not task.says("minutes")
        # The first host decides for all.
        return (
            replace(task, run_once=True)
            if asks or (task.ends_play and task.says("action") != "end_host")
            else task
        )

    def _check_names(
        self, layers: tuple[object, ...], module: str, origin: Origin, context: Context
    ) -> InputError | None:
        """Under a condition, an unknown argument that is no near miss is returned, to be judged later."""
        found = Mistakes()
        check_argument_names(layers, module, self.modules[module], origin, found)
        try:
            found.raise_any()
        except InputError as fault:
            if context.is_conditional and all(one.remedy.startswith("Choose") for one in each_error(fault)):
                return fault
            self.mistakes.add(fault)
        return None

    def _layers(
        self, entry: Map, key: str, own: Mapping[str, Any], context: Context, free_form: str | None
    ) -> tuple[object, ...]:
        module = without_prefix(key)
        short = module.rpartition(".")[2]
        defaults = [
            value
            for name, value in context.module_defaults.items()
            if without_prefix(name) in (module, short)
        ]
        arguments = read_arguments(entry[key], module, free_form, entry.value_origin(key))
        given = (*defaults, *([own["args"]] if "args" in own else []), arguments)
        return tuple(self._without_warn(layer, module) for layer in given)

    def _bridged(
        self, info: ModuleInfo, entry: Map, key: str, own: Mapping[str, Any], origin: Origin, context: Context
    ) -> Task:
        free_form = "_raw_params" if "free_form" in info.options else None
        layers = self._layers(entry, key, own, context, free_form)
        bridging.check_names(merged(*(layer for layer in layers if isinstance(layer, Map))), info)
        only_checks = context.settings.get("check_mode") is True
        about = Map({bridging.OWN_VERDICT: "failed_when" in own, bridging.ONLY_CHECKS: only_checks})
        if (files := bridging.UNDO_FILES) in own:
            about.put(files, own[files], entry.key_origin(files), entry.value_origin(files))
        return replace(
            self.bare(info.name, entry, own, origin, context),
            name=own.get("name") or without_prefix(key),
            argument_layers=(about, *layers),
            free_form=free_form,
            bridged=info,
        )

    def _unsupported(
        self, entry: Map, key: str, own: Mapping[str, Any], origin: Origin, context: Context
    ) -> Task:
        """It fails where it is reached."""
        module, place = without_prefix(key), entry.key_origin(key)
        refuse_typo(module, place, self.modules)
        remedy = "Do its work with `command`, or leave it out with `when` or --skip-tags."
        refusal = InputError(
            f"the module '{module}' is not supported",
            place,
            how_to_get(key) if bridging.may_be_bridged(key) else remedy,
        )
        return replace(
            self.bare("fail", entry, own, origin, context),
            name=own.get("name") or module,
            unsupported=refusal,
        )

    def bare(self, module: str, entry: Map, own: Mapping[str, Any], origin: Origin, context: Context) -> Task:
        """With no arguments. The context holds the task's own keywords already."""
        name, role = own.get("name") or module, context.role_path.name if context.role_path else None
        qualified_name = (f"{role} : {name}",) if role and context.in_handlers else ()
        variables = merged(context.role_variables, context.variables, context.magic_variables)
        settings = dict(context.settings)
        if most := settings.pop("throttle", 0):
            settings["throttle"] = threading.Semaphore(most)
        return Task(
            name=name,
            module=module,
            origin=origin,
            when=context.when,
            is_conditional=context.is_conditional,
            listen=own.get("listen", ()) + qualified_name + context.listen,
            tags=context.tags,
            async_seconds=own.get("async"),
            environment=context.environment,
            role=role,
            role_defaults=context.role_defaults,
            variables=ChainMap(variables, self.shared_role_variables),
            parameters=context.parameters,
            search_path=context.search_path,
            **_loop_of(entry, own),
            **{key: own[key] for key in _OF_THE_TASK_ALONE if key in own},
            **own.get("loop_control", {}),
            **settings,
        )

    def _warn_of_connection(self, variables: object) -> None:
        for name in _OF_THE_CONNECTION:
            if isinstance(variables, Map) and name in variables:
                message = f"setting {name} here does not change how the host is reached"
                remedy = "Set it in the inventory; `remote_user` runs a task as another user."
                self.warnings.append(InputError(message, variables.key_origin(name), remedy))

    def _without_warn(self, layer: object, module: str) -> object:
        if module not in ("command", "shell") or not isinstance(layer, Map) or "warn" not in layer:
            return layer
        self.warnings.append(InputError("`warn` has no effect", layer.key_origin("warn"), "Remove it."))
        rest = merged(layer, origin=layer.origin)
        del rest["warn"]
        return rest


def _loop_of(entry: Map, own: Mapping[str, Any]) -> dict[str, Any]:
    loop, *more_loops = [name for name in entry if name in keywords.loops_in(entry)] or [""]
    if more_loops:
        raise InputError("the task has two loops", entry.key_origin(more_loops[0]), "Keep one.")
    if loop and entry[loop] is None:
        raise InputError(f"`{loop}` is empty", entry.key_origin(loop), "Give it a list.")
    lookup = loop.removeprefix("with_") if loop and loop not in keywords.LOOPS else None
    if lookup:
        check_templates(Text(f"{{{{ query({lookup!r}) }}}}", entry.key_origin(loop)))
    return {"loop": own.get(loop), "loop_flattens": loop == "with_items", "loop_lookup": lookup}
