"""The one contract of all gates: typed arguments, and a measurement that is never a pass by default."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field

from jetprov.argument_types import UnitName
from jetprov.board.reader import Reader
from jetprov.jetson.facts import JetsonFacts
from jetprov.language.schema import Arguments, OneOrMany, Word
from jetprov.report.model import GateStatus


class GateArguments(Arguments):
    name: Word = Field(description="What the report calls it. A later gate of the same name replaces it.")
    type: str = Field(description="The kind of gate.")
    optional: bool = Field(False, description="Warn, instead of failing, when it cannot be measured.")
    pause_services: OneOrMany[UnitName] = Field([], description="Units to stop while gates are measured.")
    timeout: float = Field(300, gt=0, le=86400, description="Seconds after which the probe has failed.")
    become: bool = Field(True, description="Run the probe through sudo, instead of as the SSH login.")
    become_user: Word | None = Field(None, description="The user to run the probe as. By default, root.")


ArgumentsT = TypeVar("ArgumentsT", bound=GateArguments)


@dataclass(frozen=True)
class Measurement:
    status: GateStatus
    measured: float | None = None
    message: str = ""
    remedy: str = ""


class Gate(ABC, Generic[ArgumentsT]):
    name: ClassVar[str]
    Arguments: ClassVar[type[GateArguments]]

    def __init__(self, arguments: ArgumentsT) -> None:
        self.arguments = arguments

    @property
    @abstractmethod
    def limit(self) -> float | None: ...

    @abstractmethod
    def measure(self, board: Reader, jetson: JetsonFacts | None) -> Measurement:
        """An error that this raises counts as a failed measurement."""

    def got_worse(self, earlier: Measurement, later: Measurement) -> bool:
        """Between two failed measurements."""
        return False


AnyGate = Gate[Any]
