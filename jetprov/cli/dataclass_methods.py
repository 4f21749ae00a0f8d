"""Spares start-up the compiling of dataclass methods that are never called.

Before Python 3.13, each of a frozen dataclass's six methods is compiled on its own at every start.
A run defines nearly 200 such classes, and calls little but their `__init__`.
"""

import dataclasses
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

_Method = Callable[..., Any]


@cache
def compile_on_first_call() -> None:
    """For the command alone: a program that imports jetprov keeps its standard library as it is."""
    if sys.version_info < (3, 13):
        internals = vars(dataclasses)
        internals["_create_fn"] = _postponing(internals["_create_fn"])


def _postponing(create: Callable[..., _Method]) -> Callable[..., _Method]:
    def create_later(name: str, *source: Any, **context: Any) -> _Method:
        # Its signature is looked at.
        if name == "__init__":
            return create(name, *source, **context)
        compiled = cache(lambda: create(name, *source, **context))

        def method(*arguments: object) -> Any:
            return compiled()(*arguments)

        method.__name__ = name
        return method

    return create_later
