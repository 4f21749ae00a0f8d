"""The power mode and the clocks, as the hardware has them. Reading them writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from jetprov.errors import JetprovError, UnreadableOutput, excerpt
from jetprov.jetson import clocks, nvpmodel
from jetprov.jetson.nvpmodel import STATE, USUAL_CONF
from jetprov.remote.reader import Reader
from jetprov.remote.reads import NOT_FOUND, Query

_SERVICE_FAILED = "nvpmodel.service has failed"
_NOT_ROOT = 13
_NEXT_ANSWER = "\n== "

# A query can write: on r32 the fan's profile, and on any release the conf's name where none is recorded.
# So root then asks in a mount namespace, with a read-only sysfs and a scratch copy of nvpmodel's state.
_ISOLATED = f"""
status=$(cat {STATE}/status 2>/dev/null)
mount -n -o remount,bind,ro /sys && mount -n -t tmpfs scratch {STATE} || exit
printf %s "$1" >{STATE}/conf_file_path
[ -z "$status" ] || printf %s "$status" >{STATE}/status
exec {nvpmodel.PROGRAM} -q --verbose
"""
# It prints the recorded conf, and then an answer for each conf that the mode may have come from.
# The tables that the ceilings snap to come along, which saves a round trip.
_QUERY_MODE = rf"""
[ -x {nvpmodel.PROGRAM} ] || exit {NOT_FOUND}
ask() {{
    said=$("$@" 2>&1)
    printf '== %s\n' "$said"
    printf '%s\n' "$said" | sed -n 's|.*ARG MAX_FREQ: PATH \(.*\)/[^/]*: REAL_VAL.*|\1|p' | sort -u |
        while read -r folder; do grep -Hs . "$folder"/*available_frequencies; done
}}
read -r recorded 2>/dev/null <{STATE}/conf_file_path
printf '%s\n' "$recorded"
if [ -w {STATE} ] && {{ [ "$recorded" != {USUAL_CONF} ] || [ -w {nvpmodel.FAN_PROFILE} ]; }}; then
    ask unshare --mount sh -c "$1" sh {USUAL_CONF}
    [ "$recorded" = {USUAL_CONF} ] || [ ! -f "$recorded" ] || ask unshare --mount sh -c "$1" sh "$recorded"
else
    ask {nvpmodel.PROGRAM} -q --verbose
fi
exit 0
"""
# `jetson_clocks --show` reads the same files. But it starts some 170 processes, and it writes.
_QUERY_CLOCKS = f"""
[ -x {clocks.PROGRAM} ] || exit {NOT_FOUND}
[ -w /sys/devices/system/cpu/cpu0/cpufreq/scaling_min_freq ] || [ "$(id -u)" = 0 ] || exit {_NOT_ROOT}
grep -Hs . {" ".join(clocks.FILES)}
exit 0
"""


@dataclass(frozen=True)
class ModeState:
    saved: nvpmodel.SavedMode | None
    # Why the saved mode cannot be believed. Empty when it is live.
    doubts: Sequence[str]
    # A conf that nvpmodel has recorded and the board does not run. Any `-f FILE` records FILE.
    stray_conf: str | None = None

    @property
    def service_failed(self) -> bool:
        return _SERVICE_FAILED in self.doubts

    @property
    def live_name(self) -> str | None:
        return self.saved.name if self.saved and not self.doubts else None

    @property
    def conf_path(self) -> str:
        return (self.saved and self.saved.conf_file) or USUAL_CONF


class PowerSurvey:
    """Asks at once and parses on demand, so that it shares a round trip with other reads."""

    def __init__(self, reader: Reader) -> None:
        self._mode = reader.ask(Query(["sh", "-c", _QUERY_MODE, "sh", _ISOLATED], timeout=30))
        self._service = reader.ask(Query(["systemctl", "is-failed", "nvpmodel.service"], timeout=30))
        self._clocks = reader.ask(Query(["sh", "-c", _QUERY_CLOCKS], timeout=30))

    def mode(self) -> ModeState:
        """By the conf that a boot uses, unless the hardware agrees only with the recorded one."""
        if self._mode.value.code == NOT_FOUND:
            raise JetprovError(f"{nvpmodel.PROGRAM} is not installed")
        recorded, *answers = self._mode.value.answer("nvpmodel -q").split(_NEXT_ANSWER)
        if not answers:
            raise UnreadableOutput("nvpmodel -q", recorded)
        states = [_judged(answer) for answer in answers]
        state = min(states, key=lambda one: (not one.saved, not one.live_name))
        if not state.saved and nvpmodel.refused_conf(answers[0]) == USUAL_CONF:
            raise JetprovError(
                f"nvpmodel cannot read {USUAL_CONF}: {excerpt(answers[0])}",
                "Link it to this module's conf in /etc/nvpmodel.",
            )
        # The service is a oneshot: "inactive" is healthy.
        failed = [_SERVICE_FAILED] if state.saved and self._service.value.ok else []
        stray = recorded if recorded not in ("", state.conf_path) else None
        return replace(state, doubts=[*state.doubts, *failed], stray_conf=stray)

    def clocks(self) -> clocks.Clocks:
        if self._clocks.value.code == NOT_FOUND:
            raise JetprovError(f"{clocks.PROGRAM} is not installed")
        if self._clocks.value.code == _NOT_ROOT:
            raise JetprovError("only root can read the clocks", "Add 'become: true'.")
        return clocks.parse_files(self._clocks.value.answer("reading the clocks"))


def _judged(output: str) -> ModeState:
    if conf := nvpmodel.refused_conf(output):
        return ModeState(None, [f"nvpmodel cannot read {conf}, the conf that it was last given"])
    saved = nvpmodel.parse_query(output)
    if saved is None:
        return ModeState(None, [nvpmodel.NONE_SAVED])
    rows = (line.rpartition(":") for line in output.splitlines() if line.startswith("/"))
    tables = {path: nvpmodel.parse_frequency_table(table) for path, _, table in rows}
    return ModeState(saved, nvpmodel.disagreements(saved, tables))
