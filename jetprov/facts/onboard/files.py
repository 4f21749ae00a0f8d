"""Reads libraries where they lie: they are too big to fetch, and boards have no pyelftools."""

import base64
import contextlib
import glob
import hashlib
import mmap
import os
import re
import struct
import subprocess
from collections.abc import Iterator
from typing import Any

from jetprov.cuda.fatbin import LOADABLE, PTX, RELOCATABLE, Container, Corrupt, walk

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_SECTION = struct.Struct("<II16xQQII16x")
_PROGBITS, _VERDEF = 1, 0x6FFFFFFD
_ALWAYS_SEARCHED = ("/lib/{}-linux-gnu", "/usr/lib/{}-linux-gnu", "/lib", "/usr/lib")


def _is_elf(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(6) == _ELF64_LITTLE_ENDIAN


@contextlib.contextmanager
def mapped(path: str) -> "Iterator[mmap.mmap]":
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            yield data
        except (Corrupt, struct.error, IndexError, OverflowError) as error:
            raise Corrupt(f"cannot read {path}: {error}") from None


def _text(data: mmap.mmap, at: int) -> str:
    return data[at : data.find(b"\0", at)].decode("utf-8", "replace")


def _sections(data: mmap.mmap) -> "list[tuple[Any, ...]]":
    """Name, type, offset, size, link and info."""
    table, count, names = struct.unpack_from("<40xQ12xHH", data)
    rows = [_SECTION.unpack_from(data, table + number * _SECTION.size) for number in range(count)]
    return [(_text(data, rows[names][2] + row[0]), *row[1:]) for row in rows]


def containers_in(data: mmap.mmap) -> "list[Container]":
    return [
        container
        for name, kind, start, size, _, _ in _sections(data)
        if name in (LOADABLE, RELOCATABLE) and kind == _PROGBITS
        for container in walk(data, start, start + size, name == RELOCATABLE)
    ]


def _matches(path: str) -> "list[str]":
    return [path] if os.path.exists(path) else glob.glob(path)


def binaries_at(paths: "list[str]") -> "list[str]":
    """The ELF files that these name, match or hold, each once and under its real path."""
    found = [match for path in paths for match in _matches(path)]
    found += [
        os.path.join(folder, name) for top in found for folder, _, names in os.walk(top) for name in names
    ]
    return sorted({os.path.realpath(path) for path in found if _is_elf(path)})


def gpu_digests(paths: "list[str]") -> "list[str] | None":
    """Of the containers that hold PTX. None where a path leads to no binary."""
    if not all(binaries_at([path]) for path in paths):
        return None
    digests = set()
    for path in binaries_at(paths):
        with mapped(path) as data:
            digest = hashlib.sha256()
            for container in (one for one in containers_in(data) if one.of_kind(PTX)):
                digest.update(data[container.offset : container.offset + container.size])
            digests.add(digest.hexdigest())
    return sorted(digests)


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


def gpu_code(paths: "list[str]") -> "dict[str, Any]":
    """For each file with GPU code, its containers and their possible stubs; or why it cannot be read."""
    found: dict[str, Any] = {}
    for path in binaries_at(paths):
        try:
            with mapped(path) as data:
                for container in containers_in(data):
                    stub = container.possible_stub()
                    payload = data[stub.offset : stub.offset + stub.stored] if stub else b""
                    found.setdefault(path, []).append([container, _encoded(payload)])
        except Corrupt as error:
            found[path] = str(error)
    return found


def ranges(wanted: "list[tuple[str, int, int]]") -> "list[str]":
    chunks = []
    for path, start, size in wanted:
        with open(path, "rb") as file:
            file.seek(start)
            chunks.append(_encoded(file.read(size)))
    return chunks


def _versions(path: str) -> "list[str]":
    names = []
    with mapped(path) as data:
        sections = _sections(data)
        for _, _, at, _, strings, count in (row for row in sections if row[1] == _VERDEF):
            for _ in range(count):
                first, following = struct.unpack_from("<12xII", data, at)
                names.append(
                    _text(data, sections[strings][2] + struct.unpack_from("<I", data, at + first)[0])
                )
                at += following
    return names


def providers(needs: "list[tuple[str, list[str]]]", passed_over: "list[str]") -> "dict[str, Any]":
    """For each library's name and the folders to try first: the symbol versions of what the loader finds."""
    machine = os.uname().machine
    listing = os.fsdecode(subprocess.check_output(["/sbin/ldconfig", "-p"]))
    cached = re.findall(r"^\s*(\S+) \(.*\) => (.+)$", listing, re.MULTILINE)
    found = []
    for name, folders in needs:
        places = [os.path.join(folder, name) for folder in folders]
        places += [path for known, path in cached if known == name]
        places += [os.path.join(folder.format(machine), name) for folder in _ALWAYS_SEARCHED]
        path = next((p for p in places if _is_elf(p) and not p.startswith(tuple(passed_over))), None)
        stem = name.partition(".so")[0] + ".so."
        others = sorted({known for known, _ in cached if known.startswith(stem)} - {name})
        found.append({"versions": _versions(path) if path else None, "others": others})
    return {"machine": machine, "found": found}
