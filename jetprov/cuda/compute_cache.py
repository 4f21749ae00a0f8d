"""The ComputeCache, where the CUDA driver keeps the kernels that it has compiled.

The format is undocumented. It was read from desktop drivers and is not confirmed on Tegra, so whatever
does not prove itself by its sizes and hashes is an error here, never a guess.
"""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jetprov.cuda.payloads import kernels_in, ptx_digest
from jetprov.errors import JetprovError

INDEX = "index"
# The driver evicts entries above this, unless CUDA_CACHE_MAXSIZE says otherwise.
DEFAULT_LIMIT = 256 << 20
LARGEST_LIMIT = 4 << 30
KNOWN_VERSION = 0x41
HEADER_SIZE = 28

_ENTRY_PATH = re.compile(r"([0-9a-f])/([0-9a-f])/([0-9a-f]{1,14})")
# The writer's build date and time, a word for the host, and the GPU.
_KEY_PREFIX = re.compile(rb"([A-Z][a-z]{2} [ \d]\d \d{4}\d\d:\d\d:\d\d)[!-~]{0,32}?sm_(\d{2,3})[af]?")
_BITCODE = b"BC\xc0\xde"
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


@dataclass(frozen=True)
class CacheEntry:
    name: str
    version: int
    size: int
    # The build of the driver that wrote it, and its GPU. None where the key does not begin with them.
    stamp: str | None
    sm: int | None
    # None for code that was generated at run time: NVRTC shares the cache, under a stamp of its own.
    ptx_digest: str | None
    # Up to the first NUL.
    ptx_size: int
    kernels: tuple[str, ...]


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


def header_fits(start: bytes, file_size: int, version: int) -> bool:
    """Whether a file that begins so can be an entry of this format."""
    if len(start) < HEADER_SIZE:
        return False
    found, key_size, payload_size, _ = _ENTRY_HEADER.unpack_from(start)
    return bool(found == version and HEADER_SIZE + key_size + payload_size == file_size)


def parse_entry(relative_path: str, data: bytes, *, check_hashes: bool = True) -> CacheEntry:
    """The driver would pass over a damaged entry in silence. Hashing takes 0.1 s a megabyte."""
    if len(data) < HEADER_SIZE:
        raise Damaged(f"the cache entry {relative_path} is cut short")
    version, key_size, _, payload_hash = _ENTRY_HEADER.unpack_from(data)
    key, payload = data[HEADER_SIZE:][:key_size], data[HEADER_SIZE + key_size :]
    # Only its hashes can prove that an entry with another version word has this layout.
    if not header_fits(data, len(data), version) or (
        (check_hashes or version != KNOWN_VERSION)
        and (fnv1a(key), fnv1a(payload)) != (key_hash(relative_path), payload_hash)
    ):
        if version == KNOWN_VERSION:
            raise Damaged(f"the cache entry {relative_path} does not match its own sizes and hashes")
        raise UnknownFormat(
            f"the cache entry {relative_path} has an unknown format (version word {version:#x})"
        )
    prefix = _KEY_PREFIX.match(key)
    source = key[prefix.end() if prefix else 0 :]
    text = b"" if source.startswith(_BITCODE) or b".version" not in source else source.partition(b"\0")[0]
    return CacheEntry(
        name=relative_path.replace("/", ""),
        version=version,
        size=len(data),
        stamp=prefix[1].decode() if prefix else None,
        sm=int(prefix[2]) if prefix else None,
        ptx_digest=ptx_digest(text) if text else None,
        ptx_size=len(text),
        kernels=tuple(kernels_in(text)),
    )


def ptx_maker(key: bytes) -> tuple[str, int] | None:
    """The driver's build and the GPU, from how a key begins. None for code that was generated at run time."""
    prefix = _KEY_PREFIX.match(key)
    if not prefix:
        raise UnknownFormat("a cache key does not begin with the build of its driver")
    return None if key[prefix.end() :].startswith(_BITCODE) else (prefix[1].decode(), int(prefix[2]))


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


def entry_files(folder: Path) -> dict[str, Path]:
    """By path within the cache."""
    files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.glob("?/?/*"))}
    return {name: path for name, path in files.items() if key_hash(name) is not None and path.is_file()}
