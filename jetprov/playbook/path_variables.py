"""Expands `$NAME` in the paths that a task gives, from the environment that the task runs in."""

import os
import re
from collections.abc import Mapping
from typing import Protocol

from jetprov.parsing.values import Map, Text, merged
from jetprov.templating.scope import Scope, is_template

# A leading $HOME is left for the board, which reads it as `~`.
_VARIABLE = re.compile(r"(?!^\$(?:HOME\b|\{HOME\}))\$(?:(\w+)|\{(\w+)\})", re.ASCII)
_PATHS = ("path", "paths", "dest", "chdir", "creates", "removes")
_PATHS_OF = {
    "file": (*_PATHS, "src"),
    "slurp": ("path", "src"),
    **dict.fromkeys(("fetch", "set_fact", "debug", "synchronize"), ()),
}


class _Task(Protocol):
    @property
    def module(self) -> str: ...
    @property
    def delegate_to(self) -> object: ...
    def user_in(self, scope: Scope) -> str | None: ...
    def environment_for(self, scope: Scope) -> dict[str, str]: ...


def _with_variables(arguments: Map, module: str) -> list[str]:
    # Ansible's own modules, whose names have dots, expand their paths themselves.
    names = () if "." in module else _PATHS_OF.get(module, _PATHS)
    return [name for name in names if isinstance(path := arguments.get(name), str) and _VARIABLE.search(path)]


def as_templates(layer: object, module: str) -> object:
    """Such a path differs from board to board, so it must not pass for a literal. A comment marks it."""
    if not isinstance(layer, Map) or not (names := _with_variables(layer, module)):
        return layer
    layer = merged(layer, origin=layer.origin)
    for name in names:
        if isinstance(layer[name], Text) and not is_template(layer[name]):
            layer[name] = Text("{# #}" + layer[name], layer[name].origin)
    return layer


def expand(arguments: Map, task: _Task, scope: Scope) -> None:
    """A name that the environment lacks stays as it is written."""
    for name in _with_variables(arguments, task.module):
        arguments[name] = _expanded(arguments[name], _environment(task, scope))


def _expanded(path: str, environment: Mapping[str, object]) -> str:
    return _VARIABLE.sub(lambda found: str(environment.get(found[1] or found[2], found[0])), path)


def _environment(task: _Task, scope: Scope) -> Mapping[str, object]:
    is_here = scope.render(task.delegate_to) in ("localhost", "127.0.0.1")
    inherited = os.environ if is_here else scope.get("ansible_env", {})
    assert isinstance(inherited, Mapping)
    user = task.user_in(scope) or (None if is_here else scope.get("ansible_user"))
    return {
        **inherited,
        **dict.fromkeys(("USER", "LOGNAME") if user else (), user),
        **task.environment_for(scope),
    }
