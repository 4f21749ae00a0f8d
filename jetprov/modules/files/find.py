"""`find`: the files in a folder that fit some conditions."""

import posixpath
import re
import stat
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field, model_validator

from jetprov.argument_types import AnyPath
from jetprov.modules.contract import Change, Module, Situation
from jetprov.modules.files._text_edits import Pattern
from jetprov.modules.files.stat import fields_of
from jetprov.parsing.arguments import Arguments, OneOrMany, Word
from jetprov.remote.file_reads import Inode, Listing, Status
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, ReadBytes

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_KINDS = {"file": stat.S_IFREG, "directory": stat.S_IFDIR, "link": stat.S_IFLNK}
_LARGEST_SEARCHED = 32 << 20
_AT_COMMAS = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)


class FindArguments(Arguments):
    paths: Annotated[OneOrMany[AnyPath], _AT_COMMAS] = Field(
        validation_alias=AliasChoices("paths", "path", "name"), description="The folders to look in."
    )
    patterns: Annotated[OneOrMany[Word], _AT_COMMAS] = Field(
        [],
        validation_alias=AliasChoices("patterns", "pattern"),
        description="Globs, of which a name must fit one.",
    )
    excludes: Annotated[OneOrMany[Word], _AT_COMMAS] = Field(
        [], validation_alias=AliasChoices("excludes", "exclude"), description="Globs that it must not fit."
    )
    use_regex: bool = Field(False, description="Those are regular expressions.")
    file_type: Literal["file", "directory", "link", "any"] = Field("file", description="What to look for.")
    recurse: bool = Field(False, description="Go into folders, but never through links.")
    depth: int | None = Field(None, gt=0, description="How many levels.")
    hidden: bool = Field(False, description="Find names that start with a dot too.")
    age: Word | None = Field(None, pattern=r"^-?\d+[smhdw]?$", description="At least `2d`, or at most `-2d`.")
    age_stamp: Literal["mtime", "atime", "ctime"] = Field("mtime", description="The time that `age` is of.")
    size: Word | None = Field(
        None, pattern=r"^-?\d+[bkmgt]?$", description="At least `1m`, or at most `-1m`."
    )
    contains: Pattern | None = Field(None, description="Must match at the start of one of a file's lines.")
    get_checksum: bool = Field(False, description="Give each file's SHA-1 as `checksum`.")

    @model_validator(mode="after")
    def _are_patterns(self) -> "FindArguments":
        try:
            for pattern in (*self.patterns, *self.excludes) if self.use_regex else ():
                re.compile(pattern)
        except re.error as error:
            raise ValueError(f"'{pattern}' is not a regular expression: {error}") from None
        return self


def _reaches(value: float, limit: str | None, units: dict[str, int]) -> bool:
    if limit is None:
        return True
    number = limit.rstrip("".join(units))
    amount = abs(int(number)) * units[limit.removeprefix(number)]
    return value <= amount if limit.startswith("-") else value >= amount


class Find(Module[FindArguments, dict[str, object]]):
    """Registers `files`, each with the fields of `stat`, and their number as `matched`."""

    name = "find"
    Arguments = FindArguments

    def observe(self, board: Reader, situation: Situation) -> dict[str, object]:
        wanted = self.arguments
        listings = {
            path: board.ask(Listing(path, wanted.depth if wanted.recurse else 1)) for path in wanted.paths
        }
        # The board's clock, since that has stamped the files.
        now = float(board.get(Query(["date", "+%s.%N"], live=True)).answer("date")) if wanted.age else 0
        examined = [one for listing in listings.values() for one in listing.value or ()]
        found = [one for one in examined if self._fits(one, now)]
        if wanted.contains and wanted.file_type == "file":
            found = [one for one in found if _holds(board, one.path, wanted.contains)]
        if wanted.get_checksum:
            replies = [board.ask(Status(one.path, algorithm="sha1")) for one in found]
            found = [reply.value for reply in replies if reply.value]
        skipped = {path: "it is not a folder" for path, listing in listings.items() if listing.value is None}
        files = [fields_of(one) for one in found]
        return {"files": files, "matched": len(files), "examined": len(examined), "skipped_paths": skipped}

    def _fits(self, found: Inode, now: float) -> bool:
        wanted, name, kind = self.arguments, posixpath.basename(found.path), stat.S_IFMT(found.mode)
        return (
            _KINDS.get(wanted.file_type, kind) == kind
            and (wanted.hidden or not name.startswith("."))
            and (not wanted.patterns or self._matches(name, wanted.patterns))
            and not self._matches(name, wanted.excludes)
            and _reaches(now - getattr(found, wanted.age_stamp), wanted.age, _SECONDS)
            and (kind != stat.S_IFREG or _reaches(found.size, wanted.size, _BYTES))
        )

    def _matches(self, name: str, patterns: Sequence[str]) -> bool:
        return any(
            re.match(one, name) if self.arguments.use_regex else fnmatchcase(name, one) for one in patterns
        )

    def diff(self, state: dict[str, object], situation: Situation) -> Change:
        return Change(result=state)


def _holds(board: Reader, path: str, pattern: str) -> bool:
    text = (board.get(ReadBytes(path, _LARGEST_SEARCHED)) or b"").decode(errors="replace")
    return any(re.match(pattern, line) for line in text.split("\n"))
