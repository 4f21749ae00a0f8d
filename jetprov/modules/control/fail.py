"""`fail`: stops a host with a message."""

from pydantic import Field, JsonValue

from jetprov.modules.contract import Change
from jetprov.modules.control._base import Control
from jetprov.parsing.arguments import Arguments


class FailArguments(Arguments):
    msg: JsonValue = Field("the playbook says to fail here", description="The reason.")


class Fail(Control[FailArguments]):
    """Fails, usually under a `when`."""

    name = "fail"
    Arguments = FailArguments

    def outcome(self) -> Change:
        return Change(result={"failed": True, "msg": self.arguments.msg})
