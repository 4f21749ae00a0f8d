"""The running containers, as an audit sees them."""

from pydantic import BaseModel, ValidationError

from jetprov.errors import UnreadableOutput
from jetprov.facts.onboard_calls import Call
from jetprov.remote.reader import Reader
from jetprov.tensorrt.releases import Release, release_of


class RunningContainer(BaseModel, frozen=True):
    name: str
    image: str
    # The board's paths.
    mounts: list[str] = []
    # The versions that it holds. Only root can see them.
    tensorrt: list[str] = []
    # The release that its image was built for, and what says so.
    l4t: tuple[str, str] | None = None

    @property
    def release(self) -> Release | None:
        return max(map(release_of, self.tensorrt))[:3] if self.tensorrt else None

    def sees(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{mount}/") for mount in self.mounts)


class DockerCensus(BaseModel, frozen=True):
    containers: list[RunningContainer] = []
    # Libraries that NVIDIA's runtime is told to mount, and that the board lacks.
    absent: list[str] = []


class DockerSurvey:
    def __init__(self, reader: Reader) -> None:
        self._said = reader.ask(Call("docker_census.take", [], "ask Docker"))

    def census(self) -> DockerCensus | None:
        """None where no Docker runs."""
        try:
            return None if self._said.value is None else DockerCensus.model_validate(self._said.value)
        except ValidationError:
            raise UnreadableOutput("the list of containers", str(self._said.value)) from None
