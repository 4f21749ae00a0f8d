"""`copy`: a file, a folder or some text, from the controller or from elsewhere on the board."""

import json
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field, JsonValue, field_validator, model_validator

from jetprov.argument_types import AnyPath
from jetprov.board.content import Content, OnBoard
from jetprov.board.reader import Reader
from jetprov.board.reads import Stat
from jetprov.board.steps import Attributes
from jetprov.errors import InputError, JetprovError
from jetprov.language.source import source_text
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.modules.delivery import DeliveryArguments, Destination, deliver, observe_destination
from jetprov.modules.placing import OwnerSurvey, PathSurvey, Placement, Seen, files_below


class CopyArguments(DeliveryArguments):
    src: AnyPath | None = Field(None, description="A file or folder. With a final `/`, a folder's contents.")
    content: str | None = Field(None, description="Text to write, instead of `src`.")
    remote_src: bool = Field(False, description="`src` is a file on the board.")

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
        return self


@dataclass(frozen=True)
class _OneFile:
    content: Content
    destination: Destination


@dataclass(frozen=True)
class _Folder:
    seen: Seen
    attributes: Attributes


class Copy(Module[CopyArguments, _OneFile | _Folder]):
    """Copies a file or a folder to the board. Only files whose hash differs are sent."""

    name = "copy"
    Arguments = CopyArguments

    def __init__(self, arguments: CopyArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._content = None if arguments.content is None else Content.of(arguments.content)
        self._files: dict[str, Content] = {}
        self._folders: list[str] = []
        if arguments.src and not arguments.remote_src:
            source = sources.find("src", arguments.src, "files")
            if source.is_dir():
                self._list_folder(source, "" if arguments.src.endswith("/") else source.name, sources)
            else:
                self._content = sources.files.content(source)

    def _list_folder(self, source: Path, name: str, sources: Sources) -> None:
        root = posixpath.normpath(posixpath.join(self.arguments.dest, name))
        self._folders.append(root)
        for relative, path in files_below(source):
            if path.is_dir() and path.is_symlink():
                remedy = "Copy the folder that it points to with a task of its own."
                raise InputError(f"{path} is a link to a folder", sources.origin_of("src"), remedy)
            if path.is_dir():
                self._folders.append(posixpath.join(root, relative))
            else:
                self._files[posixpath.join(root, relative)] = sources.files.content(path)

    def observe(self, board: Reader, situation: Situation) -> _OneFile | _Folder:
        if self._folders:
            owners = OwnerSurvey(board, self.arguments)
            return _Folder(
                PathSurvey(board, files=self._files, folders=self._folders).seen(), owners.attributes()
            )
        src = self.arguments.src or ""
        on_board = None if self._content else board.ask(Stat(src, follow=True, digest=True))
        destination = observe_destination(board, self.arguments, posixpath.basename(src) or None, situation)
        if self._content:
            return _OneFile(self._content, destination)
        found = on_board.value if on_board else None
        if found is None:
            raise MissingPrerequisite(f"{src} does not exist on the board")
        if found.sha256 is None:
            raise JetprovError(f"{src} is a {found.kind}", "With 'remote_src', 'src' must be a file.")
        return _OneFile(Content(found.sha256, found.size, OnBoard(src)), destination)

    def diff(self, state: _OneFile | _Folder, situation: Situation) -> Change:
        if isinstance(state, _OneFile):
            situation = replace(situation, wants_text=situation.wants_text and not self.arguments.remote_src)
            return deliver(state.content, self.arguments, state.destination, situation)
        placement = Placement(state.seen)
        for folder in self._folders:
            placement.folder(folder, Attributes(None, state.attributes.uid, state.attributes.gid))
        for path, content in self._files.items():
            if self.arguments.force or not state.seen[path]:
                placement.file(path, content, state.attributes)
        return replace(placement.change(self._folders[0]), result={"dest": self._folders[0]})
