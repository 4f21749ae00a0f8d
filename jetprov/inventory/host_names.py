"""Expands an inventory's host entry, such as `cam-[01:20]:2222`, into names and a port."""

import itertools
import math
import re
import string
from collections.abc import Sequence

from jetprov.errors import InputError, Origin

MAX_HOSTS = 100_000

_PLAIN_NAME = re.compile(r"[\w.-]+")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_IPV6_WITH_PORT = re.compile(r"\[([0-9a-fA-F:.]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*)\]:([0-9]+)")
_NUMBERS = re.compile(r"([0-9]{0,9}):([0-9]{1,9})(?::([1-9][0-9]{0,8}))?")
_LETTERS = re.compile(r"([a-zA-Z]):([a-zA-Z])(?::([1-9][0-9]?))?")
_RANGE_REMEDY = "Write a range from low to high: [01:20], [a:f], or [0:10:2] with a step."


def expand_hosts(entry: str, origin: Origin | None) -> tuple[list[str], int | None]:
    if _PLAIN_NAME.fullmatch(entry):
        return [entry], None
    if not entry or re.search(r"[\s,=/]|\{\{", entry):
        remedy = (
            "Write each host on a line of its own; in YAML as `name:`, with its variables indented below."
        )
        raise InputError("a host name cannot be empty or hold spaces, commas, '=' or '/'", origin, remedy)
    if address := _IPV6_WITH_PORT.fullmatch(entry):
        return [address[1]], _port(address[2], origin)
    port = None
    # More than one colon outside a range makes an IPv6 address.
    if _BRACKETS.sub("", entry).count(":") == 1:
        entry, _, digits = entry.rpartition(":")
        port = _port(digits, origin)
    pieces = _BRACKETS.split(entry)
    if re.search(r"[\[\]]", "".join(pieces)):
        raise InputError(f"the brackets in '{entry}' do not pair up", origin, _RANGE_REMEDY)
    choices = [_range(piece, origin) if index % 2 else [piece] for index, piece in enumerate(pieces)]
    check_host_count(math.prod(map(len, choices)), origin)
    return ["".join(parts) for parts in itertools.product(*choices)], port


def check_host_count(count: int, origin: Origin | None) -> None:
    if count > MAX_HOSTS:
        raise InputError(f"this makes more than {MAX_HOSTS:,} hosts", origin, "Split the inventory.")


def _port(digits: str, origin: Origin | None) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", digits) or not 0 < int(digits) < 65536:
        remedy = "Write `name:2222` for a port. In YAML another colon follows, and variables go below."
        raise InputError("what follows the colon in a host name must be a port", origin, remedy)
    return int(digits)


def _range(written: str, origin: Origin | None) -> Sequence[str]:
    names: Sequence[str] = ()
    if bounds := _NUMBERS.fullmatch(written):
        first, last, step = bounds.groups("1")
        width = len(first) if first.startswith("0") else 0
        numbers = range(int(first or 0), int(last) + 1, int(step))
        check_host_count(len(numbers), origin)
        if width > 1 and len(last) != width:
            raise InputError(f"the ends of [{written}] differ in width", origin, "Pad both alike: [001:100].")
        names = [str(number).zfill(width) for number in numbers]
    elif bounds := _LETTERS.fullmatch(written):
        first, last, step = bounds.groups("1")
        letters = string.ascii_letters
        names = letters[letters.index(first) : letters.index(last) + 1 : int(step)]
    if not names:
        raise InputError(f"[{written}] is not a range of hosts", origin, _RANGE_REMEDY)
    return names
