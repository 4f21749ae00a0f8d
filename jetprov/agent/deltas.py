"""Cuts a file into pieces by its content, so that an edit changes only the pieces around it.

The board cuts the file that it has, and the controller, with this same code, the file that is to replace it.
A rolling checksum would need a loop over each byte in Python. Here each byte stands for one of four letters,
and a piece ends where six bytes spell a fixed word, which `bytes.find` looks for.
"""

import base64
import hashlib
import itertools
import os
import stat
import struct
from typing import Iterable, Iterator, List, Optional

from .accounts import acting_as, actor, path_of
from .common import Refusal, Request
from .paths import opened

# A piece's size, and the start of its hash.
PIECE = struct.Struct(">I6s")
_LETTERS = bytes(hashlib.sha256(bytes([value])).digest()[0] % 4 for value in range(256))
# In random data it comes every 4 KiB.
_WORD = bytes([0, 1, 2, 1, 3, 3])
_FARTHEST_WORD = 1 << 15
_CHUNK = 1 << 18


def pieces(chunks: Iterable[bytes], smallest: int) -> Iterator[bytes]:
    """Each in the form of PIECE."""
    data, longest = b"", smallest + _FARTHEST_WORD
    for chunk in itertools.chain(filter(None, chunks), [b""]):
        data += chunk
        letters, start = data.translate(_LETTERS), 0
        while len(data) - start >= (longest if chunk else 1):
            end = letters.find(_WORD, start + smallest, start + longest)
            piece = data[start : end if end > 0 else start + longest]
            yield PIECE.pack(len(piece), hashlib.sha256(piece).digest())
            start += len(piece)
        data = data[start:]


def describe(basis: Request) -> Optional[str]:
    """The pieces of a file. None if there is none to build on, or if it is too large."""
    try:
        with acting_as(actor(basis)):
            status = os.stat(path_of(basis))
            if not stat.S_ISREG(status.st_mode) or status.st_size > basis["largest"]:
                return None
            with opened(path_of(basis)) as file:
                listed = b"".join(pieces(iter(lambda: file.read(_CHUNK), b""), basis["smallest"]))
    except (OSError, Refusal):
        return None
    return base64.b64encode(listed).decode("ascii")


def rebuilt(request: Request, sent: Iterable[bytes]) -> Iterator[bytes]:
    """Each of `parts` is an offset in the basis, or None for bytes that are sent, and a size."""
    parts: List[List[int]] = request["parts"]
    chunks, rest = iter(sent), b""
    try:
        basis = opened(path_of(request, "basis"))
    except OSError as error:
        raise Refusal(f"{request['basis']} is gone") from error
    with basis:
        for offset, size in parts:
            if offset is not None:
                for done in range(0, size, _CHUNK):
                    yield os.pread(basis.fileno(), min(_CHUNK, size - done), offset + done)
                continue
            while size:
                rest = rest or next(chunks)
                chunk, rest = rest[:size], rest[size:]
                size -= len(chunk)
                yield chunk
