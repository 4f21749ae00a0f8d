"""Reads tar and zip archives. A member's name is only ever reported: it is never used as a path.

The controller runs this too, for the archives that it holds.
"""

import calendar
import hashlib
import itertools
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from typing import IO, Any, Dict, Iterator, List, Optional, Tuple

Member = Dict[str, Any]
_Members = Iterator[Tuple[Member, Optional[IO[bytes]]]]

MOST_MEMBERS = 50000
MOST_BYTES = 64 << 30
_SYMPTOMS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


def _of_tar(path: str) -> _Members:
    with tarfile.open(path, encoding="utf-8") as archive:
        for info in archive:
            kinds = {"file": info.isreg(), "folder": info.isdir(), "link": info.issym(), "hard": info.islnk()}
            member = {
                "name": info.name,
                "kind": next((kind for kind, holds in kinds.items() if holds), "special"),
                "mode": stat.S_IMODE(info.mode),
                "size": info.size,
                "mtime": info.mtime,
                "target": info.linkname,
                "owners": [info.uname, info.uid, info.gname, info.gid],
            }
            yield member, archive.extractfile(info) if info.isreg() else None
        # tarfile takes a cut or broken header for the end, and a stream's checksum comes last.
        stream: Any = archive.fileobj
        if stream.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise ValueError("it is cut short")
        if any(chunk.strip(b"\0") for chunk in iter(lambda: stream.read(1 << 18), b"")):
            raise ValueError("it is broken: there is more after its end")


def _of_zip(path: str) -> _Members:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            mode = info.external_attr >> 16 if info.create_system == 3 else 0
            kind = "folder" if info.filename.endswith("/") else "link" if stat.S_ISLNK(mode) else "file"
            year, month, *rest = info.date_time
            member = {
                # Without the flag the name is as the packer's system had it, which is UTF-8 by now.
                "name": info.filename
                if info.flag_bits & 0x800
                else info.filename.encode("cp437").decode("utf-8", "replace"),
                "kind": kind,
                "mode": mode & 0o777 or None,
                "size": info.file_size,
                "mtime": calendar.timegm((year, month or 1, *rest)),
            }
            with archive.open(info) as content:
                member["target"] = content.read(4096).decode("utf-8") if kind == "link" else ""
                yield member, content if kind == "file" else None


def _members(path: str) -> _Members:
    with open(path, "rb") as file:
        is_zip = file.read(2) == b"PK" and zipfile.is_zipfile(file)
    if not is_zip and not tarfile.is_tarfile(path):
        raise ValueError("it is neither a zip file nor a whole tar file, plain or with gzip, bzip2 or xz")
    total = 0
    for count, (member, content) in enumerate(_of_zip(path) if is_zip else _of_tar(path)):
        total += member["size"]
        if count >= MOST_MEMBERS or total > MOST_BYTES:
            raise ValueError(f"it holds more than {MOST_MEMBERS} members or {MOST_BYTES >> 30} GiB")
        yield member, content


def _sha256(content: IO[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in iter(lambda: content.read(1 << 18), b""):
        digest.update(chunk)
    return digest.hexdigest()


def listing(path: str, start: int = 0, stop: Optional[int] = None) -> List[Member]:
    """The archive is known to be whole only once a listing has reached its end."""
    try:
        part = itertools.islice(_members(path), start, stop)
        return [dict(member, sha256=_sha256(content) if content else "") for member, content in part]
    except _SYMPTOMS as error:
        raise ValueError(str(error)) from None


def extract(path: str, folder: str, numbers: List[int]) -> None:
    """Each wanted member becomes a file that is named after its place in the listing."""
    wanted = set(numbers)
    for number, (_, content) in enumerate(_members(path)):
        if content and number in wanted:
            with open(os.path.join(folder, str(number)), "xb") as file:
                shutil.copyfileobj(content, file)
