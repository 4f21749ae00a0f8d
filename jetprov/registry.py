"""Finds modules and gates: every file of their package, and what other packages add by entry point."""

import importlib
import pkgutil
from importlib.metadata import entry_points
from typing import Any


def discover(package: str, base: type) -> dict[str, Any]:
    """The subclasses of `base` that have a name of their own. The entry-point group is `package` too."""
    found: list[object] = []
    for file in pkgutil.iter_modules(importlib.import_module(package).__path__):
        found += vars(importlib.import_module(f"{package}.{file.name}")).values()
    found += [entry.load() for entry in entry_points(group=package)]
    # Not issubclass, which fails on aliases such as dict[str, int]: Python 3.10 calls those types.
    kinds = [
        kind for kind in found if isinstance(kind, type) and base in kind.__mro__ and "name" in vars(kind)
    ]
    return {name: kind for kind in kinds for name in (vars(kind)["name"], *vars(kind).get("aliases", ()))}
