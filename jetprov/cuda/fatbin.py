"""The walk over a fatbin section: headers only, so that a 400 MB library takes milliseconds.

Boards run this file too, so it keeps to Python 3.6 and imports nothing of jetprov.
"""

import re
import struct
from typing import Any, NamedTuple

LOADABLE, RELOCATABLE = ".nv_fatbin", "__nv_relfatbin"
PTX, CUBIN = 1, 2
LZ4, ZSTD = 0x2000, 0x8000

_MAGIC = 0xBA55ED50
_CONTAINER = struct.Struct("<IHHQ")
_ENTRY = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_NOT_PADDING = re.compile(rb"[^\0]")
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
# A cubin or PTX text with no code in it is far smaller than this.
_LARGEST_STUB = 8 << 10


class Corrupt(ValueError):
    pass


class Entry(NamedTuple):
    """One cubin, PTX text or other image. `offset` and `stored` locate its payload in the file."""

    kind: int
    arch: int
    flags: int
    # For PTX, the ISA version times ten.
    version: int
    offset: int
    stored: int
    size: int

    @property
    def suffix(self) -> str:
        return _SUFFIXES.get(self.flags & sum(_SUFFIXES), "")

    @property
    def label(self) -> str:
        return f"{self.arch}{self.suffix}"


class Container(NamedTuple):
    """The builds of one source file, of which the driver picks one."""

    offset: int
    size: int
    relocatable: bool
    entries: "list[Entry]"

    def of_kind(self, kind: int) -> "list[Entry]":
        return [entry for entry in self.entries if entry.kind == kind]

    def possible_stub(self) -> "Entry | None":
        """An image that is small enough to hold no code, and so has to be looked into."""
        first = next((entry for entry in self.entries if entry.kind in (PTX, CUBIN)), None)
        return first if first and max(first.size, first.stored) <= _LARGEST_STUB else None


def walk(data: Any, start: int, end: int, relocatable: bool = False) -> "list[Container]":
    """The containers between two offsets of `data`, which is bytes or a mapped file."""
    if end > len(data):
        raise Corrupt("its GPU code runs past the end of the file")
    containers: list[Container] = []
    while True:
        found = _NOT_PADDING.search(data, start, end)
        if not found:
            return containers
        start = found.start()
        if start + _CONTAINER.size > end:
            raise Corrupt(f"the fatbin header at {start:#x} is cut short")
        magic, version, header, size = _CONTAINER.unpack_from(data, start)
        if magic != _MAGIC or version != 1 or header < _CONTAINER.size:
            raise Corrupt(f"expected a fatbin at {start:#x}, found {data[start : start + 8].hex()}")
        if start + header + size > end:
            raise Corrupt(f"the fatbin at {start:#x} runs past the end of its section")
        entries = _entries(data, start + header, start + header + size)
        containers.append(Container(start, header + size, relocatable, entries))
        start += header + size


def _entries(data: Any, start: int, end: int) -> "list[Entry]":
    entries = []
    while start < end:
        if start + _ENTRY.size > end:
            raise Corrupt(f"the fatbin entry at {start:#x} is cut short")
        kind, header, padded, packed, minor, major, arch, flags, size = _ENTRY.unpack_from(data, start)
        if header < _ENTRY.size or start + header + padded > end or packed > padded:
            raise Corrupt(f"the sizes of the fatbin entry at {start:#x} do not fit its container")
        stored, size = (packed, size) if packed else (padded, padded)
        entries.append(Entry(kind, arch, flags, major * 10 + minor, start + header, stored, size))
        start += header + padded
    return entries
