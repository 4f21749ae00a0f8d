"""The filters, tests and lookups that jetprov lacks, which Ansible evaluates in its helper."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import jinja2

from jetprov.bridge import installations
from jetprov.errors import InputError
from jetprov.parsing.placeholders import NotKnownYet, settled
from jetprov.parsing.values import plain
from jetprov.redaction import hide_derived
from jetprov.templating.lookup_context import ONLY_GUESSING, Caller, only_guessing

# Reading these waits for other boards.
_OF_OTHER_HOSTS = ("hostvars", "ansible_play_hosts", "ansible_play_batch", "play_hosts")


class WithAnsibles(dict[str, Any]):
    """Jinja's table of filters or of tests, which asks Ansible about a name that it lacks."""

    def __init__(self, kind: str, own: Mapping[str, Any]) -> None:
        super().__init__(own)
        self._kind = kind

    def __missing__(self, name: str) -> Callable[..., Any]:
        if not isinstance(name, str) or not installations.with_plugin(self._kind, name):
            raise KeyError(name)
        # Taking the context stops Jinja from calling it as it compiles.
        return jinja2.pass_context(partial(_apply, self._kind, name))

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


def _apply(kind: str, name: str, _context: object, /, *arguments: Any, **options: Any) -> Any:
    form = f"_given[0] {'|' if kind == 'filter' else 'is'} {name}(*_given[1], **_given[2])"
    return _evaluate(kind, name, form, [arguments[0], arguments[1:], options], ["."], without_variables())


def lookup(name: str, caller: Caller, terms: list[Any], /, **options: Any) -> list[Any]:
    if ONLY_GUESSING.get():
        raise NotKnownYet(f"the lookup {name}")
    names = {str(name) for layer in caller.scope.layers for name in layer}
    form, folders = f"query('{name}', *_given[0], **_given[1])", [str(folder) for folder in caller.folders]
    return list(_evaluate("lookup", name, form, [terms, options], folders, snapshot(names, caller.scope.get)))


def _evaluate(
    kind: str, name: str, expression: str, given: object, search_path: list[str], known: dict[str, Any]
) -> Any:
    installation, given = installations.with_plugin(kind, name), plain(settled(given))
    if installation is None:
        raise InputError(f"unknown {kind} '{name}'", None, installations.how_to_get(name))
    known["variables"]["_given"] = given
    result = installation.ask("evaluate", expression=expression, search_path=search_path, **known)
    hide_derived(given, result)
    return result


def without_variables() -> dict[str, Any]:
    return {"variables": {}, "unknown": []}


def snapshot(names: Iterable[str], value_of: Callable[[str], object]) -> dict[str, Any]:
    """The variables for a plugin. Those that cannot be read without an effect fail if it uses them."""
    known = without_variables()
    for name in filter(str.isidentifier, names):
        try:
            if name in _OF_OTHER_HOSTS:
                raise NotKnownYet(name)
            with only_guessing():
                known["variables"][name] = plain(value_of(name))
        except (InputError, NotKnownYet):
            known["unknown"].append(name)
    return known
