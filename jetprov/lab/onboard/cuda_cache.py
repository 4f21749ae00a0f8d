"""The stand-in driver's ComputeCache: the real format, and every failure as silent as the real one."""

import contextlib
import fcntl
import os
import re
import shutil
import struct
from collections.abc import Iterator
from typing import IO

# While this file exists, entries get a layout that no known driver has.
OTHER_FORMAT = "/var/lib/jetson-lab/other-cache-format"
_EMBEDDED_LIMIT = 256 << 20


def _fnv(data: bytes) -> int:
    state = 14695981039346656037
    for byte in data:
        state = (state ^ byte) * 1099511628211 % 2**64
    return state


def _make_folders(path: str) -> None:
    if not os.path.isdir(path):
        _make_folders(os.path.dirname(path))
        os.mkdir(path, 0o700)


class Cache:
    def __init__(self) -> None:
        home = os.environ.get("HOME")
        root = os.environ.get("CUDA_CACHE_PATH") or (home and f"{home}/.nv/ComputeCache")
        self._root = os.path.abspath(root) if root and os.environ.get("CUDA_CACHE_DISABLE") != "1" else None
        # As atoi reads it, so that "1G" is one byte.
        limit = re.match(r"\d*", os.environ.get("CUDA_CACHE_MAXSIZE", str(_EMBEDDED_LIMIT)))
        self._limit = int(limit[0] or 0) if limit else 0
        self._version, self._gap = (0x29, b"\xff" * 4) if os.path.exists(OTHER_FORMAT) else (0x41, b"")

    def holds(self, key: bytes) -> bool:
        with contextlib.suppress(OSError), self._index(fcntl.LOCK_SH) as index:
            listed = index.read()
            if listed[:4] == struct.pack("<I", self._version) and self._records(listed) is None:
                return False
            with open(self._path(_fnv(key)), "rb") as file:
                entry = file.read()
            return entry == self._entry(key, entry[28 + len(self._gap) + len(key) :])
        return False

    def store(self, key: bytes, payload: bytes) -> None:
        with contextlib.suppress(OSError), self._index(fcntl.LOCK_EX) as index:
            records = self._records(index.read())
            if records is None:
                records = {}
                for digit in "0123456789abcdef":
                    shutil.rmtree(f"{self._root}/{digit}", ignore_errors=True)
            name, size = _fnv(key), len(key) + len(payload)
            if size <= self._limit:
                records.pop(name, None)
                while sum(records.values()) + size > self._limit:
                    oldest = next(iter(records))
                    del records[oldest]
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(self._path(oldest))
                _make_folders(os.path.dirname(self._path(name)))
                with open(self._path(name), "wb") as file:
                    file.write(self._entry(key, payload))
                records[name] = size
            index.seek(0)
            index.write(struct.pack("<IIQ", self._version, len(records), sum(records.values())))
            index.writelines(struct.pack("<QQ", *record) for record in records.items())

    @contextlib.contextmanager
    def _index(self, lock: int) -> Iterator[IO[bytes]]:
        """Opened for writing even to look something up, and never waited for."""
        if self._root is None:
            raise FileNotFoundError
        _make_folders(self._root)
        with open(os.open(f"{self._root}/index", os.O_RDWR | os.O_CREAT, 0o666), "r+b") as index:
            fcntl.lockf(index, lock | fcntl.LOCK_NB)
            yield index

    def _records(self, index: bytes) -> dict[int, int] | None:
        version, count = struct.unpack_from("<II", index.ljust(8, b"\0"))
        if version != self._version or len(index) < 16 + 16 * count:
            return None
        return dict(struct.iter_unpack("<QQ", index[16 : 16 + 16 * count]))

    def _entry(self, key: bytes, payload: bytes) -> bytes:
        header = struct.pack("<IQQQ", self._version, len(key), len(payload), _fnv(payload))
        return header + self._gap + key + payload

    def _path(self, name: int) -> str:
        digits = f"{name:016x}"
        return f"{self._root}/{digits[0]}/{digits[1]}/{digits[2:]}"
