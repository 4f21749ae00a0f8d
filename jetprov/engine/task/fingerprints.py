"""Tells whether a task asks for the same as at another time, so that drift can say what has moved."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from jetprov.parsing.arguments import Arguments
from jetprov.remote.content import LocalFiles

# A folder of packages is told by its names and sizes.
_LARGEST_HASHED_IN_A_FOLDER = 1 << 20


def fingerprint(arguments: Arguments, used: Sequence[Path | str], files: LocalFiles) -> str:
    """`used` are the controller's files and the rendered templates. Where the project lies is left out."""
    values = arguments.fingerprinted()
    sources = [one if isinstance(one, str) else _source(one, files) for one in used]
    return hashlib.sha256(ascii((values, sources)).encode()).hexdigest()


def artifacts(used: Sequence[Path | str], files: LocalFiles) -> list[str]:
    """A template counts by its source, which is the same for every board."""
    return [_source(one, files) for one in used if isinstance(one, Path)]


def noting(render: Callable[..., str], used: list[Path | str]) -> Callable[..., str]:
    def rendered(path: Path, **syntax: object) -> str:
        used.append(text := render(path, **syntax))
        return text

    return rendered


def _source(path: Path, files: LocalFiles) -> str:
    try:
        return files.once(_folder, path) if path.is_dir() else files.content(path).sha256
    except OSError:
        return ""


def _folder(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        size = path.stat().st_size
        digest.update(ascii((str(path.relative_to(folder)), size)).encode())
        digest.update(path.read_bytes() if size <= _LARGEST_HASHED_IN_A_FOLDER else b"")
    return digest.hexdigest()
