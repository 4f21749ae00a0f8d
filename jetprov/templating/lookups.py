"""`lookup(...)`, `query(...)` and `with_*`: values from the controller, and lists made of others."""

import inspect
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jetprov.bridge import installations
from jetprov.errors import InputError, excerpt
from jetprov.parsing.error_collector import not_supported, suggest
from jetprov.parsing.placeholders import Missing, NotKnownYet, rebuilt, settled
from jetprov.templating import bridged, file_lookups, list_lookups
from jetprov.templating.lookup_context import ONLY_GUESSING, Caller

_PREFIX = re.compile(r"ansible\.(builtin|legacy)\.|community\.general\.")


def _environment(_: Caller, terms: list[Any], default: Any = "") -> list[Any]:
    return [os.environ.get(str(term), default) for term in terms]


def _variables(caller: Caller, terms: list[Any], **options: Any) -> list[Any]:
    scope = caller.scope
    return [
        scope.get(name) if name in scope else options.get("default", Missing(name=name)) for name in terms
    ]


def _variable_names(caller: Caller, terms: list[Any]) -> list[str]:
    names = dict.fromkeys(str(name) for layer in caller.scope.layers for name in layer)
    return [name for pattern in terms for name in names if re.search(pattern, name)]


def _pipe(caller: Caller, terms: list[Any]) -> list[str]:
    outputs = []
    for command in map(str, terms):
        done = subprocess.run(
            ["sh", "-c", 'eval "$JETPROV_COMMAND"'],
            # Others can read a command line, and this one may hold a secret.
            env={**os.environ, "JETPROV_COMMAND": command},
            cwd=caller.folders[-1],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            said = excerpt(done.stderr.decode(errors="replace"))
            raise InputError(f"the lookup's command exited with {done.returncode}: {said}".rstrip(": "))
        outputs.append(done.stdout.decode(errors="surrogateescape").rstrip())
    return outputs


LOOKUPS: dict[str, Callable[..., list[Any]]] = {
    **file_lookups.LOOKUPS,
    **list_lookups.LOOKUPS,
    "env": _environment,
    "lines": lambda caller, terms: [line for output in _pipe(caller, terms) for line in output.splitlines()],
    "pipe": _pipe,
    "varnames": _variable_names,
    "vars": _variables,
}


def find_lookup(name: str) -> Callable[..., list[Any]]:
    name = str(name)
    if own := LOOKUPS.get(_PREFIX.sub("", name)):
        return own
    if installations.with_plugin("lookup", name):
        return partial(bridged.lookup, name)
    raise not_supported(f"the lookup '{name}'", None, suggest(name, LOOKUPS, installations.how_to_get(name)))


def query(
    caller: Caller | Sequence[Path], name: str, *terms: Any, errors: str = "strict", **options: Any
) -> list[Any]:
    """`caller` may be just the folders where relative paths start, for lookups that read no variables."""
    read = find_lookup(name)
    if ONLY_GUESSING.get() and _PREFIX.sub("", str(name)) in ("pipe", "lines", "password"):
        raise NotKnownYet(f"the lookup {name}")
    caller = caller if isinstance(caller, Caller) else Caller(caller)
    options.pop("wantlist", None)
    try:
        inspect.signature(read).bind(caller, terms, **options)
    except TypeError as error:
        raise InputError(f"the lookup '{name}' {error}") from None
    if read is LOOKUPS["first_found"]:
        # A name that cannot be made is one that is not found.
        terms, options = rebuilt([terms, options], lambda one: None if isinstance(one, Missing) else one)
    try:
        return read(caller, settled(terms), **options)
    except (InputError, OSError) as error:
        if errors in ("ignore", "warn"):
            return []
        if isinstance(error, OSError):
            raise InputError(f"the lookup '{name}' cannot use {error.filename}: {error.strerror}") from None
        raise


def lookup(
    caller: Caller | Sequence[Path], name: str, *terms: Any, wantlist: bool = False, **options: Any
) -> Any:
    found = query(caller, name, *terms, **options)
    if wantlist:
        return found
    if not found:
        return [] if options.get("errors", "strict") == "strict" else None
    if len(found) == 1:
        return found[0]
    return ",".join(found) if all(isinstance(item, str) for item in found) else found
