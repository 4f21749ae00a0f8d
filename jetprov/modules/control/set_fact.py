"""`set_fact`: variables for the rest of a host's run."""

from pydantic import ConfigDict, Field, model_validator

from jetprov.modules.contract import Change
from jetprov.modules.control._base import Control
from jetprov.parsing.arguments import Arguments


class SetFactArguments(Arguments):
    model_config = ConfigDict(extra="allow")

    cacheable: bool = Field(False, description="Accepted; facts are never kept from run to run.")

    @model_validator(mode="after")
    def _names(self) -> "SetFactArguments":
        for name in self.model_extra or ():
            if not name.isidentifier() and "{{" not in name:
                raise ValueError(f"'{name}' cannot be the name of a variable; use letters, digits and '_'")
        return self


class SetFact(Control[SetFactArguments]):
    """Sets variables for this host, for the rest of the run. Every other argument is one of them."""

    name = "set_fact"
    Arguments = SetFactArguments

    def outcome(self) -> Change:
        return Change(result={"ansible_facts": dict(self.arguments.model_extra or {})})
