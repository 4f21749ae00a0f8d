"""`synchronize`: a folder of the controller, as rsync would leave it, over jetprov's own connection."""

import grp
import os
import posixpath
import pwd
import re
import stat
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from jetprov.argument_types import AnyPath
from jetprov.errors import InputError
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.modules.files._directory_sync import Entries, Entry, Owners, Site, ids_on, matches, walk
from jetprov.modules.util.file_plan import lineage
from jetprov.parsing.arguments import Arguments, OneOrMany
from jetprov.remote.content import Content
from jetprov.remote.file_reads import Locate, Status, WhoAmI
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Tree
from jetprov.remote.steps import Attributes

_KNOWN_OPTIONS = re.compile(
    r"--exclude[= ].*|--delete(-(before|during|delay|after))?|--update|-u|--ignore-existing"
    r"|--(no-motd|verbose|quiet|progress|stats|compress|checksum|partial|human-readable)|-[vqzchP]+"
)
_ALWAYS = "It has no effect: files are compared by hash, and travel over the run's own connection."


class SynchronizeArguments(Arguments):
    src: AnyPath = Field(description="On the controller. With a final `/`, a folder's contents.")
    dest: AnyPath = Field(description="On the board.")
    mode: Literal["push"] = Field("push", description="To pull files, use `fetch`.")
    archive: bool = Field(True, description="The default of the next six.")
    recursive: bool | None = Field(None, description="Go into folders.")
    links: bool | None = Field(None, description="Copy links as links. Otherwise they are left out.")
    perms: bool | None = Field(None, description="Keep modes.")
    times: bool | None = Field(None, description="A file that is sent keeps its time.")
    owner: bool | None = Field(None, description="As root, keep owners.")
    group: bool | None = Field(None, description="As root, keep groups.")
    copy_links: bool = Field(False, description="Copy what links point to.")
    delete: bool = Field(False, description="Remove what `src` does not have, unless it is excluded.")
    existing_only: bool = Field(False, description="Make nothing new.")
    rsync_opts: OneOrMany[str] = Field(
        [],
        description="`--exclude=GLOB`, `--delete`, `--update`, `--ignore-existing`, and those that "
        "change no result, such as `--verbose`.",
    )
    checksum: bool = Field(True, description=_ALWAYS)
    compress: bool = Field(True, description="Likewise.")
    partial: bool = Field(False, description="Likewise.")
    use_ssh_args: bool = Field(False, description="Likewise.")

    @field_validator("rsync_opts")
    @classmethod
    def _only_known(cls, options: list[str]) -> list[str]:
        for option in options:
            if not _KNOWN_OPTIONS.fullmatch(option):
                raise ValueError(f"it can hold --exclude=GLOB, --delete and --update, but not '{option}'")
        return options

    @property
    def exclusions(self) -> list[str]:
        return [
            option[len("--exclude=") :].strip("'\" ")
            for option in self.rsync_opts
            if option.startswith("--exclude")
        ]

    @property
    def deletes(self) -> bool:
        return self.delete or any(option.startswith("--delete") for option in self.rsync_opts)

    def keeps(self, what: bool | None) -> bool:
        return self.archive if what is None else what


@dataclass(frozen=True)
class _State:
    site: Site
    entries: Entries
    surplus: Sequence[str]


def _name(look_up: Callable[[int], Sequence[object]], number: int) -> str:
    try:
        return str(look_up(number)[0])
    except KeyError:
        return ""


def _source(name: str, sources: Sources) -> Path:
    """As in Ansible, `../` may lead back out of a `files` folder that is not there."""
    places = [Path(os.path.normpath(folder / "files" / name)) for folder in sources.search_path]
    try:
        return sources.find("src", name, "files")
    except InputError:
        if found := next(filter(Path.exists, places), None):
            return sources.find("src", str(found), "files")
        raise


class Synchronize(Module[SynchronizeArguments, _State]):
    """Makes a folder on the board like one on the controller. Neither end needs rsync."""

    name = "synchronize"
    Arguments = SynchronizeArguments
    starts_on_controller = True

    def __init__(self, arguments: SynchronizeArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        source = _source(arguments.src, sources)
        self._is_folder = source.is_dir()
        if self._is_folder and not arguments.keeps(arguments.recursive):
            raise InputError(f"{source} is a folder", sources.origin_of("src"), "Add 'recursive: true'.")
        is_contents = arguments.src.endswith(("/", "/.")) or arguments.src == "."
        self._top = "" if is_contents else os.path.basename(os.path.abspath(source))
        self._entries: dict[str, tuple[Entry, Owners]] = {}
        self._times: dict[str, float] = {}

        def name_of(path: Path) -> str:
            return posixpath.join(self._top, *path.relative_to(source).parts)

        follow, excluded = arguments.copy_links, arguments.exclusions
        below = walk(source, follow=follow, leave_out=lambda path: matches(name_of(path), excluded))
        for path in (source, *(below if self._is_folder else ())):
            found = path.stat() if follow or path == source else path.lstat()
            if stat.S_ISLNK(found.st_mode) and not arguments.keeps(arguments.links):
                continue
            entry = Entry(
                # As with rsync, what is encrypted stays so.
                sources.files.once(Content.of_file, path) if stat.S_ISREG(found.st_mode) else None,
                os.readlink(path) if stat.S_ISLNK(found.st_mode) else None,
                Attributes(stat.S_IMODE(found.st_mode)),
                found.st_mtime if arguments.keeps(arguments.times) else None,
            )
            user, group = _name(pwd.getpwuid, found.st_uid), _name(grp.getgrgid, found.st_gid)
            self._times[name_of(path)] = found.st_mtime
            self._entries[name_of(path)] = entry, Owners(user, found.st_uid, group, found.st_gid)

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted, root, named = self.arguments, posixpath.normpath(self.arguments.dest), self._entries
        me = board.ask(WhoAmI())
        there = board.ask(Tree(posixpath.join(root, self._top))) if wanted.deletes else None
        ids = ids_on(board, [owners for _, owners in named.values()])
        if not self._is_folder and not wanted.dest.endswith("/"):
            root, name = posixpath.split(board.get(Locate(root, inside=self._top, digest=False)).path)
            named = {name: named[self._top]}
        site = Site(board, root, {name: entry for name, (entry, _) in named.items()}, confined=True)
        entries, kept = {}, self._left_alone(board, site, named)
        for name, (entry, owners) in named.items():
            found, mode = site.seen.get(site.path(name)), entry.attributes.mode or 0
            attributes = Attributes(
                mode if wanted.keeps(wanted.perms) else None if found else mode & 0o777 & ~me.value.umask,
                ids[owners].uid if wanted.keeps(wanted.owner) and me.value.uid == 0 else None,
                ids[owners].gid if wanted.keeps(wanted.group) and me.value.uid == 0 else None,
            )
            if name not in kept and (found or not wanted.existing_only):
                entries[name] = replace(entry, attributes=attributes)
        present = {
            posixpath.join(self._top, name): one for name, one in (there.value if there else {}).items()
        }
        site.seen = {site.path(name): one for name, one in present.items()} | site.seen
        return _State(site, entries, surplus(list(present), list(named), wanted.exclusions))

    def _left_alone(self, board: Reader, site: Site, named: Mapping[str, tuple[Entry, Owners]]) -> set[str]:
        """The files that are there, and that --ignore-existing or --update keeps."""
        options = set(self.arguments.rsync_opts)
        files = [
            name for name, (entry, _) in named.items() if entry.content and site.seen.get(site.path(name))
        ]
        if "--ignore-existing" in options:
            return set(files)
        if options.isdisjoint({"--update", "-u"}):
            return set()
        asked = {name: board.ask(Status(site.path(name))) for name in files}
        return {
            name
            for name, reply in asked.items()
            if reply.value
            and int(reply.value.mtime) > int(self._times[name if self._is_folder else self._top])
        }

    def diff(self, state: _State, situation: Situation) -> Change:
        placement = state.site.placement(state.entries, Attributes(), mend_folders=True)
        for name in state.surplus:
            placement.absent(state.site.path(name))
        lines = list(placement.after)
        return replace(
            state.site.change(placement), result={"rc": 0, "stdout_lines": lines, "msg": "\n".join(lines)}
        )


def surplus(present: Sequence[str], wanted: Sequence[str], exclusions: Sequence[str]) -> list[str]:
    """The outermost names to remove. What is excluded stays, with the folders above it."""
    kept = {"", *wanted, *(part for name in present if matches(name, exclusions) for part in lineage(name))}
    return sorted(name for name in present if name not in kept and posixpath.dirname(name) in kept)
