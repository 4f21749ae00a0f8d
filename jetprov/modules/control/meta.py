"""`meta`: acts on the run itself."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field

from jetprov.errors import InputError
from jetprov.modules.contract import Change, Sources
from jetprov.modules.control._base import Control, Steering
from jetprov.parsing.arguments import Arguments
from jetprov.playbook.model import ROLE_FLAG


class MetaArguments(Arguments):
    free_form: ClassVar[str | None] = "action"

    action: Literal[
        "noop", "end_host", "end_batch", "end_play", "end_role", "reset_connection", "clear_facts"
    ] = Field(description="Written as `meta: ACTION`. There is also `flush_handlers`.")


class Meta(Control[MetaArguments]):
    """Ends the play or the role early, logs in anew, or forgets the facts that modules have added."""

    name = "meta"
    reads_ahead = False
    Arguments = MetaArguments

    def __init__(self, arguments: MetaArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._result: dict[str, object] = {}
        if arguments.action == "end_role":
            if not (flag := sources.evaluate(f"{ROLE_FLAG} | default('')")):
                raise InputError("end_role belongs among the tasks of a role", sources.origin_of("action"))
            # The role's tasks have this flag among their conditions.
            self._result = {"ansible_facts": {flag: sources.evaluate("_role_begins is undefined")}}

    def outcome(self) -> Change:
        return Change(result=self._result)

    def steer(self, run: Steering) -> Mapping[str, object]:
        action = self.arguments.action
        if action == "reset_connection":
            run.reconnect()
        elif action == "clear_facts":
            run.forget_facts()
        return {"ends": action.removeprefix("end_")} if action.startswith("end_") and not self._result else {}
