"""Which library made a cache entry: the key holds the whole PTX text, and so does the library."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from jetprov.cuda.binaries import GpuCode, open_binary
from jetprov.cuda.compute_cache import CacheEntry
from jetprov.cuda.drivers import spaced
from jetprov.cuda.fatbin import CUBIN, PTX, Entry
from jetprov.cuda.payloads import ptx_digest, unpack
from jetprov.cuda.scanning import binaries_in

# A library's text ends in a NUL, and in padding.
_MOST_PADDING = 64

# Libraries by the digest of a PTX text that they hold.
Owners = Mapping[str, Sequence[str]]


def candidates(code: Iterable[GpuCode], entries: Collection[CacheEntry]) -> list[Entry]:
    """The few PTX images that are worth decompressing: of the right size, and with no cubin to beat them."""
    sizes = {
        entry.ptx_size + extra for entry in entries if entry.ptx_digest for extra in range(_MOST_PADDING)
    }
    gpus = {entry.sm for entry in entries}
    return [
        image
        for one in code
        for container in one.containers
        if not gpus <= {cubin.arch for cubin in container.of_kind(CUBIN)}
        for image in container.of_kind(PTX)
        if image.size in sizes
    ]


def note_owner(owners: dict[str, list[str]], library: str, image: Entry, stored: bytes) -> None:
    known = owners.setdefault(ptx_digest(unpack(image, stored)), [])
    if library not in known:
        known.append(library)


def local_owners(paths: Iterable[Path], entries: Collection[CacheEntry]) -> Owners:
    owners: dict[str, list[str]] = {}
    for path in paths:
        for name, file in binaries_in(path):
            with open_binary(file, name) as binary:
                for image in candidates(binary.gpu_code(), entries):
                    note_owner(owners, name, image, binary.payload(image))
    return owners


def describe(entry: CacheEntry, owners: Owners) -> dict[str, object]:
    """An entry as reports show it."""
    return {
        "name": entry.name,
        "libraries": list(owners.get(entry.ptx_digest or "", ())),
        "kernels": list(entry.kernels),
        "kind": "ptx" if entry.ptx_digest else "run_time",
        "size": entry.size,
        "sm": entry.sm,
        "stamp": entry.stamp and spaced(entry.stamp),
    }
