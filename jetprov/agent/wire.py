"""The agent's end of the channel.

A frame is a 4-byte length and that much JSON. An empty frame only says "I am still here". The bytes of
the files that a batch writes follow its frame, raw and in order.

Batches and their answers are packed: the frame holds PACKED and the next part of one deflate stream for each
direction, so that what has crossed the link before costs next to nothing.
"""

import json
import os
import select
import struct
import threading
import zlib
from typing import Any, Iterator

LENGTH = struct.Struct(">I")
HEARTBEAT = LENGTH.pack(0)
PACKED = b"\0"
_CHUNK = 1 << 18


class ControllerGone(BaseException):
    """Not an Exception, so that it is never mistaken for the failure of one request."""


def encoded(message: Any) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode("ascii")


def frame(message: Any) -> bytes:
    body = encoded(message)
    return LENGTH.pack(len(body)) + body


class Packer:
    """One end's two streams."""

    def __init__(self) -> None:
        self._outward = zlib.compressobj()
        self._inward = zlib.decompressobj()

    def frame(self, body: bytes) -> bytes:
        packed = PACKED + self._outward.compress(body) + self._outward.flush(zlib.Z_SYNC_FLUSH)
        return LENGTH.pack(len(packed)) + packed

    def unpack(self, body: bytes, limit: int = 0) -> bytes:
        """At most `limit` bytes, if one is given."""
        return self._inward.decompress(body[1:], limit) if body.startswith(PACKED) else body


class Channel:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._writing = threading.Lock()
        self.packer = Packer()

    def read_some(self, limit: int) -> bytes:
        # A dead link closes nothing, so silence has to count as the end too.
        readable, _, _ = select.select([0], [], [], self._patience)
        data = os.read(0, min(limit, _CHUNK)) if readable else b""
        if not data:
            raise ControllerGone
        return data

    def receive(self) -> Any:
        size = 0
        while not size:
            (size,) = LENGTH.unpack(b"".join(Payload(self, LENGTH.size)))
        return json.loads(self.packer.unpack(b"".join(Payload(self, size))).decode("ascii"))

    def send(self, data: bytes) -> None:
        view = memoryview(data)
        with self._writing:
            try:
                while view:
                    view = view[os.write(1, view) :]
            except OSError:
                raise ControllerGone from None


class Payload:
    """The next `size` bytes of the channel, in chunks."""

    def __init__(self, channel: Channel, size: int) -> None:
        self._channel = channel
        self._left = size

    def __iter__(self) -> Iterator[bytes]:
        while self._left:
            chunk = self._channel.read_some(self._left)
            self._left -= len(chunk)
            yield chunk

    def discard(self) -> None:
        for _ in self:
            pass
