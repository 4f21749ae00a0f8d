"""What a lookup may know of the template that calls it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

# True while templates are evaluated ahead of their task's turn, when a lookup must have no effect.
ONLY_GUESSING = ContextVar("only_guessing", default=False)


@contextmanager
def only_guessing() -> Iterator[None]:
    token = ONLY_GUESSING.set(True)
    try:
        yield
    finally:
        ONLY_GUESSING.reset(token)


class Variables(Protocol):
    @property
    def layers(self) -> Sequence[Mapping[str, object]]: ...

    def __contains__(self, name: object) -> bool: ...

    def child(self, *more_layers: Mapping[str, object]) -> "Variables": ...

    def get(self, name: str, default: object = None) -> Any: ...

    def render_file(self, path: Path, **syntax: Any) -> str: ...


@dataclass(frozen=True)
class Caller:
    folders: Sequence[Path]
    variables: Variables | None = None
    # Where `first_found` looks besides the folders themselves, which depends on the task's module.
    subfolder: str = "files"

    @property
    def scope(self) -> Variables:
        assert self.variables is not None, "this lookup needs variables"
        return self.variables

    def candidates(self, name: str, subfolder: str = "files") -> Iterator[Path]:
        path = Path(os.path.expanduser(name))
        bases = (base for folder in self.folders for base in (folder / subfolder, folder))
        return iter(dict.fromkeys(base.absolute() / path for base in bases))
