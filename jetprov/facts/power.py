"""The power mode and the clocks, as the hardware has them."""

from collections.abc import Sequence
from dataclasses import dataclass

from jetprov.errors import JetprovError
from jetprov.jetson import clocks, nvpmodel
from jetprov.remote.reader import Reader
from jetprov.remote.reads import NOT_FOUND, Query

_SERVICE_FAILED = "nvpmodel.service has failed"

# The tables that the ceilings snap to come along, which saves a round trip.
_QUERY_MODE = rf"""
[ -x {nvpmodel.PROGRAM} ] || exit {NOT_FOUND}
said=$({nvpmodel.PROGRAM} -q --verbose 2>&1)
printf '%s\n' "$said"
printf '%s\n' "$said" | sed -n 's|.*ARG MAX_FREQ: PATH \(.*\)/[^/]*: REAL_VAL.*|\1|p' | sort -u |
    while read -r folder; do grep -Hs . "$folder"/*available_frequencies; done
exit 0
"""


@dataclass(frozen=True)
class ModeState:
    saved: nvpmodel.SavedMode | None
    # Why the saved mode cannot be believed. Empty when it is live.
    doubts: Sequence[str]

    @property
    def service_failed(self) -> bool:
        return _SERVICE_FAILED in self.doubts

    @property
    def live_name(self) -> str | None:
        return self.saved.name if self.saved and not self.doubts else None


class PowerSurvey:
    """Asks at once and parses on demand, so that it shares a round trip with other reads."""

    def __init__(self, reader: Reader) -> None:
        self._mode = reader.ask(Query(["sh", "-c", _QUERY_MODE], timeout=30))
        self._service = reader.ask(Query(["systemctl", "is-failed", "nvpmodel.service"], timeout=30))
        self._clocks = reader.ask(Query([clocks.PROGRAM, "--show"], timeout=30))

    def mode(self) -> ModeState:
        if self._mode.value.code == NOT_FOUND:
            raise JetprovError(f"{nvpmodel.PROGRAM} is not installed")
        output = self._mode.value.answer("nvpmodel -q")
        saved = nvpmodel.parse_query(output)
        if saved is None:
            return ModeState(None, ["no power mode has been saved"])
        rows = (line.rpartition(":") for line in output.splitlines() if line.startswith("/"))
        doubts = nvpmodel.disagreements(
            saved, {path: nvpmodel.parse_frequency_table(t) for path, _, t in rows}
        )
        # The service is a oneshot: "inactive" is healthy.
        if self._service.value.ok:
            doubts.append(_SERVICE_FAILED)
        return ModeState(saved, doubts)

    def clocks(self) -> clocks.Clocks:
        if self._clocks.value.code == NOT_FOUND:
            raise JetprovError(f"{clocks.PROGRAM} is not installed")
        return clocks.parse_show(self._clocks.value.output)
