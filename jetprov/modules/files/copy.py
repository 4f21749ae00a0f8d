"""`copy`: a file, a folder or some text, from the controller or from elsewhere on the board."""

import json
import os
import posixpath
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field, JsonValue, field_validator, model_validator

from jetprov.argument_types import AnyPath
from jetprov.errors import InputError, JetprovError
from jetprov.modules.contract import Change, MissingPrerequisite, Situation, Sources
from jetprov.modules.files._directory_sync import Entries, Entry, Site, walk
from jetprov.modules.util.file_modes import PRESERVE, Mode, ModeOrPreserve
from jetprov.modules.util.file_plan import OwnerSurvey
from jetprov.modules.util.write_file import (
    DeliveryArguments,
    Describing,
    Destination,
    deliver,
    described,
    observe_destination,
)
from jetprov.parsing.yaml_loader import source_text
from jetprov.remote.content import Content, OnBoard
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FileInfo, Stat, Tree
from jetprov.remote.steps import Attributes


class CopyArguments(DeliveryArguments):
    src: AnyPath | None = Field(None, description="A file or folder. With a final `/`, a folder's contents.")
    content: str | None = Field(None, description="Text to write, instead of `src`.")
    remote_src: bool = Field(False, description="`src` is on the board.")
    mode: ModeOrPreserve | None = Field(
        None, description="Permissions, in octal or as in `u+x,go-w`. `preserve` takes those of `src`."
    )
    directory_mode: Mode | None = Field(None, description="Permissions of the folders that are made.")
    local_follow: bool | None = Field(
        None, description="Copy what the links in a folder point to. By default, unless `remote_src` is set."
    )
    decrypt: bool = Field(True, description="Decrypt the files that are in Ansible Vault's format.")

    @field_validator("content", mode="before")
    @classmethod
    def _as_text(cls, value: JsonValue) -> object:
        if isinstance(value, dict | list):
            return json.dumps(value)
        return value if value is None else source_text(value)

    @model_validator(mode="after")
    def _one_source(self) -> "CopyArguments":
        if (self.src is None) == (self.content is None):
            raise ValueError("give either 'src' or 'content'")
        if self.remote_src and self.local_follow:
            raise ValueError("with 'remote_src', links are copied as links: leave 'local_follow' out")
        return self


@dataclass(frozen=True)
class _OneFile:
    content: Content
    destination: Destination
    folders: Attributes


@dataclass(frozen=True)
class _Folder:
    entries: Entries
    site: Site
    folders: Attributes


class Copy(Describing[CopyArguments, _OneFile | _Folder]):
    """Copies a file or a folder to the board. Only files whose hash differs are sent."""

    name = "copy"
    Arguments = CopyArguments

    def __init__(self, arguments: CopyArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._sources = sources
        # The source of one file, or the entries of a folder. Each has its own mode, for `preserve`.
        self._source: Entry | Entries | None = None
        if arguments.content is not None:
            self._source = Entry(Content.of(arguments.content))
        elif arguments.src and not arguments.remote_src:
            path = sources.find("src", arguments.src, "files")
            if path.is_dir():
                self._check_suits_a_folder()
            self._source = self._local_folder(path) if path.is_dir() else self._local(path, follow=True)

    def _check_suits_a_folder(self) -> None:
        if self.arguments.backup or self.arguments.validator:
            message = "'backup' and 'validate' are for one file, and 'src' is a folder"
            raise InputError(message, self._sources.origin_of("src"), "Copy the file in a task of its own.")

    def _local_folder(self, folder: Path) -> Entries:
        follow = self.arguments.local_follow is not False
        return {
            path.relative_to(folder).as_posix(): self._local(path, follow=follow)
            for path in walk(folder, follow=follow)
        }

    def _local(self, path: Path, *, follow: bool) -> Entry:
        if path.is_symlink() and not follow:
            return Entry(target=os.readlink(path))
        if path.is_dir():
            return Entry()
        files = self._sources.files
        content = files.content(path) if self.arguments.decrypt else files.once(Content.of_file, path)
        return Entry(content, attributes=Attributes(stat.S_IMODE(path.stat().st_mode)))

    def observe(self, board: Reader, situation: Situation) -> _OneFile | _Folder:
        wanted, src = self.arguments, self.arguments.src or ""
        owners = OwnerSurvey(board, wanted)
        source = _remote(board, src) if self._source is None else self._source
        if isinstance(source, Entry):
            assert source.content
            to = observe_destination(board, wanted, posixpath.basename(src) or None, situation)
            if wanted.mode == PRESERVE:
                to = replace(to, attributes=replace(to.attributes, mode=source.attributes.mode))
            return _OneFile(source.content, to, owners.with_mode(wanted.directory_mode))
        self._check_suits_a_folder()
        name = posixpath.basename(src)
        root = posixpath.normpath(posixpath.join(wanted.dest, "" if name == ".." else name))
        site = Site(board, root, source, confined=False)
        files, folders = owners.attributes(), owners.with_mode(wanted.directory_mode)
        entries = {}
        for name, entry in source.items():
            given = folders if entry.is_folder else files
            keeps_mode = wanted.mode == PRESERVE or (wanted.remote_src and not site.seen[site.path(name)])
            if keeps_mode and given == Attributes(None, given.uid, given.gid):
                given = replace(given, mode=entry.attributes.mode)
            if wanted.force or entry.is_folder or not site.seen[site.path(name)]:
                entries[name] = replace(entry, attributes=given)
        return _Folder(entries, site, folders)

    def diff(self, state: _OneFile | _Folder, situation: Situation) -> Change:
        if isinstance(state, _OneFile):
            return deliver(state.content, self.arguments, state.destination, situation, state.folders)
        placement = state.site.placement(state.entries, state.folders, mend_folders=False)
        return replace(state.site.change(placement), result={"dest": state.site.root})

    def describe(self, state: _OneFile | _Folder) -> dict[str, object]:
        return described(state.destination.found) if isinstance(state, _OneFile) else {}


def _remote(board: Reader, src: str) -> Entry | Entries:
    found = board.get(Stat(src, follow=True, digest=True))
    if found is None:
        raise MissingPrerequisite(f"{src} does not exist on the board")
    if found.kind != "directory":
        return _remote_entry(src, found)
    paths = {name: posixpath.join(src, name) for name in sorted(board.get(Tree(src)))}
    replies = {name: board.ask(Stat(path, digest=True)) for name, path in paths.items()}
    return {name: _remote_entry(paths[name], reply.value) for name, reply in replies.items() if reply.value}


def _remote_entry(path: str, found: FileInfo) -> Entry:
    if found.kind == "special":
        raise JetprovError(f"{path} is a special file, which cannot be copied")
    content = Content(found.sha256, found.size, OnBoard(path)) if found.sha256 else None
    return Entry(content, found.target, Attributes(found.mode))
