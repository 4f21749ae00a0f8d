"""Zip, tar and deb archives, read within bounds and unpacked only inside their folder."""

import bz2
import gzip
import io
import lzma
import mmap
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

import zstandard

from jetprov.cuda.fatbin import Corrupt
from jetprov.errors import JetprovError

AR_MAGIC = b"!<arch>\n"
DEB_MAGIC = AR_MAGIC + b"debian-binary"
HEAD_SIZE = 512
MOST_BYTES = 16 << 30
MOST_MEMBERS = 100_000
# Real libraries shrink about fivefold. Small archives may do far better.
_MOST_GROWTH, _ALWAYS_ALLOWED = 100, 64 << 20
_ZIP_MAGIC = b"PK\x03\x04"
_AR_HEADER_SIZE = 60
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
}
_SYMPTOMS = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError),
    *(EOFError, OSError, ValueError, NotImplementedError, RuntimeError, OverflowError),
)


@dataclass(frozen=True)
class Member:
    """A file, whose content can be read until the next member, or a link."""

    name: str
    content: IO[bytes] | None
    target: str = ""
    is_hard_link: bool = False


class Window(io.RawIOBase):
    """Part of a mapped file, as a file."""

    def __init__(self, data: mmap.mmap, start: int, size: int) -> None:
        self._data, self._start, self._size, self._at = data, start, size, 0

    def read(self, size: int = -1) -> bytes:
        end = self._size if size < 0 else min(self._at + size, self._size)
        chunk = self._data[self._start + self._at : self._start + end]
        self._at += len(chunk)
        return chunk

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at


class _Budget:
    def __init__(self, archive_size: int) -> None:
        self._limit = self._left = min(MOST_BYTES, _ALWAYS_ALLOWED + _MOST_GROWTH * archive_size)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise Corrupt(f"it unpacks to more than {self._limit >> 20} MiB, the limit for its size")


class _Metered(io.RawIOBase):
    """Bounds what tarfile reads for itself, such as a header that claims gigabytes."""

    def __init__(self, stream: IO[bytes], budget: _Budget) -> None:
        self._stream, self._budget = stream, budget
        self.length = self.end_of_data = 0

    def read(self, size: int = -1) -> bytes:
        chunk = self._stream.read(size)
        self._budget.spend(len(chunk))
        if data := chunk.rstrip(b"\0"):
            self.end_of_data = self.length + len(data)
        self.length += len(chunk)
        return chunk


def is_archive(start: bytes) -> bool:
    """By a file's first HEAD_SIZE bytes."""
    return start.startswith((_ZIP_MAGIC, DEB_MAGIC, *_DECOMPRESSORS)) or start[257:262] == b"ustar"


def ar_members(data: mmap.mmap) -> Iterator[tuple[bytes, int, int]]:
    """The name, offset and size of each member of a static archive or a deb."""
    at = len(AR_MAGIC)
    while at < len(data):
        header = data[at : at + _AR_HEADER_SIZE]
        at += _AR_HEADER_SIZE
        size = header[48:58].strip()
        if header[58:] != b"`\n" or not size.isdigit() or at + int(size) > len(data):
            raise Corrupt(f"the archive member at {at - _AR_HEADER_SIZE:#x} is cut short or broken")
        yield header[:16].rstrip(b" /"), at, int(size)
        at += int(size) + int(size) % 2


@contextmanager
def open_archive(path: Path, shown: str | None = None) -> Iterator[Iterator[Member]]:
    """Whatever goes wrong with the archive inside the block is an error that names it."""
    with path.open("rb") as file:
        try:
            yield _counted(_members(file, path.stat().st_size))
        except _SYMPTOMS as error:
            raise JetprovError(
                f"cannot unpack {shown or path}: {error}", "Copy or make the archive again."
            ) from None


@contextmanager
def open_layer(file: IO[bytes], shown: Path) -> Iterator[Iterator[Member]]:
    """A layer of a container image, which may hold a whole system's files."""
    try:
        yield filter(None, _tar_members(file, file.seek(0, io.SEEK_END)))
    except _SYMPTOMS as error:
        raise JetprovError(f"cannot unpack a layer of {shown}: {error}", "Save the image again.") from None


def unpack(path: Path, folder: Path, shown: str | None = None) -> None:
    """Into an empty folder. Links are made last, so that nothing is ever written through one."""
    folder = folder.resolve()
    links: dict[Path, Member] = {}
    budget = _Budget(path.stat().st_size)
    with open_archive(path, shown) as members:
        for member in members:
            place = _inside(folder, member.name)
            place.parent.mkdir(parents=True, exist_ok=True)
            if member.content:
                with place.open("wb") as file:
                    shutil.copyfileobj(member.content, file)
            elif member.is_hard_link:
                place.hardlink_to(_inside(folder, member.target))
            else:
                links[place] = member
                continue
            # A hard link is free here, and a whole copy on the board.
            budget.spend(place.stat().st_size)
        for place, member in links.items():
            place.symlink_to(member.target)
        # Packages do link to system files. Those are the board's, not the controller's, and are left out.
        for place in [place for place in links if not place.resolve().is_relative_to(folder)]:
            place.unlink()
        # A link into another folder becomes a copy on the board too.
        copied = [place for place, member in links.items() if "/" in member.target and place.is_file()]
        budget.spend(sum(place.stat().st_size for place in copied))


def _inside(folder: Path, name: str) -> Path:
    pure = PurePosixPath(name)
    if pure.is_absolute() or ".." in pure.parts or not pure.parts:
        raise Corrupt(f"its member {name!r} points outside the archive")
    return folder / pure


def _counted(members: Iterator[Member | None]) -> Iterator[Member]:
    for count, member in enumerate(members):
        if count >= MOST_MEMBERS:
            raise Corrupt(f"it has more than {MOST_MEMBERS} members")
        if member:
            yield member


def _members(file: IO[bytes], size: int) -> Iterator[Member | None]:
    """None stands for a folder or a device."""
    start = file.read(HEAD_SIZE)
    if start.startswith(_ZIP_MAGIC):
        yield from _zip_members(file, _Budget(size))
    elif start.startswith(DEB_MAGIC):
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            places = [place for name, *place in ar_members(data) if name.startswith(b"data.tar")]
            if not places:
                raise Corrupt("it has no data.tar")
            yield from _tar_members(cast(IO[bytes], Window(data, *places[0])), size)
    else:
        yield from _tar_members(file, size)


def _zip_members(file: IO[bytes], budget: _Budget) -> Iterator[Member | None]:
    with zipfile.ZipFile(file) as archive:
        # zipfile never gives more than the size that a member states.
        budget.spend(sum(info.file_size for info in archive.infolist()))
        for info in archive.infolist():
            # With any other method, zipfile expands a whole block in memory, however large it is.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Corrupt(f"its member {info.filename!r} is compressed with another method than deflate")
            with archive.open(info) as content:
                if stat.S_ISLNK(info.external_attr >> 16):
                    yield Member(info.filename, None, content.read(4096).decode())
                else:
                    yield None if info.filename.endswith("/") else Member(info.filename, content)


def _tar_members(file: IO[bytes], size: int) -> Iterator[Member | None]:
    file.seek(0)
    start = file.read(HEAD_SIZE)
    file.seek(0)
    stream = next((opener(file) for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), file)
    metered, stated = _Metered(stream, _Budget(size)), _Budget(size)
    with tarfile.open(fileobj=cast(IO[bytes], metered), mode="r|", bufsize=1 << 16) as archive:
        for info in archive:
            stated.spend(info.size)
            if info.issym() or info.islnk():
                yield Member(info.name, None, info.linkname, info.islnk())
            else:
                yield Member(info.name, archive.extractfile(info)) if info.isreg() else None
    # The checksum of a compressed stream is at its end.
    while metered.read(1 << 16):
        pass
    # tarfile takes a cut or broken header after the first for the end of the archive.
    if not metered.end_of_data <= archive.offset < metered.length:
        raise Corrupt("it is cut short or broken")
