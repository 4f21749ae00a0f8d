"""Extra work on a board's open connection, for commands that need more than the plays."""

from collections.abc import Callable

from jetprov.engine.board import Board
from jetprov.engine.stop import BoardStops
from jetprov.remote.reader import Reader
from jetprov.remote.session import Greeting
from jetprov.transport.link import Unreachable


class HostHooks:
    """One for each board, called from that board's thread. This one does nothing."""

    def ask(self, reader: Reader, greeting: Greeting) -> None:
        """What is asked here, and looked at only later, shares the round trip of the board's facts."""

    def connected(self, board: Board) -> None:
        """Before the first task, when the board's facts and the answers to `ask` are there."""

    def lost(self, error: Unreachable) -> None:
        """The board cannot be reached, or no longer."""

    def finish(self, board: Board, ending: BoardStops) -> None:
        """After the plays, however they ended, unless the link is lost. `board.report` may be added to."""


# Gives the companion of a host, by its name.
HookFactory = Callable[[str], HostHooks]


def no_hooks(host: str) -> HostHooks:
    return HostHooks()
