"""The pipe to a running program, and the ways in which getting or using one fails."""

from typing import Protocol

from jetprov.errors import JetprovError, ReportedError, excerpt


class Unreachable(ReportedError):
    """Could not connect or log in."""


class HostKeyRefused(Unreachable):
    """The host key is unknown, changed or revoked: retrying will not help."""


class LoginRefused(Unreachable):
    """The board answers, and takes none of the keys or passwords."""


class LinkLost(Unreachable):
    """The link ended while the program ran, so nobody knows how far it got."""


class StartFailed(JetprovError):
    """Logged in, but the program could not be started."""


class Link(Protocol):
    def read(self, size: int) -> bytes:
        """Block until exactly `size` bytes have come, or raise LinkLost."""

    def write(self, data: bytes) -> None:
        """Block until all of `data` is sent, or raise LinkLost."""

    def abort(self) -> None:
        """From any thread: make every read and write, blocked or yet to come, raise LinkLost."""

    def close(self) -> None:
        """Send EOF, give the program a moment to end, and disconnect. Never hangs, never raises."""


def one_line(output: bytes) -> str:
    """Another program's words, fit for a one-line message."""
    return excerpt(" ".join(output.decode(errors="replace").split()))
