"""What starting a program needs from a machine, remote or local."""

from typing import Protocol

CHUNK = 32 * 1024  # one SSH packet; paramiko copies the rest of a larger buffer after each
# What paramiko really fits in one. A full CHUNK takes a second packet for the rest.
PACKET = CHUNK - 64


class Process(Protocol):
    def receive(self, limit: int) -> bytes:
        """Some of stdout; nothing at its end or on a broken link."""

    def receive_stderr(self) -> bytes: ...

    def send(self, data: bytes) -> None:
        """Raises OSError on a broken link."""

    def send_eof(self) -> None: ...

    def exit_status(self, timeout: float) -> int | None:
        """None if it still runs, was killed, or the link broke first."""


class Machine(Protocol):
    def spawn(self, command: str) -> Process:
        """Run a shell command with no terminal."""

    def cut(self) -> None:
        """Disconnect at once and wake every blocked call. The processes see EOF."""
