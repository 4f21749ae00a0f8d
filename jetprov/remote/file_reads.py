"""Questions that tell all about one file, for the modules that users point at files."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, Field, TypeAdapter

from jetprov.remote.reads import SLOW_SECONDS, FileInfo, Read
from jetprov.remote.session import Request


class Found(FileInfo, frozen=True):
    owner: str | None
    group: str | None
    sha1: str | None = None


class Located(BaseModel, frozen=True):
    path: str
    found: Found | None = None
    # The folders above the path that do not exist, outermost first.
    missing: list[str] = []
    # What the edit makes of the file, unless that is no different.
    edited: Annotated[Base64Bytes | None, Field(repr=False)] = None
    matches: int = 0


@dataclass(frozen=True)
class Locate(Read[Located]):
    """Where a write to the path would land, and what is there."""

    path: str
    follow: bool = False
    # The name that the file takes if the path is a folder.
    inside: str | None = None
    digest: bool = True
    edit: Mapping[str, object] | None = field(default=None, repr=False)

    def request(self) -> Request:
        given = {key: value for key, value in vars(self).items() if value}
        return {"verb": "locate", **given, "timeout": SLOW_SECONDS}

    def parse(self, value: Any) -> Located:
        return Located.model_validate(value)


class Inode(BaseModel, frozen=True):
    path: str
    # With the bits that tell the kind.
    mode: int = Field(ge=0, le=0xFFFF)
    uid: int
    gid: int
    owner: str | None
    group: str | None
    size: int = Field(ge=0)
    ino: int
    dev: int
    rdev: int
    nlink: int
    blocks: int
    blksize: int
    atime: float
    mtime: float
    ctime: float
    readable: bool
    writeable: bool
    executable: bool
    target: str | None = None
    real_path: str | None = None
    checksum: str | None = None


@dataclass(frozen=True)
class Status(Read[Inode | None]):
    path: str
    follow: bool = False
    # Of the checksum, if one is wanted.
    algorithm: str | None = None

    def request(self) -> Request:
        return {"verb": "status", **vars(self), "timeout": SLOW_SECONDS}

    def parse(self, value: Any) -> Inode | None:
        return None if value is None else Inode.model_validate(value)


_INODES: TypeAdapter[list[Inode] | None] = TypeAdapter(list[Inode] | None)


@dataclass(frozen=True)
class Listing(Read[list[Inode] | None]):
    """Everything in a folder, or None if the path is not one."""

    path: str
    depth: int | None = None

    def request(self) -> Request:
        return {"verb": "listing", **vars(self), "timeout": SLOW_SECONDS}

    def parse(self, value: Any) -> list[Inode] | None:
        return _INODES.validate_python(value)


class Identity(BaseModel, frozen=True):
    uid: int
    gid: int
    umask: int


@dataclass(frozen=True)
class WhoAmI(Read[Identity]):
    def request(self) -> Request:
        return {"verb": "identity"}

    def parse(self, value: Any) -> Identity:
        return Identity.model_validate(value)


@dataclass(frozen=True)
class ReadPiece(Read[bytes]):
    path: str
    offset: int
    length: int

    def request(self) -> Request:
        return {"verb": "piece", **vars(self), "timeout": SLOW_SECONDS}

    def parse(self, value: Any) -> bytes:
        piece = base64.b64decode(value, validate=True)
        if len(piece) > self.length:
            raise ValueError("more than was asked for")
        return piece
