"""Questions for a board, as values, so that any number of them fit in one round trip."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field, TypeAdapter

from jetprov.errors import Unreadable, excerpt
from jetprov.remote.session import Request

T = TypeVar("T")

# The exit code of a program that is not there.
NOT_FOUND = 127
QUICK_SECONDS = 120.0
# For work that grows with the size of a file: hashing or copying it on a slow SD card.
SLOW_SECONDS = 1800.0


class FileInfo(BaseModel, frozen=True):
    kind: Literal["file", "directory", "link", "special"]
    mode: int
    uid: int
    gid: int
    size: int
    target: str | None
    sha256: str | None


class Account(BaseModel, frozen=True):
    name: str
    uid: int
    gid: int
    home: str


class Moment(BaseModel, frozen=True):
    boot_id: str
    # Seconds on the clock that systemd uses. Unlike /proc/uptime, it stands still while the board sleeps.
    monotonic: float
    wall: float


class Outcome(BaseModel, frozen=True):
    """How a program ended. A negative code is the signal that ended it."""

    code: int
    stdout: str
    stderr: str
    timed_out: bool
    # Of a `Timed` step: its start on the board's local clock, in seconds since 1970, and how long it ran.
    began: float = Field(default=0, ge=0, lt=1e11)
    seconds: float = Field(default=0, ge=0, lt=1e9)

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def output(self) -> str:
        return "\n".join(filter(None, (self.stdout.rstrip("\n"), self.stderr.rstrip("\n"))))

    @property
    def ending(self) -> str:
        if self.timed_out:
            return "ran out of time and was ended"
        return f"was ended by signal {-self.code}" if self.code < 0 else f"exited with {self.code}"

    def summary(self, program: str) -> str:
        return f"{program} {self.ending}" + (f": {excerpt(self.output)}" if self.output else "")

    def answer(self, program: str, codes: Sequence[int] = (0,)) -> str:
        """Standard output, provided that the exit code is one that counts as an answer."""
        if self.timed_out or self.code not in codes:
            raise Unreadable(self.summary(program))
        return self.stdout


_FILE_INFO: TypeAdapter[FileInfo | None] = TypeAdapter(FileInfo | None)
_TREE = TypeAdapter(dict[str, FileInfo])
_ACCOUNT: TypeAdapter[Account | None] = TypeAdapter(Account | None)
_NUMBER: TypeAdapter[int | None] = TypeAdapter(int | None)
_NAMES = TypeAdapter(list[str])


class Read(Generic[T]):
    def request(self) -> Request:
        raise NotImplementedError

    def parse(self, value: Any) -> T:
        raise NotImplementedError


@dataclass(frozen=True)
class Stat(Read[FileInfo | None]):
    path: str
    follow: bool = False
    digest: bool = False

    def request(self) -> Request:
        return {"verb": "stat", **vars(self), "timeout": SLOW_SECONDS if self.digest else QUICK_SECONDS}

    def parse(self, value: Any) -> FileInfo | None:
        return _FILE_INFO.validate_python(value)


@dataclass(frozen=True)
class Resolve(Read[str]):
    """The absolute path with `~` and every link resolved."""

    path: str
    # Refuses a link that root must not follow when it writes.
    to_write: bool = False

    def request(self) -> Request:
        return {"verb": "resolve", **vars(self)}

    def parse(self, value: Any) -> str:
        return _NAMES.validate_python([value])[0]


@dataclass(frozen=True)
class ReadBytes(Read[bytes | None]):
    path: str
    limit: int = 1 << 20
    # As for `Resolve`.
    to_write: bool = False

    def request(self) -> Request:
        return {"verb": "read", **vars(self)}

    def parse(self, value: Any) -> bytes | None:
        return None if value is None else base64.b64decode(value, validate=True)


@dataclass(frozen=True)
class ReadText(Read[str | None]):
    path: str

    def request(self) -> Request:
        return ReadBytes(self.path).request()

    def parse(self, value: Any) -> str | None:
        content = ReadBytes(self.path).parse(value)
        return None if content is None else content.decode(errors="replace")


@dataclass(frozen=True)
class Tree(Read[dict[str, FileInfo]]):
    path: str

    def request(self) -> Request:
        return {"verb": "tree", "path": self.path}

    def parse(self, value: Any) -> dict[str, FileInfo]:
        tree = _TREE.validate_python(value)
        if any({"", ".."} & set(name.split("/")) for name in tree):
            raise ValueError("a name leads out of the folder")
        return tree


@dataclass(frozen=True)
class Glob(Read[list[str]]):
    pattern: str

    def request(self) -> Request:
        return {"verb": "glob", "pattern": self.pattern}

    def parse(self, value: Any) -> list[str]:
        return _NAMES.validate_python(value)


@dataclass(frozen=True)
class FindUser(Read[Account | None]):
    name: str

    def request(self) -> Request:
        return {"verb": "user", "name": self.name}

    def parse(self, value: Any) -> Account | None:
        return _ACCOUNT.validate_python(value)


@dataclass(frozen=True)
class FindGroup(Read[int | None]):
    name: str

    def request(self) -> Request:
        return {"verb": "group", "name": self.name}

    def parse(self, value: Any) -> int | None:
        return _NUMBER.validate_python(value)


@dataclass(frozen=True)
class Clock(Read[Moment]):
    def request(self) -> Request:
        return {"verb": "clock"}

    def parse(self, value: Any) -> Moment:
        return Moment.model_validate(value)


@dataclass(frozen=True)
class Program:
    """A program and its arguments. No shell sees them, and standard input is closed after `stdin`."""

    argv: Sequence[str]
    timeout: float = QUICK_SECONDS
    stdin: str = field(default="", repr=False)
    cwd: str | None = None
    # Our own parsers read English; a user's command passes its own environment.
    environment: Mapping[str, str] = field(default_factory=lambda: {"LC_ALL": "C"}, repr=False)
    expand: bool = False


@dataclass(frozen=True)
class Query(Program, Read[Outcome]):
    """A program that changes nothing."""

    # For one that waits, measures or runs the user's own code: it is never run ahead of its turn.
    live: bool = False

    def request(self) -> Request:
        return {"verb": "run", **vars(self), "check": False}

    def parse(self, value: Any) -> Outcome:
        return Outcome.model_validate(value)
