"""Finds out how much of each large file a board still has from a transfer that was cut."""

import hashlib
from collections.abc import Sequence

from pydantic import NonNegativeInt, TypeAdapter

from jetprov.remote.content import Content, OnBoard
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS, Read
from jetprov.remote.session import Request
from jetprov.remote.steps import Step, Write

# Asking costs a round trip, which a smaller file is not worth.
_SMALLEST = 4 << 20
_Parts = dict[str, tuple[NonNegativeInt, str]]


class _Held(Read[_Parts]):
    def __init__(self, wanted: Sequence[str]) -> None:
        self._wanted = wanted

    def request(self) -> Request:
        return {"verb": "incoming", "wanted": self._wanted, "timeout": SLOW_SECONDS}

    def parse(self, value: object) -> _Parts:
        return TypeAdapter(_Parts).validate_python(value)


def sent_contents(steps: Sequence[Step]) -> list[Content]:
    contents = (step.content for step in steps if isinstance(step, Write))
    return [content for content in contents if not isinstance(content.source, OnBoard)]


def resume_points(board: Reader, steps: Sequence[Step]) -> dict[str, int]:
    """For each large file, by hash: how many of its first bytes need not be sent."""
    large = {content.sha256: content for content in sent_contents(steps) if content.size >= _SMALLEST}
    held = board.get(_Held(list(large))) if large else {}
    return {
        name: held[name][0] if name in held and _begins_with(content, *held[name]) else 0
        for name, content in large.items()
    }


def _begins_with(content: Content, size: int, sha256: str) -> bool:
    """After a power loss, what the board kept may be anything."""
    digest, left = hashlib.sha256(), size
    for chunk in content.chunks():
        if not left:
            break
        digest.update(chunk[:left])
        left -= min(left, len(chunk))
    return not left and digest.hexdigest() == sha256
