"""Finds modules, gates and rules: those of their package, and those that other packages add."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from importlib.metadata import entry_points
from typing import Any, TypeVar

T = TypeVar("T")

_entry_points = functools.cache(entry_points)


def discover(package: str, base: type) -> dict[str, Any]:
    """The subclasses of `base` that have a name of their own. The entry-point group is `package` too."""
    found: list[object] = []
    for file in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        found += vars(importlib.import_module(file.name)).values()
    found += [entry.load() for entry in entry_points(group=package)]
    return _by_name(found, base)


def on_demand(package: str, base: type) -> Mapping[str, Any]:
    """What `discover` gives, but a file is imported only when a name of the package's FILES is looked up."""
    files = importlib.import_module(package).FILES
    added = _by_name([entry.load() for entry in _entry_points().select(group=package)], base)

    def load(name: str) -> Any:
        if name in added:
            return added[name]
        return _by_name(vars(importlib.import_module(f"{package}.{files[name]}")).values(), base)[name]

    return Lazy(files | added, load)


class Lazy(Mapping[str, T]):
    """Knows its keys, and works a value out when it is first wanted."""

    def __init__(self, keys: Collection[str], value_of: Callable[[str], T]) -> None:
        self._keys = keys
        self._value_of = functools.cache(value_of)

    def __getitem__(self, key: str) -> T:
        if key not in self._keys:
            raise KeyError(key)
        return self._value_of(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def _by_name(found: Iterable[object], base: type) -> dict[str, Any]:
    # Not issubclass, which fails on aliases such as dict[str, int]: Python 3.10 calls those types.
    kinds = [
        kind for kind in found if isinstance(kind, type) and base in kind.__mro__ and "name" in vars(kind)
    ]
    return {name: kind for kind in kinds for name in (vars(kind)["name"], *vars(kind).get("aliases", ()))}
