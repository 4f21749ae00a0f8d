"""The first bytes of an engine file. They can rule an engine out; only loading it proves anything."""

import struct
from dataclasses import dataclass

from jetprov.tensorrt.releases import Release, dotted

SIZE = 48

_SERIES_BY_SERIALIZATION = {205: (8, 2), 213: (8, 4), 232: (8, 5)}
_VERSION_FIELD = b"\x02\x80\x01\x00"


@dataclass(frozen=True)
class Header:
    """What is not known is None: several versions' headers are undocumented."""

    # As many parts as the header gives away.
    tensorrt: Release | None = None
    file_size: int | None = None
    is_lfs_pointer: bool = False


def parse_header(start: bytes) -> Header:
    if start.startswith(b"version https://git-lfs"):
        return Header(is_lfs_pointer=True)
    if len(start) < SIZE:
        return Header()
    magic, _, serialization, _, size = struct.unpack_from("<4sIIIQ", start)
    if magic == b"ftrt":
        return Header(tuple(start[24:28]), size)
    if magic != b"ptrt":
        return Header()
    if all(start[offset : offset + 4] == _VERSION_FIELD for offset in range(24, 44, 5)):
        return Header(tuple(start[28:44:5]), size + 24)
    return Header(_SERIES_BY_SERIALIZATION.get(serialization))


def defect(header: Header, size: int) -> str | None:
    """Why no board can load the file."""
    if header.is_lfs_pointer:
        return "is a Git LFS pointer, not an engine"
    if size < max(header.file_size or 0, SIZE):
        return f"is incomplete: it has {size} bytes" + (f" of {header.file_size}" if header.file_size else "")
    return None


def mismatch(header: Header, release: Release) -> str | None:
    """Why a board with this TensorRT cannot load the file. Build numbers may differ."""
    if header.tensorrt and any(a != b for a, b in zip(header.tensorrt[:3], release, strict=False)):
        return f"was built by TensorRT {dotted(header.tensorrt)}, and the board has {dotted(release)}"
    return None
