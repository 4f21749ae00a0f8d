"""`lookup(...)` and `query(...)`: values from the controller's environment and files."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jetprov.errors import InputError
from jetprov.language.markers import defined
from jetprov.language.mistakes import not_supported
from jetprov.language.source import read_text


def _environment(name: str, _folders: Sequence[Path], default: Any = "") -> Any:
    return os.environ.get(name, default)


def _file(name: str, folders: Sequence[Path], lstrip: bool = False, rstrip: bool = True) -> str:
    path = Path(os.path.expanduser(name))
    candidates = dict.fromkeys(base / path for folder in folders for base in (folder / "files", folder))
    for candidate in candidates:
        if os.path.isfile(candidate):
            text = read_text(candidate)
            text = text.lstrip() if lstrip else text
            return text.rstrip() if rstrip else text
    raise InputError(
        f"lookup cannot find the file '{name}'", None, f"Tried {', '.join(map(str, candidates))}."
    )


_LOOKUPS: dict[str, Callable[..., Any]] = {"env": _environment, "file": _file}


def find_lookup(name: str) -> Callable[..., Any]:
    try:
        return _LOOKUPS[str(name).removeprefix("ansible.builtin.")]
    except KeyError:
        raise not_supported(f"the lookup '{name}'", None, f"There are: {', '.join(_LOOKUPS)}.") from None


def query(
    folders: Sequence[Path], name: str, *terms: Any, errors: str = "strict", **options: Any
) -> list[Any]:
    read = find_lookup(name)
    names = [str(defined(term)) for term in terms]
    try:
        return [read(term, folders, **options) for term in names]
    except InputError:
        if errors == "ignore":
            return []
        raise


def lookup(folders: Sequence[Path], name: str, *terms: Any, wantlist: bool = False, **options: Any) -> Any:
    found = query(folders, name, *terms, **options)
    if wantlist:
        return found
    if len(found) > 1:
        return ",".join(map(str, found))
    return found[0] if found else None
