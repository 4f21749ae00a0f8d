"""What the system modules share: a small settings file, a switch with its way back, and their sum."""

import base64
import posixpath
import re
import shlex
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import AfterValidator

from jetprov.errors import UnreadableOutput
from jetprov.modules.contract import Change, Situation
from jetprov.modules.util.file_plan import PUBLIC_FILE, Placement
from jetprov.parsing.arguments import Word
from jetprov.redaction import without_logins
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FileInfo, Query, ReadBytes, Resolve, Stat
from jetprov.remote.steps import Attributes, Run, Step

_READING = "reading a folder's files"
_EACH_FILE = """
for file in $*; do
    [ ! -f "$file" ] || { base64 -w0 "$file" && stat -c ' %a %u %g %n' "$(realpath "$file")"; } || exit
done
"""


def _one_line(text: str) -> str:
    if re.search(r"[\0\r\n]", text):
        raise ValueError("it must be on one line")
    return text


def _name(text: str) -> str:
    if not re.fullmatch(r"[^\s\0:,/-][^\s\0:,/]*", text):
        raise ValueError(
            f"'{text}' cannot be a name: it is empty, starts with '-', or holds a space or one of :,/"
        )
    return text


def _splittable(text: str) -> str:
    shlex.split(text)
    return text


QUOTES_CLOSED = AfterValidator(_splittable)
Line = Annotated[Word, AfterValidator(_one_line)]
Name = Annotated[Word, AfterValidator(_name)]


@dataclass(frozen=True)
class SettingsFile:
    path: str
    found: FileInfo | None
    data: bytes

    @property
    def lines(self) -> list[str]:
        """Bytes that are not UTF-8 pass through unchanged."""
        return self.data.decode(errors="surrogateescape").removesuffix("\n").split("\n") if self.data else []

    def with_lines(
        self, lines: list[str] | None, situation: Situation, new: Attributes = PUBLIC_FILE
    ) -> Change:
        """None removes the file. `new` is for a file that is not there yet."""
        if lines == self.lines:
            return Change()
        data = (
            None if lines is None else "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")
        )
        change = self.with_data(data, new)
        before, after = (without_logins(each.decode(errors="replace")) for each in (self.data, data or b""))
        return replace(change, texts={self.path: (before, after)}) if situation.wants_text else change

    def with_data(self, data: bytes | None, new: Attributes = PUBLIC_FILE) -> Change:
        placement = Placement({self.path: self.found})
        if data is None:
            placement.absent(self.path)
        else:
            placement.file(self.path, Content.of(data), Attributes() if self.found else new)
        return Change(steps=placement.steps, undo=placement.undo)


class SettingsSurvey:
    """A link is followed, so that the file behind it is the one that changes."""

    def __init__(self, board: Reader, *parts: str) -> None:
        path = posixpath.join(*parts)
        self._path = board.ask(Resolve(path, to_write=True))
        self._data = board.ask(ReadBytes(path, to_write=True))
        self._found = board.ask(Stat(path, follow=True, digest=True))

    def file(self) -> SettingsFile:
        return SettingsFile(self._path.value, self._found.value, self._data.value or b"")


class FolderSurvey:
    """The small files that some globs match, in one round trip. Links are followed."""

    def __init__(self, board: Reader, *globs: str) -> None:
        self._reply = board.ask(Query(["sh", "-c", _EACH_FILE, "sh", *globs]))

    def files(self) -> list[SettingsFile]:
        text = self._reply.value.answer(_READING)
        try:
            return [_listed_file(*line.split(" ", 4)) for line in text.splitlines()]
        except (TypeError, ValueError):
            raise UnreadableOutput(_READING, "a line that describes no file") from None


def _listed_file(encoded: str, mode: str, uid: str, gid: str, path: str) -> SettingsFile:
    data = base64.b64decode(encoded, validate=True)
    numbers = {"mode": int(mode, 8), "uid": int(uid), "gid": int(gid), "size": len(data)}
    return SettingsFile(
        path, FileInfo(kind="file", target=None, sha256=Content.of(data).sha256, **numbers), data
    )


def shell(script: str, *words: str, label: str | None = None, stdin: str = "") -> Run:
    return Run(["sh", "-c", script, "sh", *words], label=label, stdin=stdin)


def switch(aspect: str, before: object, after: object, step: Step, undo: Step | None) -> Change:
    return Change({aspect: before}, {aspect: after}, [step], None if undo is None else [undo])


def shown_as(change: Change, aspect: str, before: object, after: object) -> Change:
    return replace(change, before={aspect: before}, after={aspect: after}) if change.steps else change


def together(*changes: Change, touches_inference: bool = True, **subject: object) -> Change:
    """One change of several, in order. `subject` names what they are about."""
    parts = [change for change in changes if change.steps]
    undoable = all(part.undo is not None for part in parts)
    return Change(
        subject | {key: value for part in parts for key, value in part.before.items()},
        subject | {key: value for part in parts for key, value in part.after.items()},
        [step for part in parts for step in part.steps],
        [step for part in reversed(parts) for step in part.undo or ()] if undoable else None,
        if_not_undoable=" ".join(filter(None, (part.if_not_undoable for part in parts))),
        converges=all(part.converges for part in parts),
        touches_inference=touches_inference,
        findings=[finding for part in parts for finding in part.findings],
        texts={path: texts for part in parts for path, texts in part.texts.items()},
        result=subject,
    )
