"""Results that the server could not take wait in the state folder, in order, until it can."""

import fcntl
import json
import os
import time
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, ClassVar, Protocol

from pydantic import BaseModel, TypeAdapter

from jetprov.errors import InputError, JetprovError, Origin
from jetprov.files import replacing
from jetprov.history.database import Location
from jetprov.history.postgresql import Server, Unavailable

_FORMAT = 1


class Result(Protocol):
    """A dataclass with something that must not be lost. Its fields are a stored format."""

    kind: ClassVar[str]

    def store(self, state: Location, *, is_late: bool) -> None:
        """One that is late may have been stored already, and must not undo what others have stored since."""


def send(state: Location, result: Result) -> None:
    try:
        result.store(state, is_late=False)
    except Unavailable:
        assert isinstance(state, Server)
        _keep(state, result)


def deliver(server: Server, kinds: Mapping[str, type[Result]]) -> None:
    """Raises Unavailable if something is still left."""
    try:
        if not any(server.outbox.glob("*.json")):
            return
        with (server.outbox / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for path in sorted(server.outbox.glob("*.json")):
                _parse(path.read_bytes(), kinds, Origin(str(path))).store(server, is_late=True)
                path.unlink()
    except OSError as error:
        raise JetprovError(f"cannot use {server.outbox}: {error.strerror}") from None


def _keep(server: Server, result: Result) -> None:
    text = json.dumps({"format": _FORMAT, "kind": result.kind, "result": result}, default=_plain)
    try:
        for folder in (*reversed(server.outbox.parents[:2]), server.outbox):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(server.outbox / f"{time.time_ns():020}-{os.urandom(4).hex()}.json", 0o600) as aside:
            aside.write_bytes(text.encode())
    except OSError as error:
        raise JetprovError(
            f"{server} is away, and {server.outbox} cannot be written: {error.strerror}"
        ) from None


def _parse(data: bytes, kinds: Mapping[str, type[Result]], origin: Origin) -> Result:
    try:
        kept = json.loads(data, object_hook=lambda one: bytes.fromhex(one["$hex"]) if "$hex" in one else one)
        if kept["format"] == _FORMAT:
            return TypeAdapter(kinds[kept["kind"]]).validate_python(kept["result"])
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError("this version of jetprov cannot read it", origin, "Upgrade jetprov, or remove the file.")


def _plain(value: Any) -> object:
    if isinstance(value, bytes):
        return {"$hex": value.hex()}
    return vars(value) if is_dataclass(value) or isinstance(value, BaseModel) else str(value)
