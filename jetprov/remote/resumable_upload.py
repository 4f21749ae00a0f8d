"""Finds out what a board already has of each large file: from a cut transfer, and in the old file."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel, NonNegativeInt

from jetprov.agent.deltas import PIECE
from jetprov.remote.content import Content, OnBoard
from jetprov.remote.deltas import Part, parts_of, smallest_piece
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS, Read
from jetprov.remote.session import Request
from jetprov.remote.steps import Step, Write

# Asking costs a round trip, which a smaller file is not worth.
_SMALLEST = 4 << 20
# Describing an old file that is this many times the new one's size would cost more than it could save.
_LARGEST_BASIS = 4


class _Answer(BaseModel):
    # By the hash of the whole file: the size and the hash of what has arrived.
    arrived: dict[str, tuple[NonNegativeInt, str]]
    bases: list[str | None]


@dataclass(frozen=True)
class _Held(Read[tuple[dict[str, tuple[int, str]], list[bytes]]]):
    wanted: Sequence[str]
    bases: Sequence[Request]

    def request(self) -> Request:
        return {"verb": "incoming", **vars(self), "timeout": SLOW_SECONDS}

    def parse(self, value: object) -> tuple[dict[str, tuple[int, str]], list[bytes]]:
        answer = _Answer.model_validate(value)
        bases = [base64.b64decode(one or "", validate=True) for one in answer.bases]
        if len(bases) != len(self.bases) or any(len(one) % PIECE.size for one in bases):
            raise ValueError("not the files that were asked about")
        return answer.arrived, bases


@dataclass(frozen=True)
class Upload:
    """How one file gets to the board."""

    step: Write
    # How many of its first bytes the board has. None for a small file, which never resumes.
    start: int | None = None
    # The rest, where some of it comes from the old file.
    parts: Sequence[Part] = ()

    def request(self) -> Request:
        request = self.step.request()
        if self.start is not None:
            request |= {"resume_at": self.start, "size": sum(end - start for start, end in self._to_send())}
        return request | ({"basis": _basis_of(self.step), "parts": self.parts} if self.parts else {})

    def chunks(self) -> Iterator[tuple[bytes, int]]:
        """What to send, each with the place in the file where it ends."""
        for place, end in self._to_send():
            for chunk in replace(self.step.content, size=end).chunks(place):
                place += len(chunk)
                yield chunk, place

    def _to_send(self) -> Iterator[tuple[int, int]]:
        place = self.start or 0
        for offset, size in self.parts or [Part(None, self.step.content.size - place)]:
            if offset is None:
                yield place, place + size
            place += size


def sent_contents(steps: Sequence[Step]) -> list[Content]:
    return [step.content for step in _sending(steps).values()]


def plan_uploads(
    board: Reader, steps: Sequence[Step], user: str | None, with_deltas: bool
) -> dict[int, Upload]:
    """By the number of the step. It takes a round trip only if a file is large."""
    uploads = {number: Upload(step) for number, step in _sending(steps).items()}
    large = {number: one.step for number, one in uploads.items() if one.step.content.size >= _SMALLEST}
    if not large:
        return uploads
    asked = [
        {
            "path": _basis_of(step),
            "user": step.user or user,
            "smallest": smallest_piece(step.content.size),
            "largest": _LARGEST_BASIS * step.content.size * with_deltas,
        }
        for step in large.values()
    ]
    arrived, bases = board.get(_Held([step.content.sha256 for step in large.values()], asked))
    for (number, step), basis in zip(large.items(), bases, strict=True):
        held = arrived.get(step.content.sha256)
        start = held[0] if held and _begins_with(step.content, *held) else 0
        parts = parts_of(step.content, basis, start) if basis else []
        uploads[number] = Upload(step, start, parts if any(one.offset is not None for one in parts) else ())
    return uploads


def _sending(steps: Sequence[Step]) -> dict[int, Write]:
    return {
        number: step
        for number, step in enumerate(steps)
        if isinstance(step, Write) and not isinstance(step.content.source, OnBoard)
    }


def _basis_of(step: Write) -> str:
    return step.basis or step.path


def _begins_with(content: Content, size: int, sha256: str) -> bool:
    """After a power loss, what the board kept may be anything."""
    digest, left = hashlib.sha256(), size
    for chunk in content.chunks():
        if not left:
            break
        digest.update(chunk[:left])
        left -= min(left, len(chunk))
    return not left and digest.hexdigest() == sha256
