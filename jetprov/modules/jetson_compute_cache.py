"""`jetson_compute_cache`: a warm ComputeCache, placed so that the driver really uses it.

The driver ignores a cache in silence unless the workload's user can write its index, and it deletes
every entry at the next miss unless that index is valid.
"""

import posixpath
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from jetprov.argument_types import AbsolutePath, AnyPath
from jetprov.board.content import Content
from jetprov.board.reader import Reader
from jetprov.board.reads import Account, FileInfo, FindUser, ReadBytes, Resolve, Stat, Tree
from jetprov.board.steps import Attributes
from jetprov.cuda import compute_cache
from jetprov.cuda.compute_cache import INDEX, Damaged, Index, UnknownFormat, indexed_size, key_hash
from jetprov.errors import InputError, JetprovError
from jetprov.findings import Finding
from jetprov.language.schema import Arguments, Word
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.modules.placing import (
    PUBLIC_FOLDER,
    PathSurvey,
    Placement,
    Seen,
    files_below,
    lineage,
)

_LARGEST_INDEX = 16 << 20


class CacheArguments(Arguments):
    src: AnyPath = Field(description="A ComputeCache folder on the controller, copied from a warmed board.")
    user: Word | None = Field(None, description="The user that runs the workload. By default, the SSH login.")
    dest: AbsolutePath | None = Field(
        None, description="The workload's `CUDA_CACHE_PATH`. By default, the user's `~/.nv/ComputeCache`."
    )
    relative_to: str | None = Field(None, description="The folder that a relative `src` starts at.")


@dataclass(frozen=True)
class _Source:
    entries: Mapping[str, Content]
    # None for a format that jetprov cannot index; the source's own index is then used as it is.
    version: int | None
    own_index: bytes


@dataclass(frozen=True)
class _State:
    user: Account
    root: str
    seen: Seen
    contents: Mapping[str, FileInfo]
    index: bytes


def _read_source(folder: Path) -> _Source:
    files = {
        name: path for name, path in files_below(folder) if key_hash(name) is not None and path.is_file()
    }
    if not files:
        raise JetprovError(
            f"{folder} holds no cache entries", "Give the folder that holds 'index' and '0' to 'f'."
        )
    entries = {name: Content.of_file(path) for name, path in files.items()}
    own_index = (folder / INDEX).read_bytes() if (folder / INDEX).is_file() else b""
    try:
        versions = {compute_cache.check_entry(name, path.read_bytes()) for name, path in files.items()}
    except UnknownFormat as error:
        if not own_index:
            raise JetprovError(error.message, "Copy the cache again, with its 'index'.") from None
        return _Source(entries, None, own_index)
    except Damaged as error:
        raise JetprovError(error.message, "Copy the cache from the board again.") from None
    if len(versions) > 1:
        raise JetprovError(
            f"{folder} mixes entries of several formats", "Warm an empty cache, and copy that."
        )
    return _Source(entries, versions.pop(), own_index)


class JetsonComputeCache(Module[CacheArguments, _State]):
    """Adds compiled kernels to a user's ComputeCache. Entries that are there already stay."""

    name = "jetson_compute_cache"
    Arguments = CacheArguments
    mends_stale = True

    def __init__(self, arguments: CacheArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        folder = sources.find("src", arguments.src, "files", arguments.relative_to)
        try:
            self._source = sources.files.once(_read_source, folder)
        except JetprovError as error:
            raise InputError(error.message, sources.origin_of("src"), error.remedy) from None

    def observe(self, board: Reader, situation: Situation) -> _State:
        name = self.arguments.user or situation.login
        user = board.get(FindUser(name))
        if user is None:
            raise MissingPrerequisite(
                f"the board has no user '{name}'", "Name the user that runs the workload."
            )
        written = posixpath.normpath(self.arguments.dest or f"{user.home}/.nv/ComputeCache")
        links = {
            path: (board.ask(Stat(path)), board.ask(Stat(path, follow=True))) for path in lineage(written)
        }
        root = board.get(Resolve(written))
        for path, (link, end) in links.items():
            # Root is about to hand files to this user, so the user must not be able to choose which.
            if (
                link.value
                and link.value.target
                and link.value.uid
                and (not end.value or end.value.uid != user.uid)
            ):
                raise JetprovError(
                    f"{path} is a link to something that {name} does not own", "Remove the link."
                )
        paths = [posixpath.join(root, entry) for entry in (*self._source.entries, INDEX)]
        survey = PathSurvey(board, files=paths)
        contents = board.ask(Tree(root))
        index = board.ask(ReadBytes(paths[-1], _LARGEST_INDEX))
        for entry, found in contents.value.items():
            if found.kind in ("link", "special"):
                raise JetprovError(
                    f"{root}/{entry} is a {found.kind}, which a cache never holds", "Remove it."
                )
        return _State(user, root, survey.seen(), contents.value, index.value or b"")

    def diff(self, state: _State, situation: Situation) -> Change:
        user = state.user
        seen = {f"{state.root}/{name}": found for name, found in state.contents.items()} | dict(state.seen)
        placement = Placement(seen)
        # The driver needs to reach the cache, and to write in all of it.
        owned = [
            path for path in lineage(state.root) if path == state.root or path.startswith(f"{user.home}/")
        ]
        placement.folder(posixpath.dirname(owned[0]), PUBLIC_FOLDER)
        folders = {posixpath.dirname(f"{state.root}/{name}") for name in self._source.entries}
        below = {part for folder in folders for part in lineage(folder) if part.startswith(f"{state.root}/")}
        for folder in (*owned, *sorted(below)):
            placement.folder(folder, _usable(seen[folder], user, stat.S_IRWXU, 0o700), enforce=True)
        for name, content in self._source.entries.items():
            path = f"{state.root}/{name}"
            placement.file(path, content, _usable(seen[path], user, stat.S_IRUSR, 0o644))

        index, findings = self._index(state)
        index_path = f"{state.root}/{INDEX}"
        writable = _usable(seen[index_path], user, stat.S_IRUSR | stat.S_IWUSR, 0o644)
        placement.file(index_path, Content.of(index), writable)

        count = len(self._source.entries)
        intact = sum(self._is_intact(name, state) for name in self._source.entries)
        mended = sorted(path for path, was in placement.before.items() if {"uid", "mode"} & was.keys())
        index_state = (
            "valid" if index == state.index else "incomplete or invalid" if state.index else "absent"
        )
        return Change(
            {"path": state.root, "entries": intact, "index": index_state, "unusable": mended},
            {"path": state.root, "entries": count, "index": "valid", "unusable": []},
            placement.steps,
            placement.undo,
            findings=findings,
            result={"path": state.root},
        )

    def _is_intact(self, name: str, state: _State) -> bool:
        found = state.seen[f"{state.root}/{name}"]
        return found is not None and found.sha256 == self._source.entries[name].sha256

    def _index(self, state: _State) -> tuple[bytes, list[Finding]]:
        """The board's own bytes where they will do: the driver rewrites them at every miss."""
        version = self._source.version
        if version is None:
            return self._opaque_index(state)
        try:
            found: Index | None = compute_cache.parse_index(state.index)
        except Damaged:
            found = None
        if found and found.version != version and found.sizes:
            raise JetprovError(
                f"the board's cache has format {found.version:#x} and the source has {version:#x}",
                f"Take the cache from a board with the same driver, or remove {state.root} if it is stale.",
            )
        sizes = dict(found.sizes) if found and found.version == version else _sizes(state.contents)
        index = Index(version, sizes | _sizes(self._source.entries))
        findings = []
        if index.total > compute_cache.DEFAULT_LIMIT:
            message = (
                f"the cache holds {index.total >> 20} MiB, and the driver evicts above 256 MiB by default"
            )
            remedy = "Set CUDA_CACHE_MAXSIZE, in bytes, for the workload."
            findings.append(Finding("cache-over-limit", "warning", message, remedy))
        return state.index if index == found else index.to_bytes(), findings

    def _opaque_index(self, state: _State) -> tuple[bytes, list[Finding]]:
        complete = all(self._is_intact(name, state) for name in self._source.entries)
        if state.index not in (b"", self._source.own_index) and not complete:
            raise JetprovError(
                "the cache has an unknown format, so it cannot be merged with the one on the board",
                f"Remove {state.root} first.",
            )
        message = "the cache has an unknown format: it is copied as it is, and its index is not checked"
        return state.index or self._source.own_index, [Finding("cache-format-unknown", "warning", message)]


def _sizes(files: Mapping[str, FileInfo] | Mapping[str, Content]) -> dict[int, int]:
    hashes = {name: key_hash(name) for name in files}
    return {found: indexed_size(files[name].size) for name, found in hashes.items() if found is not None}


def _usable(found: FileInfo | None, user: Account, needed: int, fresh: int) -> Attributes:
    """The least that must change for the user to have the `needed` permissions."""
    if found is None:
        return Attributes(fresh, user.uid, user.gid)
    return Attributes(found.mode | needed, user.uid, None if found.uid == user.uid else user.gid)
