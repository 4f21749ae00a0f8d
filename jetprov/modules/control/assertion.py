"""`assert`: fails unless conditions hold. Python keeps the word itself from being a file's name."""

from typing import ClassVar

from pydantic import AliasChoices, Field, JsonValue

from jetprov.errors import InputError
from jetprov.modules.contract import Change, Sources
from jetprov.modules.control._base import Control, Untouched
from jetprov.parsing.arguments import Arguments, OneOrMany
from jetprov.parsing.values import kind_of
from jetprov.playbook.model import Expression


class AssertArguments(Arguments):
    expressions: ClassVar = ("that",)

    that: OneOrMany[Untouched] = Field(description="Conditions, as `when` takes them.")
    fail_msg: JsonValue = Field(
        None, validation_alias=AliasChoices("fail_msg", "msg"), description="What to say when one is false."
    )
    success_msg: JsonValue = Field(None, description="What to say when all hold.")
    quiet: bool = Field(False, description="Leave out `success_msg`.")


class Assert(Control[AssertArguments]):
    """Fails unless all the conditions hold."""

    name = "assert"
    Arguments = AssertArguments

    def __init__(self, arguments: AssertArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._broken = next((str(one) for one in arguments.that if not _holds(one, sources)), None)

    def outcome(self) -> Change:
        wanted = self.arguments
        if self._broken is None:
            shown = "" if wanted.quiet else str(wanted.success_msg or "")
            return Change(message=shown, result={"msg": wanted.success_msg or "all conditions hold"})
        reason = wanted.fail_msg or f"this does not hold: {self._broken}"
        return Change(
            result={"failed": True, "msg": reason, "assertion": self._broken, "evaluated_to": False}
        )


def _holds(condition: object, sources: Sources) -> bool:
    value = sources.evaluate(condition) if isinstance(condition, Expression) else condition
    if not isinstance(value, bool):
        remedy = "Compare it with something, and write the condition without {{ }}."
        raise InputError(
            f"the condition gives {kind_of(value)}, not true or false", sources.origin_of("that"), remedy
        )
    return value
