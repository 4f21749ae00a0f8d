"""The controller's end of the channel: exchanges with a running agent, each under a deadline."""

import json
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from jetprov.agent.wire import HEARTBEAT, LENGTH, Packer, encoded
from jetprov.errors import excerpt
from jetprov.transport.deadline import in_background, settle
from jetprov.transport.link import Link, LinkLost
from jetprov.transport.process import PACKET

T = TypeVar("T")
Request = dict[str, Any]
Answer = dict[str, Any]

_LARGEST_REPLY = 64 << 20
# More than this may not fit in the buffers on the way, so that writing blocks while the agent is busy.
_SURE_TO_FIT = 1 << 20
_ANSWERS = TypeAdapter(list[Answer])
_PROGRESS = b'{"progress":'
_REMEDY = "Check the board's link and power, then run the command again."


class Greeting(BaseModel):
    is_root: bool
    login: str
    boot_id: str
    python: str
    # The login's.
    environment: dict[str, str] = Field({}, repr=False)


class _Progress(BaseModel):
    progress: str


class Session:
    """Both ends send empty frames while the other waits, so silence means a dead link, even behind jumps."""

    def __init__(
        self,
        link: Link,
        silence_limit: float,
        on_progress: Callable[[str], None],
        bandwidth: float | None = None,
    ) -> None:
        self._bandwidth = bandwidth
        self._packer: Packer | None = Packer()
        self._on_progress = on_progress
        self._link = link
        self._silence_limit = silence_limit
        self._in_use = threading.Lock()
        self._closed = threading.Event()
        self._last_progress = time.monotonic()
        self._deadline = self._last_progress + silence_limit
        self._expiry = ""
        threading.Thread(target=self._watch, daemon=True).start()
        self.greeting = self._converse([], 0, TypeAdapter(Greeting))

    def exchange(
        self, requests: Sequence[Request], payload: Iterable[bytes] = (), *, stop_at_error: bool = False
    ) -> list[Answer]:
        """One round trip. With `stop_at_error`, the answers end at the first that is an error."""
        # Once closed, the link says that it is lost.
        batch = (self._packer or Packer()).frame(
            encoded({"requests": requests, "stop_at_error": stop_at_error})
        )
        seconds = sum(request["timeout"] for request in requests)
        may_block = sum(request.get("size", 0) for request in requests) > _SURE_TO_FIT
        answers = self._converse([[batch], payload], seconds, _ANSWERS, may_block)
        stopped = stop_at_error and 0 < len(answers) < len(requests) and "error" in answers[-1]
        if len(answers) != len(requests) and not stopped:
            raise self._broken(f"{len(answers)} answers came for {len(requests)} requests")
        return answers

    def close(self, *, wait: bool = True) -> None:
        """Waiting for the agent to end costs a round trip."""
        if not self._closed.is_set():
            self._closed.set()
            # Its buffers would add up over a fleet.
            self._packer = None
            self._link.close() if wait else self._link.abort()

    def _converse(
        self, outgoing: list[Iterable[bytes]], seconds: float, reply: TypeAdapter[T], may_block: bool = False
    ) -> T:
        self._last_progress = time.monotonic()
        self._deadline = self._last_progress + seconds + self._silence_limit
        with self._in_use:
            try:
                # The agent's signs of life must be heard meanwhile.
                heard: Future[bytes] = Future()
                if may_block:
                    in_background(lambda: settle(heard, self._read_reply))
                for chunks in outgoing:
                    for chunk in chunks:
                        self._write(chunk)
                body = heard.result() if may_block else self._read_reply()
            except LinkLost:
                self.close()
                if self._expiry:
                    raise self._broken(self._expiry) from None
                raise
        try:
            return reply.validate_python(json.loads(body))
        except (ValueError, ValidationError, RecursionError):
            text = excerpt(body.decode(errors="replace"))
            raise self._broken(f"the board's reply cannot be understood: {text!r}") from None

    def _write(self, data: bytes) -> None:
        rate = self._bandwidth
        size = min(PACKET, int(rate / 10)) if rate else PACKET
        for start in range(0, len(data), size):
            piece, began = data[start : start + size], time.monotonic()
            self._link.write(piece)
            if rate:
                time.sleep(max(began + len(piece) / rate - time.monotonic(), 0))
            self._last_progress = time.monotonic()

    def _read(self, size: int) -> bytes:
        pieces = []
        for start in range(0, size, PACKET):
            pieces.append(self._link.read(min(PACKET, size - start)))
            self._last_progress = time.monotonic()
        return b"".join(pieces)

    def _read_reply(self) -> bytes:
        while (body := self._read_frame()).startswith(_PROGRESS):
            with suppress(ValueError):
                self._on_progress(_Progress.model_validate_json(body).progress)
        return body

    def _read_frame(self) -> bytes:
        size = 0
        while not size:
            (size,) = LENGTH.unpack(self._read(LENGTH.size))
        if size > _LARGEST_REPLY:
            raise self._broken(f"the board announced a reply of {size} bytes; the limit is {_LARGEST_REPLY}")
        try:
            body = (self._packer or Packer()).unpack(self._read(size), _LARGEST_REPLY + 1)
        except zlib.error as error:
            raise self._broken(f"the board's reply cannot be understood: {error}") from None
        if len(body) > _LARGEST_REPLY:
            raise self._broken(f"the board's reply unpacks to too much; the limit is {_LARGEST_REPLY} bytes")
        return body

    def _broken(self, cause: str) -> LinkLost:
        self._link.abort()
        self.close()
        return LinkLost(f"unreachable, outcome unknown: {cause}", _REMEDY)

    def _watch(self) -> None:
        while not self._closed.wait(self._silence_limit / 4):
            if self._in_use.acquire(blocking=False):
                with suppress(LinkLost):
                    self._link.write(HEARTBEAT)
                self._in_use.release()
                continue
            now = time.monotonic()
            if now - self._last_progress > self._silence_limit:
                self._expiry = f"the board has been silent for {self._silence_limit:g} s"
            elif now > self._deadline:
                self._expiry = "the board did not finish a request by its deadline"
            if self._expiry:
                self._link.abort()
                return
