"""The ComputeCache, where the CUDA driver keeps the kernels that it has compiled.

The format is undocumented. It was read from desktop drivers and is not confirmed on Tegra, so whatever
does not prove itself by its sizes and hashes is an error here, never a guess.
"""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass

from jetprov.errors import JetprovError

INDEX = "index"
# The driver evicts entries above this, unless CUDA_CACHE_MAXSIZE says otherwise.
DEFAULT_LIMIT = 256 << 20
KNOWN_VERSION = 0x41

_ENTRY_PATH = re.compile(r"([0-9a-f])/([0-9a-f])/([0-9a-f]{1,14})")
_ENTRY_HEADER = struct.Struct("<IQQQ")
_INDEX_HEADER = struct.Struct("<IIQ")
_INDEX_RECORD = struct.Struct("<QQ")


class UnknownFormat(JetprovError):
    """Not damaged as far as anyone can tell, but not the layout that jetprov knows."""


class Damaged(JetprovError):
    pass


@dataclass(frozen=True)
class Index:
    version: int
    # Sizes by key hash, oldest write first, which is the order of eviction.
    sizes: Mapping[int, int]

    @property
    def total(self) -> int:
        return sum(self.sizes.values())

    def to_bytes(self) -> bytes:
        records = b"".join(_INDEX_RECORD.pack(*record) for record in self.sizes.items())
        return _INDEX_HEADER.pack(self.version, len(self.sizes), self.total) + records


def key_hash(relative_path: str) -> int | None:
    """The hash that an entry's path spells, or None for any other file."""
    match = _ENTRY_PATH.fullmatch(relative_path)
    return int("".join(match.groups()), 16) if match else None


def indexed_size(file_size: int) -> int:
    return max(file_size - _ENTRY_HEADER.size, 0)


def fnv1a(data: bytes) -> int:
    value = 0xCBF29CE484222325
    for byte in data:
        value = ((value ^ byte) * 0x100000001B3) & 0xFFFFFFFFFFFFFFFF
    return value


def check_entry(relative_path: str, data: bytes) -> int:
    """Returns the entry's format version. The driver would pass over a damaged one in silence."""
    if len(data) < _ENTRY_HEADER.size:
        raise Damaged(f"the cache entry {relative_path} is cut short")
    version, key_size, payload_size, payload_hash = _ENTRY_HEADER.unpack_from(data)
    body = data[_ENTRY_HEADER.size :]
    if (
        len(body) == key_size + payload_size
        and fnv1a(body[:key_size]) == key_hash(relative_path)
        and fnv1a(body[key_size:]) == payload_hash
    ):
        return int(version)
    if version == KNOWN_VERSION:
        raise Damaged(f"the cache entry {relative_path} does not match its own sizes and hashes")
    raise UnknownFormat(f"the cache entry {relative_path} has an unknown format (version word {version:#x})")


def parse_index(data: bytes) -> Index:
    """The driver does not always shorten the file, so bytes after the last record are normal."""
    if len(data) < _INDEX_HEADER.size:
        raise Damaged("the cache index is empty or cut short")
    version, count, total = _INDEX_HEADER.unpack_from(data)
    records = data[_INDEX_HEADER.size :][: count * _INDEX_RECORD.size]
    if len(records) != count * _INDEX_RECORD.size:
        raise Damaged(f"the cache index is too short for its {count} entries")
    sizes = list(_INDEX_RECORD.iter_unpack(records))
    if total != sum(size for _, size in sizes):
        raise Damaged("the sizes in the cache index do not add up")
    return Index(version, dict(sizes))
