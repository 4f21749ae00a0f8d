"""Many files at once, for `copy`, `synchronize` and `unarchive`."""

import posixpath
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from jetprov.errors import JetprovError
from jetprov.modules.contract import Change
from jetprov.modules.util.file_plan import PathSurvey, Placement, lineage
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FileInfo, FindGroup, FindUser, Resolve, Stat
from jetprov.remote.steps import Attributes, Step, Touch, Write

_MOST_PATHS_SHOWN = 50


@dataclass(frozen=True)
class Entry:
    """A file, a link, or else a folder."""

    content: Content | None = None
    target: str | None = None
    attributes: Attributes = field(default_factory=Attributes)
    # Given to a file when it is written, and never compared.
    mtime: float | None = None

    @property
    def is_folder(self) -> bool:
        return self.content is None and self.target is None


# By relative name.
Entries = Mapping[str, Entry]


@dataclass(frozen=True)
class Owners:
    """As another machine knows them. As with tar and rsync, a name that the board has wins over the id."""

    user: str
    uid: int
    group: str
    gid: int


def ids_on(board: Reader, owners: Sequence[Owners]) -> dict[Owners, Attributes]:
    asked = {one: (board.ask(FindUser(one.user)), board.ask(FindGroup(one.group))) for one in set(owners)}
    return {
        one: Attributes(
            None, user.value.uid if user.value else one.uid, one.gid if group.value is None else group.value
        )
        for one, (user, group) in asked.items()
    }


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Whether the name, or a folder above it, fits a glob. One with a leading `/` must fit from the top."""
    if not patterns:
        return False
    ends = [f"/{part}" for part in lineage(name)]
    globs = [(one if one.startswith("/") else f"*/{one.removeprefix('./')}").rstrip("/") for one in patterns]
    return any(fnmatchcase(end, glob) for end in ends for glob in globs)


def walk(
    folder: Path,
    *,
    follow: bool,
    leave_out: Callable[[Path], bool] = lambda _: False,
    above: Sequence[Path] = (),
) -> Iterator[Path]:
    """Everything below a folder of the controller, each folder before its contents."""
    if folder.resolve() in above:
        raise OSError(0, "it is a link to a folder above it", str(folder))
    for path in sorted(folder.iterdir()):
        if leave_out(path):
            continue
        mode = (path.stat() if follow else path.lstat()).st_mode
        if stat.S_IFMT(mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            raise OSError(0, "it is neither a file, a folder nor a link", str(path))
        yield path
        if stat.S_ISDIR(mode):
            yield from walk(path, follow=follow, leave_out=leave_out, above=(*above, folder.resolve()))


def _folders_of(entries: Entries) -> list[str]:
    named = {name if entry.is_folder else posixpath.dirname(name) for name, entry in entries.items()}
    return sorted({part for name in named for part in lineage(name)})


def syncing_each_folder_once(steps: Sequence[Step]) -> list[Step]:
    last = {posixpath.dirname(step.path): step for step in steps if isinstance(step, Write)}
    return [
        replace(step, more_follow=last[posixpath.dirname(step.path)] is not step)
        if isinstance(step, Write)
        else step
        for step in steps
    ]


class Site:
    """How the paths are where a tree is to go. `confined` refuses a link that leads out of the root."""

    def __init__(self, board: Reader, root: str, entries: Entries, *, confined: bool) -> None:
        self.root = root
        above, real_root = PathSurvey(board, folders=[root]), board.ask(Resolve(root, to_write=True))
        folders = [self.path(name) for name in _folders_of(entries)]
        digests = {self.path(name): bool(entry.content) for name, entry in entries.items() if name}
        reads = {
            path: board.ask(Stat(path, digest=digest))
            for path, digest in (dict.fromkeys(folders, False) | digests).items()
        }
        self.seen: dict[str, FileInfo | None] = above.seen() | {
            path: one.value for path, one in reads.items()
        }
        self.real_root = real_root.value
        self._links = {path for path in folders if (found := self.seen[path]) and found.kind == "link"}
        for path in sorted(self._links):
            end, real = board.ask(Stat(path, follow=True)), board.get(Resolve(path, to_write=True))
            if confined and posixpath.commonpath([real, self.real_root]) != self.real_root:
                raise JetprovError(f"{path} is a link to {real}, which is outside {root}", "Remove the link.")
            self.seen[path] = end.value or self.seen[path]

    def path(self, name: str) -> str:
        return posixpath.join(self.root, name) if name else self.root

    def placement(self, entries: Entries, implied: Attributes, *, mend_folders: bool) -> Placement:
        """`implied` is for new folders that have no entry. The root's entry has the empty name."""
        placement = Placement({**self.seen, self.real_root: self.seen.get(self.root)})
        root = entries.get("")
        placement.folder(posixpath.dirname(self.root), implied)
        placement.folder(self.root, root.attributes if root else implied)
        if root and mend_folders and self.seen.get(self.root):
            placement.attributes(self.real_root, root.attributes)
        for name in _folders_of(entries):
            enforce = mend_folders and name in entries and self.path(name) not in self._links
            placement.folder(
                self.path(name), entries.get(name, Entry(attributes=implied)).attributes, enforce=enforce
            )
        for name, entry in entries.items():
            if entry.content:
                count = len(placement.steps)
                placement.file(self.path(name), entry.content, entry.attributes)
                if entry.mtime is not None and any(
                    isinstance(step, Write) for step in placement.steps[count:]
                ):
                    placement.steps.append(Touch(self.path(name), (entry.mtime, entry.mtime)))
        # Last, so that nothing is written through one.
        for name, entry in entries.items():
            if entry.target is not None:
                placement.link(self.path(name), entry.target, entry.attributes)
        return placement

    def change(self, placement: Placement) -> Change:
        change = replace(placement.change(self.root), steps=syncing_each_folder_once(placement.steps))
        if len(placement.after) <= _MOST_PATHS_SHOWN:
            return change
        before = {"path": self.root, "differing paths": len(placement.after)}
        return replace(change, before=before, after={"path": self.root, "differing paths": 0})
