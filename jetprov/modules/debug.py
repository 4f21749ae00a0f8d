"""`debug`: a message in the report."""

import re

from pydantic import Field, JsonValue, model_validator

from jetprov.board.reader import Reader
from jetprov.language.schema import Arguments
from jetprov.modules.contract import Change, Module, Situation, Sources

_VARIABLE = re.compile(r"""\w+(\.\w+|\[(-?\d+|'[\w .-]*'|"[\w .-]*")\])*""")


class DebugArguments(Arguments):
    msg: JsonValue = Field(None, description="What to show.")
    var: str | None = Field(None, description="A variable to show instead, such as `result.stdout_lines[0]`.")

    @model_validator(mode="after")
    def _one_subject(self) -> "DebugArguments":
        if ("msg" in self.model_fields_set) == (self.var is not None):
            raise ValueError("give either 'msg' or 'var'")
        # A name can come from a board's output, which must never be evaluated.
        if self.var is not None and not _VARIABLE.fullmatch(self.var):
            raise ValueError("'var' takes a variable's name; put an expression in 'msg', between {{ }}")
        return self


class Debug(Module[DebugArguments, None]):
    """Shows a message, such as a registered result."""

    name = "debug"
    Arguments = DebugArguments

    def __init__(self, arguments: DebugArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._shown = (
            f"{arguments.var}: {sources.evaluate(arguments.var)}" if arguments.var else str(arguments.msg)
        )

    def observe(self, board: Reader, situation: Situation) -> None:
        return None

    def diff(self, state: None, situation: Situation) -> Change:
        return Change(message=self._shown, result={"msg": self._shown})
