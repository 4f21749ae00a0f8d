"""systemd units: how they are, and the program that changes them."""

from dataclasses import dataclass

from jetprov.errors import UnreadableOutput
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query
from jetprov.remote.steps import Run

_PROPERTIES = ("LoadState", "ActiveState", "UnitFileState")
_JOB_SECONDS = 600.0


@dataclass(frozen=True)
class Unit:
    load_state: str
    active_state: str
    file_state: str

    @property
    def exists(self) -> bool:
        return self.load_state != "not-found"

    @property
    def running(self) -> bool:
        return self.active_state in ("active", "activating", "reloading")


class UnitSurvey:
    def __init__(self, reader: Reader, name: str) -> None:
        self._shown = reader.ask(
            Query(["systemctl", "show", f"--property={','.join(_PROPERTIES)}", "--", name])
        )

    def unit(self) -> Unit:
        text = self._shown.value.answer("systemctl show")
        fields = {key: value for key, _, value in (line.partition("=") for line in text.splitlines())}
        if "LoadState" not in fields or "ActiveState" not in fields:
            raise UnreadableOutput("systemctl show", text)
        return Unit(fields["LoadState"], fields["ActiveState"], fields.get("UnitFileState", ""))


def systemctl(*words: str, check: bool = True) -> Run:
    return Run(["systemctl", *words], timeout=_JOB_SECONDS, check=check)
