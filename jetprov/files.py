"""How the controller writes a file, and reads one that a user has saved."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_inputs: list[set[Path]] = []


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Gives an empty file to fill. It takes the place of `path` whole, or not at all, even if power fails."""
    # It has no extension, or a collector that watches the folder would read it.
    aside = path.with_name(f".jetprov-{secrets.token_hex(8)}")
    descriptor = os.open(aside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        yield aside
        os.fsync(descriptor)
        aside.replace(path)
    finally:
        os.close(descriptor)
        aside.unlink(missing_ok=True)


def decode(data: bytes, errors: str = "strict") -> str:
    """Takes UTF-8 with or without a BOM, and the UTF-16 that PowerShell writes."""
    return data.decode(json.detect_encoding(data), errors)


def note_input(path: Path) -> None:
    """Call it for each file or folder of the user's that decides what a run does."""
    for noted in _inputs[-1:]:
        noted.add(path)


@contextmanager
def noting_inputs() -> Iterator[set[Path]]:
    """Gathers them from all threads, for a saved plan. An inner use hides them from an outer one."""
    _inputs.append(noted := set[Path]())
    try:
        yield noted
    finally:
        _inputs.pop()
