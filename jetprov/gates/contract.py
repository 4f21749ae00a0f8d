"""The one contract of all gates: typed arguments, and a measurement that is never a pass by default."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field, model_validator

from jetprov.argument_types import AbsolutePath, ContainerName, ImageName, UnitName
from jetprov.errors import JetprovError, NotInstalled
from jetprov.facts.in_container import Place
from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.jetson.facts import JetsonFacts
from jetprov.parsing.arguments import Arguments, OneOrMany, Word
from jetprov.remote.reader import Reader
from jetprov.report.model import GateStatus

# Tells a container from a unit, among what is paused.
PAUSED_CONTAINER = "container:"


class GateArguments(Arguments):
    name: Word = Field(description="What the report calls it. A later gate of the same name replaces it.")
    type: str = Field(description="The kind of gate.")
    optional: bool = Field(False, description="Warn, instead of failing, when it cannot be measured.")
    pause_services: OneOrMany[UnitName] = Field([], description="Units to stop while gates are measured.")
    pause_containers: OneOrMany[ContainerName] = Field([], description="Containers to stop meanwhile.")
    timeout: float = Field(300, gt=0, le=86400, description="Seconds after which the probe has failed.")
    become: bool = Field(True, description="Run the probe through sudo, instead of as the SSH login.")
    become_user: Word | None = Field(None, description="The user to run the probe as. By default, root.")

    @property
    def pauses(self) -> list[str]:
        return [*self.pause_services, *(PAUSED_CONTAINER + name for name in self.pause_containers)]

    @property
    def place(self) -> Place | None:
        """Where the probe's programs run, if not on the board itself."""
        return None


class PlacedArguments(GateArguments):
    """Of a gate that runs the user's software, which may be in a container."""

    image: ImageName | None = Field(
        None, description="Run the probe in a throw-away container of this image."
    )
    container: ContainerName | None = Field(
        None, description="Likewise, with the image, mounts, user and environment of this container."
    )
    mounts: OneOrMany[AbsolutePath] = Field(
        [], description="More paths of the board that the probe can read there."
    )

    @model_validator(mode="after")
    def _has_a_place(self) -> "PlacedArguments":
        if self.mounts and not (self.image or self.container):
            raise ValueError("'mounts' needs 'image' or 'container'")
        return self

    @property
    def files(self) -> list[str]:
        """What the probe reads. A bare image gets those of them that the board has."""
        return []

    @property
    def place(self) -> Place | None:
        own = [] if self.container else [path for path in self.files if path.startswith("/")]
        return (
            Place(self.image, self.container, (*own, *self.mounts)) if self.image or self.container else None
        )


ArgumentsT = TypeVar("ArgumentsT", bound=GateArguments)


@dataclass(frozen=True)
class Measurement:
    status: GateStatus
    measured: float | None = None
    message: str = ""
    remedy: str = ""
    # The other figures that the probe took, and the conditions that it ran under.
    details: Mapping[str, Any] = field(default_factory=dict)
    # What the probe printed.
    output: str = ""
    # Where the limit is not the gate's own, as when it follows from a baseline.
    limit: float | None = None
    # It failed only because what it measures is not installed, which a later task may change.
    missing: bool = False

    @classmethod
    def of_error(cls, error: JetprovError) -> "Measurement":
        """For a probe that raised."""
        status: GateStatus = "not_measured" if isinstance(error, Skipped) else "failed"
        return cls(status, None, error.message, error.remedy, missing=isinstance(error, NotInstalled))


class Gate(ABC, Generic[ArgumentsT]):
    name: ClassVar[str]
    Arguments: ClassVar[type[GateArguments]]
    # Another gate's run of the same engine will do for it, so it is measured after the others.
    borrows: ClassVar[bool] = False
    # It measures the running workload, so the services that other gates pause are started for it.
    needs_workload: ClassVar[bool] = False

    def __init__(self, arguments: ArgumentsT) -> None:
        self.arguments = arguments

    @property
    @abstractmethod
    def limit(self) -> float | None: ...

    @abstractmethod
    def measure(self, board: Reader, jetson: JetsonFacts | None) -> Measurement:
        """An error that this raises counts as a failed measurement."""

    def probe(self, bench: ProbeContext) -> Measurement:
        """What the engine calls."""
        return self.measure(bench.board, bench.jetson)

    @property
    def baseline_subject(self) -> str | None:
        """What is measured, for a gate that keeps a baseline: that is its `details["figures"]`."""
        return None

    def got_worse(self, earlier: Measurement, later: Measurement) -> bool:
        """Between two failed measurements."""
        return False


class BenchGate(Gate[ArgumentsT]):
    """A gate that shares runs, has a baseline, or wants its output kept when it raises."""

    @abstractmethod
    def probe(self, bench: ProbeContext) -> Measurement:
        """`Skipped` counts as not measured, and any other error as failed."""

    def measure(self, board: Reader, jetson: JetsonFacts | None) -> Measurement:
        return self.probe(ProbeContext(board, jetson, self.arguments.timeout, place=self.arguments.place))


AnyGate = Gate[Any]
