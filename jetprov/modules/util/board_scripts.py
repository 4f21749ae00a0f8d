"""Calls of the programs in `onboard/`, and the scratch folders that they work in."""

import posixpath
import secrets
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from jetprov.errors import UnreadableOutput
from jetprov.facts.onboard_calls import PROGRAM, Call
from jetprov.modules.contract import Change
from jetprov.remote.reads import Outcome
from jetprov.remote.session import Request
from jetprov.remote.steps import Attributes, MakeFolder, Remove, Run

T = TypeVar("T")

# For a large download over a slow link.
LONGEST_SECONDS = 24 * 3600.0


@dataclass(frozen=True)
class Errand(Call):
    """Its arguments go to standard input, so that no secret is on a command line."""

    package = "jetprov.modules.onboard"

    def request(self) -> Request:
        # Too costly to run on a guess.
        return {**super().request(), "live": True}

    def step(self, *, check: bool = False) -> Run:
        environment = {**self.environment, "LC_ALL": "C.UTF-8"}
        label = f"cannot {self.doing}: python3"
        return Run(PROGRAM, self.timeout, self.stdin, "/", environment, check=check, label=label)

    def answer(self, outcome: Outcome) -> Any:
        return self.parse(outcome.model_dump())


def understood(kind: type[T], answer: object, what: str) -> T:
    try:
        return TypeAdapter(kind).validate_python(answer)
    except ValidationError:
        raise UnreadableOutput(what, str(answer)) from None


class Scratch:
    """A private folder on the board. Nobody can guess its name, and making it fails if it exists."""

    def __init__(self, parent: str = "/var/tmp") -> None:
        self.path = posixpath.join(parent, f"jetprov-{secrets.token_hex(12)}")
        self.make = MakeFolder(self.path, Attributes(0o700))
        self.remove = Remove(self.path)

    def cleared_by(self, change: Change) -> Change:
        if not change.steps:
            return change
        return replace(change, steps=[*change.steps, self.remove], undo=[self.remove, *(change.undo or ())])
