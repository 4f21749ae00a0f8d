"""Bytes that are to become a file on a board."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from jetprov.agent import digests
from jetprov.parsing.vault_passwords import open_secret_file
from jetprov.transport.process import PACKET

T = TypeVar("T")
# Whole SSH packets.
_CHUNK = 8 * PACKET


@dataclass(frozen=True)
class OnBoard:
    """A source that is on the board already, and need not cross the link."""

    path: str


@dataclass(frozen=True)
class Content:
    sha256: str
    size: int
    source: Path | bytes | OnBoard = field(repr=False)

    @classmethod
    def of(cls, data: bytes | str) -> "Content":
        data = data.encode() if isinstance(data, str) else data
        return cls(hashlib.sha256(data).hexdigest(), len(data), data)

    @classmethod
    def of_file(cls, path: Path) -> "Content":
        if (size := path.stat().st_size) > _CHUNK:
            # Whoever asks, a large file is read once.
            return cls(digests.sha256(str(path)), size, path)
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
            return cls(digest.hexdigest(), file.tell(), path)

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """What to send: always up to `size`. If a file has changed meanwhile, the board refuses its hash."""
        if isinstance(self.source, OnBoard):
            return
        if isinstance(self.source, bytes):
            yield self.source[start : self.size]
            return
        left = self.size - start
        try:
            with self.source.open("rb") as file:
                file.seek(start)
                while chunk := file.read(min(left, _CHUNK)):
                    left -= len(chunk)
                    yield chunk
        except OSError:
            pass
        for done in range(0, left, _CHUNK):
            yield bytes(min(_CHUNK, left - done))


class LocalFiles:
    """Work on the controller's files, done once for the whole fleet."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def once(self, work: Callable[[Path], T], path: Path) -> T:
        with self._lock:
            if (work, path) not in self._results:
                self._results[work, path] = work(path)
            return cast(T, self._results[work, path])

    def forget(self) -> None:
        """A task has run on the controller, and may have changed its files."""
        with self._lock:
            self._results.clear()

    def content(self, path: Path) -> Content:
        """Of a file encrypted with Ansible Vault, what it holds."""
        return self.once(_opened, path)


def _opened(path: Path) -> Content:
    plain = open_secret_file(path)
    return Content.of_file(path) if plain is None else Content.of(plain)
