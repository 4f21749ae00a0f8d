"""Finds what a task does: its module, under any of the spellings that Ansible takes."""

import re
from collections.abc import Collection

from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.parsing.error_collector import expect_mapping, not_supported, suggest
from jetprov.parsing.values import Map, Text, merged, source_text
from jetprov.playbook import keywords
from jetprov.templating.scope import is_template

INCLUDES = ("import_tasks", "include_tasks", "import_role", "include_role", "include")

_PREFIX = re.compile(r"^(ansible\.(builtin|legacy|posix)|community\.(general|docker)|jetprov)\.")
# Modules of Ansible's whose names are so near to one of ours that they would pass for typing mistakes.
_NO_TYPOS = frozenset(
    "apk apt_rpm archive at deb822_repository dnf group_by ini_file mount_facts patch pipx pip_package_info "  # noqa: SIM905
    "rpm_key runit snap sysvinit yum yum_repository zypper_repository".split()
)


def without_prefix(key: object) -> str:
    return _PREFIX.sub("", source_text(key))


def spelt_out(entry: Map) -> Map:
    """`action: copy src=a` as `copy: src=a`, and `local_action` likewise with `delegate_to`."""
    key = next((key for key in ("action", "local_action") if key in entry), None)
    if key is None:
        return entry
    entry, where = merged(entry, origin=entry.origin), entry.value_origin(key)
    given = entry.pop(key)
    arguments = Map() if isinstance(given, str) else merged(expect_mapping(given, f"`{key}`", where))
    words = source_text(given if isinstance(given, str) else arguments.pop("module", "")).split(None, 1)
    if not words:
        raise InputError(f"`{key}` names no module", where, "Add `module: NAME`.")
    if is_template(Text(words[0])):
        raise not_supported("a template as a module's name", where, "Write one task for each, with `when`.")
    if len(words) > 1 and arguments:
        entry.put("args", merged(arguments, origin=where), where, where)
    entry.put(words[0], Text(words[1], where) if len(words) > 1 else arguments, where, where)
    if key == "local_action":
        entry.put("delegate_to", Text("localhost", where), where, where)
    return entry


def action_key(entry: Map, modules: Collection[str]) -> str | None:
    """The key that names the module, known or not."""
    candidates = [key for key in entry if not keywords.is_of_task(key)]
    found: list[str] = [key for key in candidates if is_known(without_prefix(key), modules)]
    if len(found) > 1:
        message = f"the task names two modules, {found[0]} and {found[1]}"
        raise InputError(message, entry.key_origin(found[1]), "Start the second task with `- `.")
    return next(iter(found or candidates), None)


def is_known(action: str, modules: Collection[str]) -> bool:
    return action in modules or action in INCLUDES or action == "meta"


def refuse_typo(action: str, origin: Origin | None, modules: Collection[str]) -> None:
    """Any other name is taken for a module that Ansible has and jetprov lacks."""
    if action not in _NO_TYPOS and "." not in action:
        choices = {*modules, *INCLUDES, *keywords.TASK, *keywords.LOOPS, "block"}
        near = [choice for choice in choices if abs(len(choice) - len(action)) <= 2]
        if remedy := suggest(action, near):
            raise InputError(f"unknown module '{action}'", origin, remedy)


def no_module(origin: Origin, modules: Collection[str]) -> InputError:
    return InputError("the task names no module", origin, did_you_mean("", modules))
