"""What `copy` and `template` share: one file's content, delivered to `dest`."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import Field

from jetprov.argument_types import AnyPath
from jetprov.board.content import Content
from jetprov.board.reader import Reader
from jetprov.board.reads import FileInfo, ReadBytes, Stat
from jetprov.board.steps import Attributes
from jetprov.errors import JetprovError
from jetprov.modules.contract import Change, MissingPrerequisite, Situation
from jetprov.modules.placing import OwnedArguments, OwnerSurvey, PathSurvey, Placement, Seen

_LONGEST_SHOWN = 100_000


class DeliveryArguments(OwnedArguments):
    dest: AnyPath = Field(description="The file to write, or a folder to write into.")
    force: bool = Field(True, description="When false, a file that exists is left as it is.")


@dataclass(frozen=True)
class Destination:
    path: str
    seen: Seen
    attributes: Attributes
    old_text: bytes | None

    @property
    def found(self) -> FileInfo | None:
        return self.seen[self.path]


def observe_destination(
    board: Reader, arguments: DeliveryArguments, source_name: str | None, situation: Situation
) -> Destination:
    """`source_name` is the name that the file takes when `dest` is a folder."""
    path = posixpath.normpath(arguments.dest)
    inside = posixpath.join(path, source_name) if source_name else path
    owners = OwnerSurvey(board, arguments)
    through_links = board.ask(Stat(path, follow=True))
    surveys = {candidate: PathSurvey(board, files=[candidate]) for candidate in (path, inside)}
    if arguments.dest.endswith("/") or (through_links.value and through_links.value.kind == "directory"):
        if not source_name:
            raise JetprovError(f"{arguments.dest} is a folder", "With 'content', 'dest' must name a file.")
        path = inside
    seen = surveys[path].seen()
    found = seen[path]
    wants_text = situation.wants_text and found and found.kind == "file" and found.size <= _LONGEST_SHOWN
    old_text = board.get(ReadBytes(path)) if wants_text else None if found else b""
    return Destination(path, seen, owners.attributes(), old_text)


def deliver(content: Content, arguments: DeliveryArguments, to: Destination, situation: Situation) -> Change:
    placement = Placement(to.seen)
    folder = posixpath.dirname(to.path)
    if arguments.dest.endswith("/"):
        placement.folder(folder, replace(to.attributes, mode=None))
    elif folder in to.seen and to.seen[folder] is None:
        raise MissingPrerequisite(
            f"the folder {folder} does not exist", "Make it first, with the 'file' module."
        )
    if arguments.force or not to.found:
        placement.file(to.path, content, to.attributes)
    texts = {}
    if (
        placement.steps
        and situation.wants_text
        and to.old_text is not None
        and content.size <= _LONGEST_SHOWN
    ):
        with suppress(UnicodeDecodeError):
            texts[to.path] = (to.old_text.decode(), b"".join(content.chunks()).decode())
    return replace(placement.change(to.path), texts=texts, result={"dest": to.path})
