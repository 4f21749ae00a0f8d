"""`ping`: does the board answer?"""

from pydantic import Field

from jetprov.modules.contract import Change, Module, Situation
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Stat


class PingArguments(Arguments):
    data: Word = Field("pong", description="What the result's `ping` holds.")


class Ping(Module[PingArguments, None]):
    """Makes one round trip to the board."""

    name = "ping"
    Arguments = PingArguments

    def observe(self, board: Reader, situation: Situation) -> None:
        board.get(Stat("/"))

    def diff(self, state: None, situation: Situation) -> Change:
        return Change(result={"ping": self.arguments.data})
