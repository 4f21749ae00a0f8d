"""`debug`: a message in the report."""

import re
from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field, JsonValue, model_validator

from jetprov.modules.contract import Change, Sources
from jetprov.modules.control._base import Control, Steering, Untouched
from jetprov.parsing.arguments import Arguments
from jetprov.playbook.model import Expression
from jetprov.templating.scope import UndefinedVariable

_VARIABLE = re.compile(r"""\w+(\.\w+|\[(-?\d+|'[\w .-]*'|"[\w .-]*")\])*""")


class DebugArguments(Arguments):
    expressions: ClassVar = ("var",)

    msg: JsonValue = Field("Hello world!", description="What to show.")
    var: Untouched = Field(
        None, description="An expression to show instead, such as `result.stdout_lines[0]`."
    )
    verbosity: int = Field(0, ge=0, description="Skip the task unless `-v` is given this many times.")

    @model_validator(mode="after")
    def _one_subject(self) -> "DebugArguments":
        if "msg" in self.model_fields_set and self.var is not None:
            raise ValueError("give either 'msg' or 'var'")
        # A name can come from a board's output, which must never be evaluated.
        if (
            self.var is not None
            and not isinstance(self.var, Expression)
            and not _VARIABLE.fullmatch(str(self.var))
        ):
            raise ValueError("a template in 'var' must give a variable's name; show a value with 'msg'")
        return self


class Debug(Control[DebugArguments]):
    """Shows a message, such as a registered result."""

    name = "debug"
    Arguments = DebugArguments

    def __init__(self, arguments: DebugArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._shown, self._result = str(arguments.msg), dict[str, object](msg=arguments.msg)
        if arguments.var is not None:
            try:
                value = sources.evaluate(str(arguments.var))
            except UndefinedVariable as error:
                value = f"not defined ({error.message})"
            self._shown = f"{arguments.var}: {value}"
            self._result = {"msg": self._shown, str(arguments.var): value}

    def outcome(self) -> Change:
        return Change(message=self._shown, result=self._result)

    def steer(self, run: Steering) -> Mapping[str, object]:
        return {"skipped": True} if self.arguments.verbosity > run.verbosity else {}
