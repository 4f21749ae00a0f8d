"""JSON values, compressed and stored once however many boards and nights share them."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from jetprov.history.database import Connection, select_in

PUT_BLOB = "INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET last_run = excluded.last_run"


@dataclass(frozen=True)
class Blob:
    # The first 64 bits of the text's SHA-256.
    id: int
    data: bytes

    @classmethod
    def of(cls, value: object) -> "Blob":
        text = json.dumps(value, separators=(",", ":"), default=str).encode("ascii")
        return cls(int.from_bytes(hashlib.sha256(text).digest()[:8], "big", signed=True), zlib.compress(text))

    def value(self) -> Any:
        return json.loads(zlib.decompress(self.data))


class Blobs:
    """Within one transaction."""

    def __init__(self, store: Connection) -> None:
        self._store = store
        self._read: dict[int, Blob] = {}
        self._new: dict[int, Blob] = {}

    def fetch(self, ids: Iterable[int]) -> None:
        """Reads many at once, for `get`."""
        wanted = set(ids) - self._read.keys()
        for blob_id, data in select_in(self._store, "SELECT id, data FROM blobs WHERE id IN", wanted):
            # A state is unpacked only later, when its damage could no longer be told as the file's.
            zlib.decompress(data)
            self._read[blob_id] = Blob(blob_id, data)

    def get(self, blob_id: int) -> Blob:
        if blob_id not in self._read:
            self.fetch([blob_id])
            if blob_id not in self._read:
                raise ValueError("a part of a record is missing")
        return self._read[blob_id]

    def put(self, blob: Blob) -> int:
        """It is stored by `write`."""
        self._new[blob.id] = blob
        return blob.id

    def write(self, run: int) -> None:
        """They may go when `run` and all runs before it have gone."""
        self._store.executemany(PUT_BLOB, [(blob.id, run, blob.data) for blob in self._new.values()])
