"""What the modules that only steer a run have in common: they neither read nor change a board."""

from collections.abc import Mapping
from typing import Annotated, Protocol

from pydantic import PlainValidator

from jetprov.modules.contract import ArgumentsT, Change, Module, Situation
from jetprov.remote.reader import Reader

# Taken as it is, since only its type tells an expression that the user wrote from text that a board gave.
Untouched = Annotated[object, PlainValidator(lambda value: value)]


class Steering(Protocol):
    """What they may ask of the engine. A plan neither waits, asks nor reconnects."""

    verbosity: int

    def sleep(self, seconds: float) -> None: ...

    def ask(self, question: str, echo: bool) -> str: ...

    def gather_facts(self) -> Mapping[str, object]: ...

    def forget_facts(self) -> None: ...

    def reconnect(self) -> None: ...


class Control(Module[ArgumentsT, None]):
    def observe(self, board: Reader, situation: Situation) -> None:
        return None

    def diff(self, state: None, situation: Situation) -> Change:
        return self.outcome()

    def outcome(self) -> Change:
        return Change()

    def steer(self, run: Steering) -> Mapping[str, object]:
        """More for `register`."""
        return {}
