"""Which parts of a new file a board already has in the file that it replaces."""

import math
import threading
from typing import NamedTuple

from jetprov.agent import deltas
from jetprov.remote.content import Content

_REMEMBERED_FILES = 16
_lock = threading.Lock()
_pieces: dict[str, bytes] = {}


class Part(NamedTuple):
    # In the board's file. None for bytes that must be sent.
    offset: int | None
    size: int


def smallest_piece(size: int) -> int:
    """Smaller pieces waste less around each edit, and make a longer list. The square root balances that."""
    return max(1 << 10, math.isqrt(size) // 4)


def parts_of(content: Content, basis: bytes, start: int) -> list[Part]:
    """The content from `start` on, given the pieces of the board's file."""
    offsets, offset = {}, 0
    for piece in deltas.PIECE.iter_unpack(basis):
        offsets[offset] = piece
        offset += piece[0]
    first_at = {piece: offset for offset, piece in reversed(offsets.items())}
    parts: list[Part] = []
    end = 0
    for piece in deltas.PIECE.iter_unpack(_pieces_of(content)):
        end += piece[0]
        if end <= start:
            continue
        size = min(piece[0], end - start)
        last = parts[-1] if parts else Part(None, 0)
        if last.offset is not None and offsets.get(last.offset + last.size) == piece:
            parts[-1] = Part(last.offset, last.size + size)
        elif piece in first_at:
            parts.append(Part(first_at[piece] + piece[0] - size, size))
        elif parts and last.offset is None:
            parts[-1] = Part(None, last.size + size)
        else:
            parts.append(Part(None, size))
    return parts


def _pieces_of(content: Content) -> bytes:
    """Worked out once for the fleet."""
    with _lock:
        if content.sha256 not in _pieces:
            if len(_pieces) == _REMEMBERED_FILES:
                del _pieces[next(iter(_pieces))]
            _pieces[content.sha256] = b"".join(deltas.pieces(content.chunks(), smallest_piece(content.size)))
        return _pieces[content.sha256]
