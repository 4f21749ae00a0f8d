"""ELF files and static archives: the GPU code that they hold, and what they need from the loader."""

import mmap
import struct
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from elftools.common.exceptions import ELFError
from elftools.construct.core import ConstructError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

from jetprov.cuda import archives, fatbin
from jetprov.cuda.fatbin import Container, Corrupt, Entry
from jetprov.cuda.payloads import holds_code, image_holds_code
from jetprov.errors import JetprovError

ELF_MAGIC = b"\x7fELF"
_LARGEST_TABLES = 4 << 20
_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64", "EM_ARM": "armv7l", "EM_386": "i686"}
# The CUDA runtime has no version string. Its own error text shows it, and a name that came with a major
# version shows that it is at least that version.
_RUNTIME = b"CUDA driver version is insufficient for CUDA runtime version\0"
_RUNTIME_MAJORS = {
    13: b"cuDeviceGetHostAtomicCapabilities\0",
    12: b"cudaErrorCdpVersionMismatch\0",
    11: b"cudaErrorUnsupportedPtxVersion\0",
}
# pyelftools trusts the offsets that it reads, so a corrupt file surfaces as any of these.
_SYMPTOMS = (
    *(ELFError, ConstructError, struct.error),
    *(ValueError, OverflowError, AssertionError, TypeError, AttributeError, LookupError, RecursionError),
)


@dataclass(frozen=True)
class GpuCode:
    """Of one ELF file."""

    containers: Sequence[Container] = ()
    # Offsets of the containers that hold no code: nvcc's link step adds one, for the link flags' GPUs.
    stubs: frozenset[int] = frozenset()
    # The major version of a CUDA runtime that is part of the file, as nvcc links it by default.
    runtime: int | None = None


@dataclass(frozen=True)
class Linkage:
    machine: str
    soname: str | None
    # The symbol versions that it asks of each library.
    needs: Mapping[str, Sequence[str]]
    run_path: Sequence[str]


def count_images(code: Sequence[GpuCode], kind: int) -> dict[str, int]:
    entries = [entry for one in code for container in one.containers for entry in container.of_kind(kind)]
    return dict(Counter(entry.label for entry in sorted(entries, key=lambda entry: entry.arch)))


def is_binary(start: bytes) -> bool:
    """By a file's first bytes."""
    return start.startswith((ELF_MAGIC, archives.AR_MAGIC)) and not start.startswith(archives.DEB_MAGIC)


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(archives.HEAD_SIZE)


def _bare_cubin(elf: ELFFile, base: int, size: int) -> Container:
    """Its flags name the GPU: in their low byte, and from ABI version 8 in the next."""
    arch = elf["e_flags"] >> (8 if elf["e_ident"]["EI_ABIVERSION"] >= 8 else 0) & 0xFF
    return Container(base, size, False, [Entry(fatbin.CUBIN, arch, 0, 0, base, size, size)])


class Binary:
    """An ELF file or a static archive, mapped."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data

    def gpu_code(self) -> list[GpuCode]:
        if self._data[:4] == ELF_MAGIC:
            return [self._gpu_code(self._data, 0, len(self._data))]
        return [
            self._gpu_code(archives.Window(self._data, start, size), start, size)
            for _, start, size in archives.ar_members(self._data)
            if self._data[start : start + 4] == ELF_MAGIC
        ]

    def payload(self, entry: Entry) -> bytes:
        return self._data[entry.offset : entry.offset + entry.stored]

    def linkage(self) -> Linkage | None:
        """None for what the loader never sees: objects, archives and cubins."""
        elf = ELFFile(cast(IO[bytes], self._data)) if self._data[:4] == ELF_MAGIC else None
        if elf is None or elf["e_type"] not in ("ET_DYN", "ET_EXEC") or elf["e_machine"] == "EM_CUDA":
            return None
        soname = None
        run_path: list[str] = []
        needs: dict[str, list[str]] = {}
        for section in elf.iter_sections():
            if isinstance(section, DynamicSection):
                tag: Any
                for tag in section.iter_tags():
                    soname = getattr(tag, "soname", soname)
                    run_path += getattr(tag, "runpath", getattr(tag, "rpath", "")).split(":")
                    if hasattr(tag, "needed"):
                        needs.setdefault(tag.needed, [])
            elif isinstance(section, GNUVerNeedSection):
                if section.num_versions() * 16 > section["sh_size"]:
                    raise Corrupt("its table of symbol versions is cut short")
                for library, versions in section.iter_versions():
                    # A weak need only makes the loader warn.
                    strong = [version.name for version in versions if not version["vna_flags"] & 2]
                    needs.setdefault(str(library.name), []).extend(strong)
        machine = _MACHINES.get(elf["e_machine"], str(elf["e_machine"]))
        return Linkage(machine, soname, needs, list(filter(None, run_path)))

    def _gpu_code(self, stream: object, base: int, size: int) -> GpuCode:
        elf = ELFFile(cast(IO[bytes], stream))
        if not elf.num_sections():
            raise Corrupt("it has no section table, so its GPU code cannot be found")
        if elf["e_shoff"] + elf.num_sections() * elf["e_shentsize"] > size:
            raise Corrupt("it is cut short")
        containers = [_bare_cubin(elf, base, size)] if elf["e_machine"] == "EM_CUDA" else []
        for section in elf.iter_sections("SHT_PROGBITS"):
            if section.name in (fatbin.LOADABLE, fatbin.RELOCATABLE):
                start = base + section["sh_offset"]
                end = start + section["sh_size"]
                containers += fatbin.walk(self._data, start, end, section.name == fatbin.RELOCATABLE)
        stubs = frozenset(one.offset for one in containers if not self._holds_code(one))
        return GpuCode(containers, stubs, self._runtime(elf, base))

    def _runtime(self, elf: ELFFile, base: int) -> int | None:
        constants = next((one for one in elf.iter_sections("SHT_PROGBITS") if one.name == ".rodata"), None)
        start = base + constants["sh_offset"] if constants else 0
        end = start + constants["sh_size"] if constants else 0
        if self._data.find(_RUNTIME, start, end) < 0:
            return None
        return next(
            (major for major, name in _RUNTIME_MAJORS.items() if self._data.find(name, start, end) >= 0), None
        )

    def _holds_code(self, container: Container) -> bool:
        # A file of tables alone may be built for nvcc's default GPU, as cuRAND's is.
        ptx = container.of_kind(fatbin.PTX)
        if ptx and len(container.entries) <= 2 and ptx[0].size <= _LARGEST_TABLES:
            return image_holds_code(ptx[0], self.payload(ptx[0]))
        entry = container.possible_stub()
        return holds_code(container, self.payload(entry) if entry else b"")


@contextmanager
def open_binary(path: Path, shown: str | None = None) -> Iterator[Binary]:
    """Whatever goes wrong with the file inside the block is an error that names it."""
    if not is_binary(head_of(path)):
        raise JetprovError(
            f"{shown or path} is not an ELF file or a static archive", "Name a library or a program."
        )
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            yield Binary(data)
        except _SYMPTOMS as error:
            reason = error if isinstance(error, Corrupt) else f"its ELF structure is broken ({error})"
            raise JetprovError(f"cannot read {shown or path}: {reason}", "Copy or build it again.") from None
