"""Finds the binaries in what a user names: files, folders, wheels, debs, images and other archives."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from jetprov.cuda import archives
from jetprov.cuda.binaries import GpuCode, head_of, is_binary, open_binary
from jetprov.cuda.image_layers import image_members
from jetprov.errors import JetprovError


def binaries_in(path: Path) -> Iterator[tuple[str, Path]]:
    """Each one's name and file. A member is named ARCHIVE!MEMBER, and its file lasts until the next."""
    try:
        if path.is_dir():
            for file in sorted(path.rglob("*")):
                if file.is_file() and not _is_alias(file, path) and is_binary(head_of(file)):
                    yield str(file), file
        elif path.exists() and not path.is_file():
            raise JetprovError(f"{path} is not a file or a folder")
        elif archives.is_archive(head_of(path)):
            yield from _archived(path)
        else:
            yield str(path), path
    except OSError as error:
        raise JetprovError(f"cannot read {error.filename}: {error.strerror}") from None


def scan(paths: Iterable[Path]) -> dict[str, list[GpuCode]]:
    found: dict[str, list[GpuCode]] = {}
    for path in paths:
        inside = {}
        for name, file in binaries_in(path):
            with open_binary(file, name) as binary:
                inside[name] = binary.gpu_code()
        found |= inside or {str(path): []}
    return found


def _is_alias(file: Path, folder: Path) -> bool:
    """As libfoo.so is for libfoo.so.1, which is listed itself."""
    return file.is_symlink() and file.resolve().is_relative_to(folder.resolve())


def _archived(path: Path) -> Iterator[tuple[str, Path]]:
    image = image_members(path)
    with (
        nullcontext(image) if image else archives.open_archive(path) as members,
        tempfile.TemporaryDirectory() as scratch,
    ):
        copy = Path(scratch, "member")
        for member in members:
            if member.content and is_binary(start := member.content.read(archives.HEAD_SIZE)):
                with copy.open("wb") as file:
                    file.write(start)
                    shutil.copyfileobj(member.content, file)
                yield f"{path}!{member.name.removeprefix('./')}", copy
