"""What the modules that write one file share: its content, checked, backed up and delivered."""

import posixpath
import secrets
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Generic

from pydantic import AfterValidator, Field

from jetprov.argument_types import AnyPath
from jetprov.errors import JetprovError
from jetprov.modules.contract import ArgumentsT, Change, MissingPrerequisite, Module, Situation, StateT
from jetprov.modules.util.file_plan import OwnedArguments, OwnerSurvey, Placement, Seen
from jetprov.remote.content import Content, OnBoard
from jetprov.remote.file_reads import Found, Locate, Located
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS, FileInfo, Outcome, ReadBytes
from jetprov.remote.steps import Attributes, Remove, Restore, Run, Step, Write

_LONGEST_SHOWN = 100_000


def _names_the_file(command: str) -> str:
    if not any("%s" in word for word in shlex.split(command)):
        raise ValueError("it must hold %s, where the file's name goes")
    return command


class WritingArguments(OwnedArguments):
    backup: bool = Field(False, description="Keep the old file beside the new, with the time in its name.")
    validator: Annotated[str, AfterValidator(_names_the_file)] | None = Field(
        None,
        validation_alias="validate",
        description="A command that must accept the new file, named as `%s`, before that takes its place.",
    )


class DeliveryArguments(WritingArguments):
    dest: AnyPath = Field(description="The file to write, or a folder to write into.")
    force: bool = Field(True, description="When false, a file that exists is left as it is.")
    follow: bool = Field(False, description="If `dest` is a link, write its target and keep the link.")


@dataclass(frozen=True)
class Destination:
    path: str
    seen: Seen
    attributes: Attributes
    old_text: bytes | None
    # The folders above the path that do not exist, outermost first.
    missing: Sequence[str] = ()

    @property
    def found(self) -> FileInfo | None:
        return self.seen[self.path]

    @classmethod
    def at(cls, located: Located, attributes: Attributes, board: Reader, wants_text: bool) -> "Destination":
        path, found = located.path, located.found
        is_shown = wants_text and found and found.kind == "file" and found.size <= _LONGEST_SHOWN
        old_text = board.get(ReadBytes(path)) if is_shown else None if found else b""
        return cls(path, {path: found}, attributes, old_text, located.missing)


def observe_destination(
    board: Reader, arguments: DeliveryArguments, source_name: str | None, situation: Situation
) -> Destination:
    """`source_name` is the name that the file takes when `dest` is a folder."""
    path, into_folder = arguments.dest, arguments.dest.endswith("/")
    owners = OwnerSurvey(board, arguments)
    if into_folder and source_name:
        path, source_name, into_folder = posixpath.join(path, source_name), None, False
    located = board.get(Locate(path, arguments.follow, source_name))
    if into_folder or (not source_name and located.found and located.found.kind == "directory"):
        raise JetprovError(f"{path} is a folder", "With 'content', 'dest' must name a file.")
    return Destination.at(located, owners.attributes(), board, situation.wants_text)


def deliver(
    content: Content,
    arguments: DeliveryArguments,
    to: Destination,
    situation: Situation,
    folders: Attributes | None = None,
) -> Change:
    """`folders` is for those that a `dest` with a final slash has to make."""
    owned = Attributes(None, to.attributes.uid, to.attributes.gid)
    making = (folders or owned) if arguments.dest.endswith("/") else None
    return written(content if arguments.force or not to.found else None, arguments, to, situation, making)


def written(
    content: Content | None,
    arguments: WritingArguments,
    to: Destination,
    situation: Situation,
    folders: Attributes | None = None,
) -> Change:
    """No `content` leaves the file alone. Missing folders are made only if `folders` says how."""
    placement = Placement(to.seen)
    if to.missing and folders is None:
        remedy = "Make it first, with the 'file' module."
        raise MissingPrerequisite(f"the folder {posixpath.dirname(to.path)} does not exist", remedy)
    for folder in to.missing:
        placement.new_folder(folder, folders or Attributes())
    if content:
        placement.file(to.path, content, to.attributes)
    change = replace(placement.change(to.path), result={"dest": to.path, **described(to.found)})
    write = change.steps[-1] if change.steps else None
    if not isinstance(write, Write):
        return change
    checks, writes = _validated(write, arguments.validator, situation)
    change = replace(change, steps=[*change.steps[:-1], *checks], texts=_texts(write.content, to, situation))
    if arguments.backup:
        change = _with_backup(change, to)
    return replace(change, steps=[*change.steps, *writes])


def _validated(write: Write, command: str | None, situation: Situation) -> tuple[list[Step], list[Step]]:
    """The steps up to the verdict, and those after it. The undo sweeps up what has a name of this form."""
    if command is None:
        return [], [write]
    trial = posixpath.join(posixpath.dirname(write.path), f".jetprov-{secrets.token_hex(8)}")
    argv = [word.replace("%s", trial) for word in shlex.split(command)]
    label = f"the new {write.path} is not valid: {argv[0]}"
    check = Run(argv, situation.timeout or SLOW_SECONDS, environment=situation.environment, label=label)
    accepted = replace(write, content=replace(write.content, source=OnBoard(trial)))
    return [replace(write, path=trial, basis=write.path), check], [accepted, Remove(trial)]


def _with_backup(change: Change, to: Destination) -> Change:
    old = to.found
    if not old or not old.sha256:
        return change
    path = f"{to.path}.{secrets.randbelow(1 << 22)}.{datetime.now():%Y-%m-%d@%H:%M:%S}~"
    content = Content(old.sha256, old.size, OnBoard(to.path))
    keep = Write(path, content, Attributes(old.mode, old.uid, old.gid), inherited=("uid", "gid"))
    return replace(
        change,
        steps=[*change.steps, keep],
        undo=[*(change.undo or ()), Restore(path)],
        result={**change.result, "backup_file": path},
    )


def _texts(content: Content, to: Destination, situation: Situation) -> dict[str, tuple[str, str]]:
    if not situation.wants_text or to.old_text is None:
        return {}
    if content.size > _LONGEST_SHOWN or isinstance(content.source, OnBoard):
        return {}
    old, new = to.old_text, b"".join(content.chunks())
    if b"\0" in old + new:
        return {}
    return {to.path: (old.decode(errors="replace"), new.decode(errors="replace"))}


def described(found: FileInfo | None) -> dict[str, object]:
    """A file, in the fields that Ansible registers."""
    if found is None:
        return {"state": "absent"}
    state = "file" if found.kind == "special" else found.kind
    fields = {"state": state, "mode": f"0{found.mode:03o}", "uid": found.uid, "gid": found.gid}
    if isinstance(found, Found):
        fields |= {"owner": found.owner or str(found.uid), "group": found.group or str(found.gid)}
        fields |= {"checksum": found.sha1} if found.sha1 else {}
    return {**fields, "size": found.size}


class Describing(Module[ArgumentsT, StateT], Generic[ArgumentsT, StateT]):
    """Registers how the change has left its file."""

    _left: Mapping[str, object] = {}

    def describe(self, state: StateT) -> Mapping[str, object]:
        return described(state.found) if isinstance(state, Destination) else {}

    def prove(self, board: Reader, state: StateT) -> None:
        self._left = self.describe(state)

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        return self._left
