"""The file machinery that modules share: from how paths are and how they should be, to steps and undo."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from jetprov.errors import JetprovError
from jetprov.facts.systemd import systemctl
from jetprov.modules.contract import Change, MissingPrerequisite
from jetprov.modules.util.file_modes import PRESERVE, Adjustment, Mode, settled
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.content import Content
from jetprov.remote.file_reads import WhoAmI
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FileInfo, FindGroup, FindUser, Stat
from jetprov.remote.steps import (
    Attributes,
    HardLink,
    MakeFolder,
    Remove,
    Restore,
    SetAttributes,
    Step,
    Symlink,
    Write,
)

Seen = Mapping[str, FileInfo | None]

PUBLIC_FILE = Attributes(0o644)
PUBLIC_FOLDER = Attributes(0o755)
PROGRAM_FILE = Attributes(0o755)


class OwnedArguments(Arguments):
    mode: Mode | None = Field(None, description="Permissions, in octal or as in `u+x,go-w`.")
    owner: Word | None = Field(None, description="A user's name or id.")
    group: Word | None = Field(None, description="A group's name or id.")


class OwnerSurvey:
    """Turns the names in a task into the board's ids."""

    def __init__(self, board: Reader, arguments: OwnedArguments) -> None:
        self._arguments = arguments
        owner, group = arguments.owner, arguments.group
        self._user = board.ask(FindUser(owner)) if owner and not owner.isdecimal() else None
        self._group = board.ask(FindGroup(group)) if group and not group.isdecimal() else None
        self._board = board
        is_symbolic = isinstance(arguments.mode, str) and arguments.mode != PRESERVE
        self._identity = board.ask(WhoAmI()) if is_symbolic else None

    def attributes(self) -> Attributes:
        return self.with_mode(self._arguments.mode)

    def with_mode(self, mode: int | str | None) -> Attributes:
        owner, group = self._arguments.owner, self._arguments.group
        if self._user and self._user.value is None:
            raise MissingPrerequisite(f"the board has no user '{owner}'")
        if self._group and self._group.value is None:
            raise MissingPrerequisite(f"the board has no group '{group}'")
        uid = self._user.value.uid if self._user and self._user.value else int(owner) if owner else None
        gid = self._group.value if self._group else int(group) if group else None
        if isinstance(mode, str) and mode != PRESERVE:
            self._identity = self._identity or self._board.ask(WhoAmI())
            return Adjustment(None, uid, gid, mode, self._identity.value.umask)
        return Attributes(mode if isinstance(mode, int) else None, uid, gid)


def lineage(path: str) -> list[str]:
    """A path and the folders above it, outermost first."""
    names, top = [name for name in path.split("/") if name not in ("", ".")], "/" * path.startswith("/")
    return [top + "/".join(names[: count + 1]) for count in range(len(names))]


class PathSurvey:
    """How files, links and the folders above them are. Folders are seen through links."""

    def __init__(
        self, board: Reader, files: Iterable[str] = (), links: Iterable[str] = (), folders: Iterable[str] = ()
    ) -> None:
        reads = {path: Stat(path, digest=True) for path in files} | {path: Stat(path) for path in links}
        above = dict.fromkeys((*folders, *map(posixpath.dirname, reads)))
        reads = {path: Stat(path, follow=True) for folder in above for path in lineage(folder)} | reads
        self._replies = {path: board.ask(read) for path, read in reads.items()}

    def seen(self) -> dict[str, FileInfo | None]:
        return {path: reply.value for path, reply in self._replies.items()}


def files_below(folder: Path) -> Iterator[tuple[str, Path]]:
    """Everything under a folder of the controller, by relative name, each folder before its contents."""
    for path in sorted(folder.rglob("*")):
        yield path.relative_to(folder).as_posix(), path


def _shown(attributes: Attributes | FileInfo, keys: Iterable[str]) -> dict[str, object]:
    values = {key: getattr(attributes, key) for key in keys}
    return {
        key: f"{value:04o}" if key == "mode" else value for key, value in values.items() if value is not None
    }


def _differing(found: FileInfo, wanted: Attributes) -> list[str]:
    return [key for key, value in vars(wanted).items() if value not in (None, getattr(found, key))]


class Placement:
    """Collects the steps that bring paths to their wanted state, with their undo and a summary."""

    def __init__(self, seen: Seen, user: str | None = None) -> None:
        self.steps: list[Step] = []
        self.undo: list[Step] = []
        self.before: dict[str, dict[str, object]] = {}
        self.after: dict[str, dict[str, object]] = {}
        self._seen = dict(seen)
        self._user = user

    def folder(self, path: str, attributes: Attributes, *, enforce: bool = False) -> None:
        """Make the folder and those above it. `enforce` also mends the attributes of one that exists."""
        for part in lineage(path):
            found = self._seen[part]
            if part in self.after:
                continue
            if found is None:
                self.new_folder(part, attributes)
            elif found.kind != "directory":
                raise JetprovError(f"{part} is a {found.kind}, where a folder is needed", "Remove it first.")
            elif enforce and part == path:
                self.attributes(part, attributes)

    def new_folder(self, path: str, attributes: Attributes) -> None:
        attributes = settled(attributes, None, is_folder=True)
        after = {"state": "directory", **_shown(attributes, vars(attributes))}
        self._add(MakeFolder(path, attributes, self._user), Restore(path), {"state": "absent"}, after)

    def file(self, path: str, content: Content, attributes: Attributes, basis: str | None = None) -> None:
        found = self._seen[path]
        attributes = settled(attributes, found, is_folder=False)
        if found and found.kind in ("directory", "special"):
            raise JetprovError(f"{path} is a {found.kind}, where a file is to go", "Remove it first.")
        if found and found.sha256 == content.sha256:
            self.attributes(path, attributes)
            return
        before: dict[str, object] = {"state": found.kind if found else "absent"}
        after: dict[str, object] = {"state": "file", "sha256": content.sha256}
        kept: dict[str, int] = {}
        if found and found.kind == "file":
            differing = _differing(found, attributes)
            before |= {"sha256": found.sha256, **_shown(found, differing)}
            after |= _shown(attributes, differing)
            # The new file takes the old one's place, with whatever the task does not say.
            kept = {key: getattr(found, key) for key, value in vars(attributes).items() if value is None}
            attributes = replace(attributes, **kept)
        else:
            after |= _shown(attributes, vars(attributes))
        inherited = tuple(key for key in kept if key != "mode")
        write = Write(path, content, attributes, self._user, inherited, basis=basis)
        self._add(write, Restore(path), before, after)

    def attributes(self, path: str, wanted: Attributes) -> None:
        found = self._seen[path]
        assert found
        wanted = settled(wanted, found, is_folder=found.kind == "directory")
        old, of_link = Attributes(found.mode, found.uid, found.gid), found.kind == "link"
        if of_link:
            wanted, old = replace(wanted, mode=None), replace(old, mode=None)
        if differing := _differing(found, wanted):
            step, undo = SetAttributes(path, wanted, of_link), SetAttributes(path, old, of_link)
            self._add(step, undo, _shown(found, differing), _shown(wanted, differing))

    def link(
        self, path: str, target: str, owners: Attributes | None = None, *, over_folder: bool = False
    ) -> None:
        found = self._seen[path]
        if found and found.kind == "directory":
            if not over_folder:
                raise JetprovError(f"{path} is a folder, where a link is to go", "Remove it first.")
            self.steps.append(Remove(path))
        if not found or found.target != target:
            before: dict[str, object] = {"state": found.kind if found else "absent"}
            before |= {"target": found.target} if found and found.target else {}
            self._add(Symlink(path, target), Restore(path), before, {"state": "link", "target": target})
            if owners and (owners.uid, owners.gid) != (None, None):
                self.steps.append(SetAttributes(path, Attributes(None, owners.uid, owners.gid), of_link=True))
        elif owners:
            self.attributes(path, owners)

    def hard_link(self, path: str, source: str) -> None:
        found = self._seen[path]
        if found and found.kind == "directory":
            raise JetprovError(f"{path} is a folder, where a link is to go", "Remove it first.")
        before: dict[str, object] = {"state": found.kind if found else "absent"}
        self._add(HardLink(path, source), Restore(path), before, {"state": "hard", "target": source})

    def absent(self, path: str) -> None:
        if found := self._seen[path]:
            self._add(Remove(path), Restore(path), {"state": found.kind}, {"state": "absent"})

    def change(self, main_path: str) -> Change:
        """For modules that only place files. A change of one path is shown without a level for its name."""
        # Whichever task had systemd read the new unit file, it must read the old one again.
        reload = (
            [systemctl("daemon-reload", check=False)]
            if any("/systemd/" in path for path in self.after)
            else []
        )
        undo = [*self.undo, *reload]
        if set(self.after) <= {main_path}:
            before, after = self.before.get(main_path, {}), self.after.get(main_path, {})
            return Change({"path": main_path, **before}, {"path": main_path, **after}, self.steps, undo)
        return Change(self.before, self.after, self.steps, undo)

    def _add(
        self,
        step: Write | MakeFolder | SetAttributes | Symlink | Remove,
        undo: Step,
        *states: dict[str, object],
    ) -> None:
        self.steps.append(step)
        self.undo.insert(0, undo)
        self.before[step.path], self.after[step.path] = states
