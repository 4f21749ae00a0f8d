"""One build of a library, made ready on the controller: fetched, unpacked, hashed and read."""

import hashlib
import os
import posixpath
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jetprov.cuda import archives
from jetprov.cuda.binaries import ELF_MAGIC, GpuCode, Linkage, head_of, open_binary
from jetprov.errors import JetprovError
from jetprov.modules.util import controller_download
from jetprov.modules.util.file_plan import files_below
from jetprov.remote.content import Content

# Not libfoo.so.debug, libfoo.so.1.sha256 or libfoo.so.1-gdb.py, which builds leave beside a library.
_SHARED_OBJECT = re.compile(r"[^/]+\.so(\.\d[\w+~-]*)*")
_LINKER_SCRIPT = re.compile(rb"\b(INPUT|GROUP)\s*\(|GNU ld script")


@dataclass(frozen=True)
class Build:
    label: str
    is_one_file: bool
    files: Mapping[str, Content]
    links: Mapping[str, str]
    # Of the files that the loader can load.
    linkage: Mapping[str, Linkage]
    gpu_code: Mapping[str, list[GpuCode]]

    @property
    def libraries(self) -> list[str]:
        """Those that the loader can find by name."""
        return [name for name in self.linkage if _is_library(name)]

    def soname(self, name: str) -> str:
        return self.linkage[name].soname or name

    @property
    def release(self) -> str:
        listing = [(name, content.sha256) for name, content in self.files.items()] + [*self.links.items()]
        return hashlib.sha256(repr(sorted(listing)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Recipe:
    """A piece of work for `LocalFiles.once`. Its failure is a result too, or each board would try again."""

    source: Path | str = field(repr=False)
    sha256: str | None
    subdir: str | None
    # What a source of one file is called on the board, if not by its own name.
    rename: str | None

    def __call__(self, cache_dir: Path) -> Build | JetprovError:
        try:
            return self._build(cache_dir)
        except JetprovError as error:
            return error
        except OSError as error:
            return JetprovError(f"cannot use {error.filename or 'the source'}: {error.strerror}")

    def _build(self, cache_dir: Path) -> Build:
        if isinstance(self.source, Path):
            path, label, name = self.source, str(self.source), self.source.name
            if self.sha256 and (not path.is_file() or Content.of_file(path).sha256 != self.sha256):
                raise JetprovError(f"{path} is not a file with the declared checksum")
        else:
            label = name = controller_download.file_name(self.source)
            if not self.sha256:
                raise JetprovError(f"the URL of '{name}' has no checksum", "Add 'checksum: sha256:...'.")
            path = controller_download.download(self.source, self.sha256, cache_dir / "downloads")
        if path.is_file() and archives.is_archive(head_of(path)):
            path = _unpacked(path, label, cache_dir / "unpacked")
            path = path if self.subdir else _library_folder(path, label)
        if self.subdir:
            path = path / self.subdir
            if not path.is_dir():
                raise JetprovError(f"{label} has no folder '{self.subdir}'")
        return _read(path, label, self.rename or name)


def _is_library(name: str) -> bool:
    return name.startswith("lib") and bool(_SHARED_OBJECT.fullmatch(name))


def _unpacked(archive: Path, label: str, parent: Path) -> Path:
    folder = parent / Content.of_file(archive).sha256
    if not folder.is_dir():
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            aside = Path(scratch, "unpacked")
            aside.mkdir()
            archives.unpack(archive, aside, label)
            # Another run may have got there first.
            with suppress(OSError):
                aside.rename(folder)
    return folder


def _library_folder(root: Path, label: str) -> Path:
    """The folder of an archive that has the libraries, with any others below it."""
    folders = {posixpath.dirname(name) for name, path in files_below(root) if _is_library(path.name)}
    common = posixpath.commonpath(list(folders) or [""])
    if folders and common not in folders:
        raise JetprovError(
            f"{label} has libraries in several folders: {', '.join(sorted(folders))}", "Name one as 'subdir'."
        )
    return root / common


def _read(source: Path, label: str, file_name: str) -> Build:
    files, links, linkage, gpu_code = {}, {}, {}, {}
    for name, path in files_below(source) if source.is_dir() else [(file_name, source)]:
        # As in libfoo.so -> libfoo.so.1. Any other link is sent as the file that it points to.
        if source.is_dir() and path.is_symlink() and "/" not in os.readlink(path):
            links[name] = os.readlink(path)
        elif path.is_file():
            files[name] = Content.of_file(path)
            head = head_of(path)
            if head.startswith(ELF_MAGIC) or (_is_library(name) and not _LINKER_SCRIPT.search(head)):
                with open_binary(path, f"{name} in {label}" if source.is_dir() else label) as binary:
                    if loadable := binary.linkage():
                        linkage[name], gpu_code[name] = loadable, binary.gpu_code()
        elif not path.is_dir():
            raise JetprovError(f"{name} in {label} is a broken link or a special file")
    if not any(".so" in name and "/" not in name for name in linkage):
        remedy = (
            "Give a file named *.so or *.so.VERSION, or the folder that has it, or name that as 'subdir'."
        )
        raise JetprovError(f"{label} holds no shared library", remedy)
    return Build(label, not source.is_dir(), files, links, linkage, gpu_code)
