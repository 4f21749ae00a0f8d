"""`pause`: waits for a time, or for the operator."""

from collections.abc import Mapping

from pydantic import Field, model_validator

from jetprov.modules.control._base import Control, Steering
from jetprov.parsing.arguments import Arguments, Word


class PauseArguments(Arguments):
    seconds: float | None = Field(None, ge=0, description="How long to wait.")
    minutes: float | None = Field(None, ge=0, description="The same in minutes.")
    prompt: Word = Field(
        "Press Enter to go on", description="With no time: the question, asked once for all hosts."
    )
    echo: bool = Field(True, description="Show what is typed.")

    @model_validator(mode="after")
    def _one_time(self) -> "PauseArguments":
        if self.seconds is not None and self.minutes is not None:
            raise ValueError("give either 'seconds' or 'minutes'")
        return self


class Pause(Control[PauseArguments]):
    """Waits. The answer to a prompt is the result's `user_input`; without a terminal it is empty."""

    name = "pause"
    reads_ahead = False
    Arguments = PauseArguments

    def steer(self, run: Steering) -> Mapping[str, object]:
        wanted = self.arguments
        if wanted.seconds is None and wanted.minutes is None:
            return {"user_input": run.ask(wanted.prompt, wanted.echo)}
        run.sleep(wanted.seconds or 60 * (wanted.minutes or 0))
        return {"user_input": ""}
