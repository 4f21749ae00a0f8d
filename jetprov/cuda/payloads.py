"""What is inside a fatbin's entries."""

import hashlib
import re

import lz4.block  # type: ignore[import-untyped]
import zstandard

from jetprov.cuda.fatbin import CUBIN, LZ4, ZSTD, Container, Corrupt, Entry

_LARGEST = 1 << 30
_KERNEL = re.compile(rb"\.entry\s+([\w$%]+)")


def unpack(entry: Entry, stored: bytes) -> bytes:
    if not entry.flags & (LZ4 | ZSTD):
        return stored
    if entry.size > _LARGEST:
        raise Corrupt(f"the image at {entry.offset:#x} claims {entry.size} bytes; the limit is {_LARGEST}")
    try:
        if entry.flags & LZ4:
            data = bytes(lz4.block.decompress(stored, uncompressed_size=entry.size))
        else:
            data = zstandard.ZstdDecompressor().stream_reader(stored).read(entry.size + 1)
    except (lz4.block.LZ4BlockError, zstandard.ZstdError):
        raise Corrupt(f"the image at {entry.offset:#x} does not decompress") from None
    if len(data) != entry.size:
        raise Corrupt(f"the image at {entry.offset:#x} does not have the size that it states")
    return data


def holds_code(container: Container, stub_payload: bytes) -> bool:
    """`stub_payload` is that of the container's `possible_stub`, if it has one."""
    entry = container.possible_stub()
    return image_holds_code(entry, stub_payload) if entry else bool(container.entries)


def image_holds_code(entry: Entry, stored: bytes) -> bool:
    image = unpack(entry, stored)
    if entry.kind == CUBIN:
        return b".text." in image or not image.startswith(b"\x7fELF")
    return b".entry" in image or b".func" in image or b".version" not in image


def ptx_digest(text: bytes) -> str:
    """Equal for a PTX text in a library and in a cache key, which differ only around it."""
    return hashlib.sha256(text[max(text.find(b".version"), 0) :].partition(b"\0")[0]).hexdigest()


def kernels_in(text: bytes) -> list[str]:
    return [name.decode() for name in _KERNEL.findall(text)]
