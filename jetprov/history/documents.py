"""Small JSON documents, by name. They are files in a state folder, and rows of `settings` on a server."""

import fcntl
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from jetprov.errors import InputError, JetprovError, Origin
from jetprov.files import replacing
from jetprov.history import database
from jetprov.history.database import Connection, Location

Document = TypeVar("Document", bound=BaseModel)


def load(state: Location, pattern: str, kind: type[Document], remedy: str) -> list[Document]:
    """Those whose names match `pattern`, in which `*` stands for any text."""
    if isinstance(state, Path):
        found = (_from_file(path, kind, remedy) for path in sorted(state.glob(pattern)))
        return [one for one in found if one is not None]
    with database.transaction(state, writes=False) as store:
        return _from_rows(store, pattern, kind)


def update(
    state: Location,
    name: str,
    kind: type[Document],
    remedy: str,
    change: Callable[[Document | None], Document | None],
) -> None:
    """Nobody else writes between the reading and the writing. None stands for no document."""
    if isinstance(state, Path):
        try:
            _update_file(state, state / name, lambda path: change(_from_file(path, kind, remedy)))
        except OSError as error:
            raise JetprovError(f"cannot write {state / name}: {error.strerror}") from None
        return
    with database.transaction(state) as store:
        if new := change(next(iter(_from_rows(store, name, kind)), None)):
            database.put_setting(store, name, new.model_dump_json())
        else:
            store.execute("DELETE FROM settings WHERE name = ?", (name,))


def _update_file(folder: Path, path: Path, change: Callable[[Path], BaseModel | None]) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if new := change(path):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            with replacing(path, 0o600) as aside:
                aside.write_bytes(new.model_dump_json(indent=2).encode())
        else:
            path.unlink(missing_ok=True)
    finally:
        os.close(lock)


def _from_file(path: Path, kind: type[Document], remedy: str) -> Document | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        raise InputError("this version of jetprov cannot read it", Origin(str(path)), remedy) from None


def _from_rows(store: Connection, pattern: str, kind: type[Document]) -> list[Document]:
    rows = store.execute(
        "SELECT value FROM settings WHERE name LIKE ? ORDER BY name", (pattern.replace("*", "%"),)
    )
    return [kind.model_validate_json(text) for (text,) in rows]
