"""File modes as tasks write them: in octal, or as changes such as `u+x,go-w`."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainValidator, TypeAdapter, ValidationError

from jetprov.parsing.arguments import FileMode
from jetprov.remote.reads import FileInfo
from jetprov.remote.steps import Attributes

PRESERVE = "preserve"

_CLAUSE = r"[ugoa]*(?:[-+=](?:[ugo]|[rwxXst]*))+"
_WHO = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": 0o7777}
_RIGHTS = {"r": 0o444, "w": 0o222, "x": 0o111, "s": 0o6000, "t": 0o1000}
_SHIFTS = {"u": 6, "g": 3, "o": 0}
_OCTAL = TypeAdapter(FileMode)


def _mode(value: object) -> int | str:
    if isinstance(value, str) and re.fullmatch(f"{_CLAUSE}(?:,{_CLAUSE})*", value):
        return str(value)
    try:
        return _OCTAL.validate_python(value)
    except ValidationError as failure:
        reason = str(failure.errors()[0]["ctx"]["error"])
        raise ValueError(reason + (', or as in "u=rw,go=r"' if isinstance(value, str) else "")) from None


Mode = Annotated[int | str, PlainValidator(_mode)]
ModeOrPreserve = Annotated[
    int | str, PlainValidator(lambda value: PRESERVE if value == PRESERVE else _mode(value))
]


def adjusted(mode: int, symbolic: str, *, is_folder: bool, umask: int) -> int:
    for clause in symbolic.split(","):
        who = re.split("[-+=]", clause)[0]
        touched = sum(_WHO[one] for one in set(who)) if who and "a" not in who else _WHO["a"]
        for sign, rights in re.findall("([-+=])([^-+=]*)", clause):
            if rights in _SHIFTS:
                bits = (mode >> _SHIFTS[rights] & 0o7) * 0o111
            else:
                letters = set(rights.replace("X", "x" if is_folder or mode & 0o111 else ""))
                bits = sum(_RIGHTS[letter] for letter in letters)
            bits &= touched if who else ~umask
            mode = mode & ~bits if sign == "-" else mode | bits if sign == "+" else mode & ~touched | bits
    return mode


@dataclass(frozen=True)
class Adjustment(Attributes):
    """Attributes whose mode follows from the one that the path has, or would get."""

    symbolic: str = ""
    umask: int = 0


def settled(wanted: Attributes, found: FileInfo | None, *, is_folder: bool) -> Attributes:
    if not isinstance(wanted, Adjustment):
        return wanted
    fresh = (0o777 if is_folder else 0o666) & ~wanted.umask
    start = found.mode if found and found.kind != "link" else fresh if wanted.mode is None else wanted.mode
    mode = adjusted(start, wanted.symbolic, is_folder=is_folder, umask=wanted.umask)
    return Attributes(mode, wanted.uid, wanted.gid)
