"""`meta`: acts on the run itself."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field

from jetprov.modules.control._base import Control, Steering
from jetprov.parsing.arguments import Arguments


class MetaArguments(Arguments):
    free_form: ClassVar[str | None] = "action"

    action: Literal["noop", "end_host", "end_batch", "end_play", "reset_connection", "clear_facts"] = Field(
        description="Written as `meta: ACTION`. There is also `flush_handlers`."
    )


class Meta(Control[MetaArguments]):
    """Ends the play early, logs in anew, or forgets the facts that modules have added."""

    name = "meta"
    reads_ahead = False
    Arguments = MetaArguments

    def steer(self, run: Steering) -> Mapping[str, object]:
        action = self.arguments.action
        if action == "reset_connection":
            run.reconnect()
        elif action == "clear_facts":
            run.forget_facts()
        return {"ends": action.removeprefix("end_")} if action.startswith("end_") else {}
