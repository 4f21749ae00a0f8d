"""A gate: it is measured before and after each change, and a change that breaks it is undone."""

from pydantic import Field

from jetprov.plugin import Gate, GateArguments, Glob, JetsonFacts, Measurement, Reader


class CamerasArguments(GateArguments):
    min: int = Field(ge=1, description="The fewest cameras.")


class Cameras(Gate[CamerasArguments]):
    """Counts the video devices."""

    name = "cameras"
    Arguments = CamerasArguments

    @property
    def limit(self) -> float:
        return self.arguments.min

    def measure(self, board: Reader, jetson: JetsonFacts | None) -> Measurement:
        count = len(board.get(Glob("/dev/video[0-9]*")))
        return Measurement("passed" if count >= self.limit else "failed", count, f"cameras found: {count}")
