"""A module: it observes, and says what would change. jetprov does the plan, the journal and the undo."""

from pydantic import Field

from jetprov.plugin import Arguments, Change, Content, Module, Reader, ReadText, Restore, Situation, Write


class ExposureArguments(Arguments):
    microseconds: int = Field(gt=0, description="The exposure time.")
    path: str = Field("/etc/camera-exposure", description="The file that the camera's service reads.")


class CameraExposure(Module[ExposureArguments, str | None]):
    """Sets the camera's exposure time."""

    name = "camera_exposure"
    Arguments = ExposureArguments

    def observe(self, board: Reader, situation: Situation) -> str | None:
        return board.get(ReadText(self.arguments.path))

    def diff(self, state: str | None, situation: Situation) -> Change:
        path, wanted = self.arguments.path, f"{self.arguments.microseconds}\n"
        if state == wanted:
            return Change()
        return Change(
            before={"microseconds": state and state.strip()},
            after={"microseconds": wanted.strip()},
            steps=[Write(path, Content.of(wanted))],
            undo=[Restore(path)],
        )
