"""The link to a program that has started."""

from contextlib import suppress

from jetprov.transport.deadline import in_background, within
from jetprov.transport.link import LinkLost, one_line
from jetprov.transport.process import CHUNK, Machine, Process

_GRACE_SECONDS = 2.0
_STDERR_TAIL = 500


class Pipe:
    def __init__(self, machine: Machine, process: Process) -> None:
        self._machine = machine
        self._process = process
        self._aborted = False
        self._stderr = b""
        # Unread stderr would fill the channel's window and stall stdout.
        self._stderr_reader = in_background(self._keep_stderr_tail)

    def read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = self._process.receive(min(size - len(data), 32 * CHUNK))
            if not chunk or self._aborted:
                raise self._lost()
            data += chunk
        return bytes(data)

    def write(self, data: bytes) -> None:
        try:
            for start in range(0, len(data), CHUNK):
                self._process.send(data[start : start + CHUNK])
        except OSError:
            raise self._lost() from None
        if self._aborted:
            raise self._lost()

    def abort(self) -> None:
        self._aborted = True
        self._machine.cut()

    def close(self) -> None:
        def finish() -> None:
            self._process.send_eof()
            self._process.exit_status(_GRACE_SECONDS)

        if not self._aborted:
            with suppress(TimeoutError):
                within(_GRACE_SECONDS, finish)
        self.abort()

    def _keep_stderr_tail(self) -> None:
        while chunk := self._process.receive_stderr():
            self._stderr = (self._stderr + chunk)[-_STDERR_TAIL:]

    def _lost(self) -> LinkLost:
        if not self._aborted:
            self._stderr_reader.join(_GRACE_SECONDS)
        last_words = one_line(self._stderr)
        return LinkLost(
            "unreachable, outcome unknown: the link was lost"
            + (f"; the program's last words: {last_words}" if last_words else ""),
            "Check its power and network, then run again.",
        )
