"""`get_url`: a file that the board downloads."""

import hashlib
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import get_args

from pydantic import Field, field_validator

from jetprov.argument_types import AnyPath
from jetprov.errors import JetprovError
from jetprov.modules.contract import Change, Situation, Sources
from jetprov.modules.files.stat import Algorithm
from jetprov.modules.util.board_http import Downloading, WebArguments, asking, is_fetchable, response_in
from jetprov.modules.util.board_scripts import Scratch
from jetprov.modules.util.controller_download import file_name
from jetprov.modules.util.file_plan import OwnerSurvey
from jetprov.modules.util.write_file import Destination, WritingArguments, described, written
from jetprov.remote.content import Content
from jetprov.remote.file_reads import Locate, Status
from jetprov.remote.reader import Reader


class GetUrlArguments(WritingArguments, WebArguments):
    dest: AnyPath = Field(description="The file to write, or a folder to write into.")
    checksum: str | None = Field(
        None,
        description="`sha256:DIGITS` or `sha256:URL`, or another kind. A file that has it needs no request.",
    )
    force: bool = Field(False, description="Compare the content even if the server says that it is no newer.")
    tmp_dest: AnyPath = Field("/var/tmp", description="Where the download waits until it is whole.")

    @field_validator("checksum")
    @classmethod
    def _has_its_kind(cls, checksum: str | None) -> str | None:
        if not checksum:
            return None
        kind, _, value = (part.strip() for part in checksum.partition(":"))
        if kind.lower() not in get_args(Algorithm):
            raise ValueError(f"it must start with its kind and a colon: {', '.join(get_args(Algorithm))}")
        length = hashlib.new(kind.lower()).digest_size * 2
        if not is_fetchable(value) and not re.fullmatch(f"[0-9a-fA-F]{{{length}}}", value):
            raise ValueError(f"a {kind} checksum has {length} hexadecimal digits")
        return f"{kind.lower()}:{value}"


@dataclass(frozen=True)
class _State:
    destination: Destination
    is_current: bool


class GetUrl(Downloading[GetUrlArguments, _State]):
    """Has the board download a file. Without `checksum`, the server is asked whether its file differs."""

    name = "get_url"
    Arguments = GetUrlArguments

    def __init__(self, arguments: GetUrlArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self.scratch = Scratch(arguments.tmp_dest)
        self._algorithm, _, self._checksum = (arguments.checksum or "").partition(":")
        self._name = posixpath.basename(file_name(arguments.url)).lstrip(".") or "index.html"
        # The server is asked once, however often the board is looked at.
        self._differs: bool | None = None
        self._is_verified = False

    def wish(self) -> Mapping[str, object]:
        return {**self.arguments.wish(), "force": self.arguments.force}

    def observe(self, board: Reader, situation: Situation) -> _State:
        self.situation = situation
        if self.response:
            self._name = self.response.require_file(self.arguments.url).name
            self._verify(board)
            return _State(self._destination(board), True)
        to = self._destination(board)
        if self._algorithm and to.found and self._has_checksum(board, to.path):
            return _State(to, True)
        is_folder = posixpath.basename(to.path) != posixpath.basename(self.arguments.dest)
        if self._differs is None and (is_folder or (to.found and not self._algorithm)):
            asked = asking(self.wish(), situation, None, posixpath.dirname(to.path) if is_folder else to.path)
            response = response_in(board.get(asked)).require_file(self.arguments.url)
            self._differs, self._name = response.differs, response.name
            return self.observe(board, situation)
        return _State(to, self._differs is False and not self._algorithm)

    def _destination(self, board: Reader) -> Destination:
        owners, dest = OwnerSurvey(board, self.arguments), self.arguments.dest
        wanted = Locate(dest + self._name) if dest.endswith("/") else Locate(dest, inside=self._name)
        return Destination.at(board.get(wanted), owners.attributes(), board, False)

    def _has_checksum(self, board: Reader, path: str) -> bool:
        return self._checksum_of(board, path) == self._declared(board)

    def _checksum_of(self, board: Reader, path: str) -> str | None:
        found = board.get(Status(path, True, self._algorithm))
        return found.checksum if found else None

    def _declared(self, board: Reader) -> str:
        if is_fetchable(self._checksum):
            wish = {**self.wish(), "url": self._checksum, "return_content": True}
            response = response_in(board.get(asking(wish, self.situation))).require_file(self._checksum)
            self._checksum = listed_checksum(response.content or "", file_name(self.arguments.url))
        return self._checksum.lower()

    def _verify(self, board: Reader) -> None:
        if self._algorithm and not self._is_verified:
            found = self._checksum_of(board, self.download_path)
            if found != self._declared(board):
                raise JetprovError(
                    f"'{self._name}' has the checksum {self._algorithm}:{found}, not the declared one",
                    "Check the URL. Change 'checksum' only if the file was meant to change.",
                )
            self._is_verified = True

    def diff(self, state: _State, situation: Situation) -> Change:
        to, found = state.destination, state.destination.found
        result = {"url": self.arguments.url, "status_code": 200 if self.response or not found else 304}
        if self.response:
            change = self.scratch.cleared_by(
                written(self.downloaded(self.response), self.arguments, to, situation)
            )
        elif state.is_current and found:
            content = Content(found.sha256, found.size, b"") if found.sha256 else None
            change = written(content, self.arguments, to, situation)
        else:
            change = self.after_download(written(None, self.arguments, to, situation))
            before = {"path": to.path, "state": "outdated" if found else "absent"}
            change = replace(change, before=before, after={"path": to.path, "state": "downloaded"})
        return replace(change, result={**change.result, **result, "msg": "OK"})

    def describe(self, state: _State) -> Mapping[str, object]:
        fields = described(state.destination.found)
        return fields | {f"checksum_{end}": fields.get("checksum") for end in ("src", "dest")}


def listed_checksum(text: str, name: str) -> str:
    """From a file as sha256sum and its like write it, or one that holds a checksum alone."""
    if re.fullmatch(r"[0-9a-fA-F]+", text.strip()):
        return text.strip()
    for line in text.splitlines():
        if (entry := re.fullmatch(r"([0-9a-fA-F]+)\s+\*?(?:\./)?(.+)", line.strip())) and entry[2] == name:
            return entry[1]
    raise JetprovError(f"the list of checksums has none for '{name}'")
