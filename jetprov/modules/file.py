"""`file`: folders, links, permissions and removal."""

import posixpath
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import AliasChoices, Field, model_validator

from jetprov.argument_types import AnyPath
from jetprov.board.content import Content
from jetprov.board.reader import Reader
from jetprov.board.reads import FileInfo, Resolve, Stat, Tree
from jetprov.board.steps import Attributes, Touch
from jetprov.errors import JetprovError
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.placing import OwnedArguments, OwnerSurvey, PathSurvey, Placement, Seen


class FileArguments(OwnedArguments):
    path: AnyPath = Field(validation_alias=AliasChoices("path", "dest", "name"), description="The path.")
    state: Literal["file", "directory", "link", "touch", "absent"] | None = Field(
        None, description="Without it, the path must exist and only its attributes are set."
    )
    src: AnyPath | None = Field(None, description="What a link points to.")
    recurse: bool = Field(False, description="Set the attributes on everything in a folder too.")
    force: bool = Field(False, description="Make a link over a file, or to a target that does not exist.")

    @model_validator(mode="after")
    def _consistent(self) -> "FileArguments":
        if (self.state == "link") != (self.src is not None):
            raise ValueError("'src' and 'state: link' go together")
        if self.recurse and self.state not in ("directory", None):
            raise ValueError("'recurse' needs 'state: directory'")
        if self.state == "absent" and posixpath.normpath(self.path).strip("/") in ("", ".", "~"):
            raise ValueError(f"refusing to remove '{self.path}'; is a variable in the path empty?")
        return self


@dataclass(frozen=True)
class _State:
    path: str
    # Where attributes go: the end of the path's links.
    real_path: str
    seen: Seen
    contents: Seen
    attributes: Attributes

    @property
    def found(self) -> FileInfo | None:
        return self.seen[self.real_path]


class File(Module[FileArguments, _State]):
    """Makes a folder or a link, sets owner and mode, or removes a path."""

    name = "file"
    Arguments = FileArguments

    def observe(self, board: Reader, situation: Situation) -> _State:
        arguments = self.arguments
        path = posixpath.normpath(arguments.path)
        if arguments.state == "absent":
            return _State(path, path, {path: board.get(Stat(path))}, {}, Attributes())
        target = posixpath.join(posixpath.dirname(path), arguments.src) if arguments.src else path
        if arguments.src and arguments.src.startswith("~"):
            target = arguments.src
        owners = OwnerSurvey(board, arguments)
        survey = PathSurvey(board, links=[path])
        real_path, real = board.ask(Resolve(target, to_write=True)), board.ask(Stat(target, follow=True))
        tree = board.ask(Tree(path)) if arguments.recurse else None
        below = tree.value.items() if tree else ()
        contents = {posixpath.join(real_path.value, name): found for name, found in below}
        seen = {real_path.value: real.value, **contents, **survey.seen()}
        return _State(path, real_path.value, seen, contents, owners.attributes())

    def diff(self, state: _State, situation: Situation) -> Change:
        placement = Placement(state.seen)
        wanted = self.arguments.state or ("directory" if self.arguments.recurse else None)
        if wanted == "absent":
            placement.absent(state.path)
        elif wanted == "link":
            self._link(state, placement)
        elif state.found:
            self._existing(state, wanted, placement)
        elif wanted == "directory":
            placement.folder(state.path, state.attributes)
        elif wanted == "touch":
            _require_parent(state)
            placement.file(state.path, Content.of(b""), state.attributes)
        else:
            raise MissingPrerequisite(f"{state.path} does not exist", "Give a 'state' that makes it.")
        change = replace(placement.change(state.path), result={"path": state.path})
        if wanted == "touch":
            return replace(change, steps=[*change.steps, Touch(state.real_path)], converges=False)
        return change

    def _existing(self, state: _State, wanted: str | None, placement: Placement) -> None:
        assert state.found
        if wanted in ("file", "directory") and (wanted == "directory") != (state.found.kind == "directory"):
            raise JetprovError(f"{state.path} is a {state.found.kind}, not a {wanted}", "Remove it first.")
        placement.attributes(state.real_path, state.attributes)
        for path, found in state.contents.items():
            if found and found.kind in ("file", "directory"):
                placement.attributes(path, state.attributes)

    def _link(self, state: _State, placement: Placement) -> None:
        target, there = self.arguments.src or "", state.seen[state.path]
        if not self.arguments.force:
            if there and there.kind != "link":
                raise JetprovError(f"{state.path} is a {there.kind}", "Add 'force: true' to replace it.")
            if not state.found:
                raise MissingPrerequisite(
                    f"{target} does not exist", "Add 'force: true' to link to it anyway."
                )
        _require_parent(state)
        placement.link(state.path, state.real_path if target.startswith("~") else target)
        if state.found:
            placement.attributes(state.real_path, state.attributes)


def _require_parent(state: _State) -> None:
    folder = posixpath.dirname(state.path)
    if folder in state.seen and state.seen[folder] is None:
        raise MissingPrerequisite(
            f"the folder {folder} does not exist", "Make it first, with 'state: directory'."
        )
