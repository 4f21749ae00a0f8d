"""JSON values, compressed and stored once however many boards and nights share them."""

import hashlib
import json
import sqlite3
import zlib
from dataclasses import dataclass
from typing import Any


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

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store
        self._read: dict[int, Blob] = {}
        self._written: set[int] = set()

    def get(self, blob_id: int) -> Blob:
        if blob_id not in self._read:
            row = self._store.execute("SELECT data FROM blobs WHERE id = ?", (blob_id,)).fetchone()
            if row is None:
                raise sqlite3.DatabaseError("a part of a record is missing")
            # A state is unpacked only later, when its damage could no longer be told as the file's.
            zlib.decompress(row[0])
            self._read[blob_id] = Blob(blob_id, row[0])
        return self._read[blob_id]

    def put(self, blob: Blob, run: int) -> int:
        """It may go when `run` and all runs before it have gone."""
        if blob.id not in self._written:
            self._written.add(blob.id)
            self._store.execute(
                "INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET last_run = ?",
                (blob.id, run, blob.data, run),
            )
        return blob.id
