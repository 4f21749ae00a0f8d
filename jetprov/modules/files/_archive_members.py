"""Which members of an archive are unpacked, and under what names. None may lead out of the folder."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from jetprov.modules.files._directory_sync import Owners, matches
from jetprov.modules.util.file_plan import lineage

# These ask for what happens anyway, or name the compression, which is told by the content.
_WITHOUT_EFFECT = {"--overwrite", "-o", "-q", "-z", "--gzip", "-J", "--xz", "--bzip2", "--same-owner", "-p"}


class Member(BaseModel, frozen=True):
    name: str
    kind: Literal["file", "folder", "link", "hard", "special"]
    mode: int | None = Field(ge=0, le=0o7777)
    size: int = Field(ge=0)
    mtime: float
    target: str = ""
    sha256: str = ""
    owners: Owners | None = None

    @field_validator("owners", mode="before")
    @classmethod
    def _by_position(cls, value: object) -> object:
        return dict(zip(Owners.__annotations__, value, strict=True)) if isinstance(value, list) else value


@dataclass(frozen=True)
class Selection:
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    stripped: int = 0
    flat: bool = False
    keeps_owners: bool = True
    mends_folders: bool = True

    @classmethod
    def of(cls, include: Sequence[str], exclude: Sequence[str], options: Sequence[str]) -> "Selection":
        words = (word for option in options for word in re.split(r"[= ]", option, maxsplit=1))
        excluded, stripped, flags = list(exclude), 0, set()
        for word in words:
            if word == "--exclude":
                excluded.append(next(words, ""))
            elif word.startswith("--strip") and "--strip-components".startswith(word):
                if not (count := next(words, "")).isdecimal():
                    raise ValueError("--strip-components needs a number")
                stripped = int(count)
            elif word in ("-j", "--no-same-owner", "--no-overwrite-dir", *_WITHOUT_EFFECT):
                flags.add(word)
            elif word:
                known = "--strip-components, --exclude, --no-same-owner, --no-overwrite-dir and -j"
                raise ValueError(f"'extra_opts' can hold {known}, but not '{word}'")
        return cls(
            include,
            excluded,
            stripped,
            "-j" in flags,
            "--no-same-owner" not in flags,
            "--no-overwrite-dir" not in flags,
        )


def _parts(name: str) -> list[str]:
    """A leading slash is dropped, as tar does."""
    parts = [part for part in name.split("/") if part]
    if ".." in parts or "\0" in name:
        raise ValueError(f"its member {name!r} points outside the folder")
    return parts


def _joined(parts: Sequence[str]) -> str:
    return "/".join(part for part in parts if part != ".")


def selected(members: Sequence[Member], selection: Selection) -> dict[str, tuple[int, Member]]:
    """By name in the folder: each member, and the number of the one that holds its content."""
    chosen: dict[str, tuple[int, Member]] = {}
    earlier: dict[str, tuple[int, Member]] = {}
    only = [f"/{glob.removeprefix('./')}" for glob in selection.include]
    for number, member in enumerate(members):
        parts = _parts(member.name)
        whole, held = _joined(parts), (number, member)
        if member.kind == "hard":
            if _joined(_parts(member.target)) not in earlier:
                raise ValueError(f"its member {member.name!r} is a hard link to something outside it")
            held = earlier[_joined(_parts(member.target))]
        earlier[whole] = held
        if matches(whole, selection.exclude) or (only and not matches(whole, only)):
            continue
        if len(parts) <= selection.stripped or (selection.flat and member.kind == "folder"):
            continue
        name = _joined(parts[-1:] if selection.flat else parts[selection.stripped :])
        if member.kind == "special" or (not name and member.kind != "folder"):
            raise ValueError(f"its member {member.name!r} is neither a file, a folder nor a link")
        chosen[name] = held
    for name in chosen:
        for above in lineage(posixpath.dirname(name)):
            if above in chosen and chosen[above][1].kind != "folder":
                raise ValueError(f"its member {name!r} lies below {above!r}, which is not a folder")
    if only and not chosen:
        raise ValueError("no member fits 'include'")
    return chosen
