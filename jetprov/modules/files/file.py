"""`file`: folders, links, permissions, times and removal."""

import calendar
import posixpath
import time
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import AliasChoices, Field, model_validator

from jetprov.argument_types import AnyPath
from jetprov.errors import JetprovError
from jetprov.modules.contract import Change, MissingPrerequisite, Situation
from jetprov.modules.util.file_plan import OwnedArguments, OwnerSurvey, Placement, Seen
from jetprov.modules.util.write_file import Describing, described
from jetprov.parsing.arguments import Word
from jetprov.remote.content import Content
from jetprov.remote.file_reads import Inode, Listing, Locate, Located, Status, WhoAmI
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FileInfo, Resolve, Stat, Tree
from jetprov.remote.steps import Attributes, Touch

_TIME_FORMAT = "%Y%m%d%H%M.%S"


class FileArguments(OwnedArguments):
    path: AnyPath = Field(validation_alias=AliasChoices("path", "dest", "name"), description="The path.")
    state: Literal["file", "directory", "link", "hard", "touch", "absent"] | None = Field(
        None, description="Without it, the path must exist and only its attributes are set."
    )
    src: AnyPath | None = Field(None, description="What a link points to.")
    recurse: bool = Field(False, description="Set the attributes on everything in a folder too.")
    force: bool = Field(False, description="Make a link over a file, or to a target that does not exist.")
    follow: bool = Field(True, description="Attributes go to what a link points to, not to the link.")
    modification_time: Word | None = Field(
        None, description="`now`, `preserve` or a time in UTC. By default, `now` for `touch`."
    )
    access_time: Word | None = Field(None, description="Likewise.")
    modification_time_format: str = Field(_TIME_FORMAT, description="As for `strptime`.")
    access_time_format: str = Field(_TIME_FORMAT, description="Likewise.")

    @model_validator(mode="after")
    def _consistent(self) -> "FileArguments":
        if (self.state in ("link", "hard")) != (self.src is not None):
            raise ValueError("'src' and 'state: link' go together")
        if self.recurse and self.state not in ("directory", None):
            raise ValueError("'recurse' needs 'state: directory'")
        if self.state == "absent" and posixpath.normpath(self.path).strip("/") in ("", ".", "~"):
            raise ValueError(f"refusing to remove '{self.path}'; is a variable in the path empty?")
        self.times()
        return self

    def times(self) -> list[float | str]:
        """Of access and modification: seconds, `now` or `preserve`."""
        default = "now" if self.state == "touch" else "preserve"
        return [
            given if given in ("now", "preserve") else float(calendar.timegm(time.strptime(given, form)))
            for given, form in (
                (self.access_time or default, self.access_time_format),
                (self.modification_time or default, self.modification_time_format),
            )
        ]


@dataclass(frozen=True)
class _State:
    located: Located
    # Where attributes go: the end of the path's links.
    real_path: str
    seen: Seen
    contents: Seen
    attributes: Attributes
    # Of the path and of `src`, where hard links or times need them.
    inode: Inode | None = None
    source: Inode | None = None
    # Of the user that the task acts as.
    uid: int | None = None
    # Known only where a link is to be forced in its place.
    is_empty_folder: bool = False

    @property
    def path(self) -> str:
        return self.located.path

    @property
    def found(self) -> FileInfo | None:
        return self.seen[self.real_path]


class File(Describing[FileArguments, _State]):
    """Makes a folder or a link, sets owner and mode, or removes a path."""

    name = "file"
    Arguments = FileArguments

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted = self.arguments
        path = target = posixpath.normpath(wanted.path)
        locating = board.ask(Locate(path, digest=False))
        if wanted.state == "absent":
            located = locating.value
            return _State(located, located.path, {located.path: located.found}, {}, Attributes())
        if wanted.src:
            target = (
                wanted.src if wanted.src[0] == "~" else posixpath.join(posixpath.dirname(path), wanted.src)
            )
        has_times, is_hard = wanted.times() != ["preserve"] * 2, wanted.state == "hard"
        writes = has_times or is_hard or (wanted.mode, wanted.owner, wanted.group) != (None, None, None)
        owners = OwnerSurvey(board, wanted)
        real_path = board.ask(Resolve(target, to_write=writes and wanted.follow))
        real = board.ask(Stat(target, follow=True))
        inode = board.ask(Status(path, wanted.follow and not is_hard)) if has_times or is_hard else None
        source = board.ask(Status(target, follow=True)) if is_hard else None
        me = board.ask(WhoAmI()) if has_times else None
        tree = board.ask(Tree(path)) if wanted.recurse else None
        located, end = locating.value, real_path.value
        if not wanted.follow and not wanted.src:
            end, tree = located.path, tree if located.found and located.found.kind == "directory" else None
        contents = {posixpath.join(end, name): found for name, found in (tree.value if tree else {}).items()}
        seen = {end: real.value, **contents, located.path: located.found}
        there, original = (reply.value if reply else None for reply in (inode, source))
        uid = me.value.uid if me else None
        in_the_way = wanted.state == "link" and located.found and located.found.kind == "directory"
        is_empty = bool(in_the_way and wanted.force and board.get(Listing(path, 1)) == [])
        return _State(located, end, seen, contents, owners.attributes(), there, original, uid, is_empty)

    def diff(self, state: _State, situation: Situation) -> Change:
        placement = Placement(state.seen)
        wanted = self.arguments.state or ("directory" if self.arguments.recurse else None)
        if wanted == "absent":
            placement.absent(state.path)
        elif wanted == "link":
            self._link(state, placement)
        elif wanted == "hard":
            self._hard_link(state, placement)
        elif state.found:
            self._existing(state, wanted, placement)
        elif wanted == "directory" and state.located.found:
            raise JetprovError(f"{state.path} is a link to nothing", "Remove it first.")
        elif wanted == "directory":
            for folder in (*state.located.missing, state.path):
                placement.new_folder(folder, state.attributes)
        elif wanted == "touch":
            _require_parent(state)
            placement.file(state.path, Content.of(b""), state.attributes)
        else:
            raise MissingPrerequisite(f"{state.path} does not exist", "Give a 'state' that makes it.")
        result = {"path": state.path, "dest": state.path, **self.describe(state)}
        change = replace(placement.change(state.path), result=result)
        return change if wanted == "absent" else self._with_times(change, state)

    def describe(self, state: _State) -> dict[str, object]:
        source = {"src": self.arguments.src} if self.arguments.src else {}
        return described(state.located.found) | source

    def _with_times(self, change: Change, state: _State) -> Change:
        wanted, now = self.arguments.times(), time.time()
        old = (state.inode.atime, state.inode.mtime) if state.inode else (now, now)
        accessed, modified = (
            was if one == "preserve" else now if one == "now" else float(one)
            for one, was in zip(wanted, old, strict=True)
        )
        if (accessed, modified) == old and "now" not in wanted:
            return change
        path = state.real_path if self.arguments.follow and state.found else state.path
        touch = Touch(path, None if wanted == ["now", "now"] else (accessed, modified))
        # Only its owner may give a file a time other than now.
        back = [Touch(path, old)] if state.inode and state.uid in (0, state.inode.uid) else []
        return replace(
            change, steps=[*change.steps, touch], undo=[*back, *(change.undo or ())], converges=False
        )

    def _existing(self, state: _State, wanted: str | None, placement: Placement) -> None:
        assert state.found
        if wanted in ("file", "directory") and (wanted == "directory") != (state.found.kind == "directory"):
            raise JetprovError(f"{state.path} is a {state.found.kind}, not a {wanted}", "Remove it first.")
        placement.attributes(state.real_path, state.attributes)
        for path, found in state.contents.items():
            if found and found.kind in ("file", "directory", "link"):
                placement.attributes(path, state.attributes)

    def _link(self, state: _State, placement: Placement) -> None:
        target, there = self.arguments.src or "", state.located.found
        if not self.arguments.force:
            if there and there.kind != "link":
                raise JetprovError(f"{state.path} is a {there.kind}", "Add 'force: true' to replace it.")
            if not state.found:
                raise MissingPrerequisite(
                    f"{target} does not exist", "Add 'force: true' to link to it anyway."
                )
        _require_parent(state)
        of_link = Attributes() if self.arguments.follow else state.attributes
        target = state.real_path if target.startswith("~") else target
        placement.link(state.path, target, of_link, over_folder=state.is_empty_folder)
        if state.found and self.arguments.follow:
            placement.attributes(state.real_path, state.attributes)

    def _hard_link(self, state: _State, placement: Placement) -> None:
        there, source = state.inode, state.source
        if not source or not state.found:
            raise MissingPrerequisite(f"{self.arguments.src} does not exist")
        if not there or (there.dev, there.ino) != (source.dev, source.ino):
            if there and not self.arguments.force:
                raise JetprovError(f"{state.path} is another file", "Add 'force: true' to replace it.")
            _require_parent(state)
            placement.hard_link(state.path, state.real_path)
        placement.attributes(state.real_path, state.attributes)


def _require_parent(state: _State) -> None:
    if state.located.missing:
        raise MissingPrerequisite(
            f"the folder {posixpath.dirname(state.path)} does not exist",
            "Make it first, with 'state: directory'.",
        )
