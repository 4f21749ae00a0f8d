"""Who uses a DLA core, and whether it has been working."""

import re

from jetprov.errors import UnreadableOutput
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query

# A suspended core is not a free one: an idle process keeps its queues for as long as it holds the node.
_HOLDERS = r"""
find /proc/[0-9]*/fd -lname "/dev/nvhost-ctrl-nvdla$1" 2>/dev/null | cut -d/ -f3 | sort -un |
while read -r pid; do
    unit=$(sed -n 's|.*/\([^/]*\.service\).*|, \1|p' "/proc/$pid/cgroup" 2>/dev/null | head -n 1)
    id=$(sed -n 's|.*docker[-/]\([0-9a-f]\{64\}\).*|\1|p' "/proc/$pid/cgroup" 2>/dev/null | head -n 1)
    [ -z "$id" ] || path=$(docker inspect -f '{{.Name}}' "$id" 2>/dev/null) || path=$id
    [ -z "$id" ] || unit=", the container ${path#/}"
    name=$(cat "/proc/$pid/comm" 2>/dev/null) && echo "$name (pid $pid$unit)"
done
exit 0
"""

# The counter runs while a core is powered: for half a second after any work, and always if something keeps
# it awake. So before a probe, a core's counter counts only once it has been seen to stand still.
_ACTIVITY = r"""
for power in /sys/bus/platform/devices/*.nvdla[0-9]/power; do
    grep -qsx -e active -e suspended -e suspending -e resuming "$power/runtime_status" || continue
    count=$(cat "$power/runtime_active_time") || continue
    tries=$1
    while [ "$1" -gt 0 ] && ! grep -qx suspended "$power/runtime_status"; do
        [ $((tries -= 1)) -gt 0 ] || continue 2
        sleep 0.1
        earlier=$count count=$(cat "$power/runtime_active_time")
        [ "$count" = "$earlier" ] && break
    done
    # Anew: a core that came to rest a moment ago counted until then.
    count=$(cat "$power/runtime_active_time") || continue
    device=${power%/power}
    echo "${device##*nvdla} $count"
done
exit 0
"""
_SETTLING_TENTHS = 12


class HolderSurvey:
    def __init__(self, reader: Reader, core: int) -> None:
        self._found = reader.ask(Query(["sh", "-c", _HOLDERS, "sh", str(core)]))

    def holders(self) -> list[str]:
        return self._found.value.answer("the search for users of the DLA").splitlines()


class ActivitySurvey:
    def __init__(self, reader: Reader, *, at_rest: bool = False) -> None:
        tries = _SETTLING_TENTHS if at_rest else 0
        self._counters = reader.ask(Query(["sh", "-c", _ACTIVITY, "sh", str(tries)]))

    def active_ms(self) -> dict[int, int]:
        """How long each core has been powered since boot. A core whose counter says nothing is left out."""
        text = self._counters.value.answer("reading the DLA's activity")
        rows = [re.fullmatch(r"(\d) (-?\d{1,18})", line) for line in text.splitlines()]
        if not all(rows):
            raise UnreadableOutput("the DLA's runtime_active_time", text)
        return {int(row[1]): int(row[2]) for row in rows if row}

    def since(self, earlier: "ActivitySurvey") -> dict[int, int]:
        before = earlier.active_ms()
        after = {core: count for core, count in self.active_ms().items() if core in before}
        # Kernel 4.9 prints 32 bits with a sign, so its count turns negative after 25 days of powered time.
        return {
            core: count - before[core] + 2**32 * (count < 0 <= before[core]) for core, count in after.items()
        }
