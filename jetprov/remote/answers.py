"""What any answer of the agent must be like, before the controller acts on it."""

from typing import Any

from pydantic import BaseModel, NonNegativeInt

from jetprov.errors import UnreadableOutput
from jetprov.remote.reads import Outcome
from jetprov.remote.session import Answer, Request


class _Failure(BaseModel, strict=True):
    error: str
    errno: int | None = None
    # Of a replay: the step that failed, and its number.
    step: dict[str, Any] = {}
    index: NonNegativeInt = 0


class _Prompt(BaseModel):
    text: str
    answer: str


class _Program(BaseModel):
    argv: list[str]
    label: str | None
    reboot_prompt: _Prompt | None


def require_sound(request: Request, answer: Answer) -> None:
    try:
        sound = _is_sound_failure(request, answer) if "error" in answer else _is_sound_value(request, answer)
    except (KeyError, ValueError):
        sound = False
    if not sound:
        raise UnreadableOutput(f"the board's answer to '{request['verb']}'", str(answer))


def _is_sound_value(request: Request, answer: Answer) -> bool:
    value = answer["value"]
    # A program that must succeed, and did not, is answered with an error.
    return request["verb"] != "run" or Outcome.model_validate(value).ok or not request["check"]


def _is_sound_failure(request: Request, answer: Answer) -> bool:
    failure = _Failure.model_validate(answer)
    if "outcome" in answer:
        Outcome.model_validate(answer["outcome"])
        if request["verb"] != "run":
            _Program.model_validate(failure.step)
    # A replay goes on after the step that asked for a reboot. One that went back would reboot for ever.
    return not failure.step or answer["index"] >= (request.get("start") or 0)
