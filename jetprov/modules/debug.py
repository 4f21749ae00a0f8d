"""`debug`: a message in the report."""

from pydantic import Field, JsonValue

from jetprov.board.reader import Reader
from jetprov.language.schema import Arguments
from jetprov.modules.contract import Change, Module, Situation


class DebugArguments(Arguments):
    msg: JsonValue = Field(description="What to show.")


class Debug(Module[DebugArguments, None]):
    """Shows a message, such as a registered result."""

    name = "debug"
    Arguments = DebugArguments

    def observe(self, board: Reader, situation: Situation) -> None:
        return None

    def diff(self, state: None, situation: Situation) -> Change:
        return Change(message=str(self.arguments.msg), result={"msg": self.arguments.msg})
