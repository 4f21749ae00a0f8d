"""Who uses a DLA core, and whether it has been working."""

from jetprov.board.reader import Reader
from jetprov.board.reads import Query
from jetprov.errors import UnreadableOutput

# A suspended core is not a free one: an idle process keeps its queues for as long as it holds the node.
_HOLDERS = r"""
find /proc/[0-9]*/fd -lname "/dev/nvhost-ctrl-nvdla$1" 2>/dev/null | cut -d/ -f3 | sort -un |
while read -r pid; do
    unit=$(sed -n 's|.*/\([^/]*\.service\).*|, \1|p' "/proc/$pid/cgroup" 2>/dev/null | head -n 1)
    name=$(cat "/proc/$pid/comm" 2>/dev/null) && echo "$name (pid $pid$unit)"
done
exit 0
"""

_ACTIVITY = r"""
for power in /sys/bus/platform/devices/*.nvdla"$1"/power; do
    grep -qsx -e active -e suspended -e suspending "$power/runtime_status" && cat "$power/runtime_active_time"
done
exit 0
"""


class HolderSurvey:
    def __init__(self, reader: Reader, core: int) -> None:
        self._found = reader.ask(Query(["sh", "-c", _HOLDERS, "sh", str(core)]))

    def holders(self) -> list[str]:
        return self._found.value.answer("the search for users of the DLA").splitlines()


class ActivitySurvey:
    def __init__(self, reader: Reader, core: int) -> None:
        self._counter = reader.ask(Query(["sh", "-c", _ACTIVITY, "sh", str(core)]))

    def active_ms(self) -> int | None:
        """How long the core has been powered since boot. None where the kernel does not count that."""
        text = self._counter.value.answer("reading the DLA's activity").strip()
        if text and not text.isdecimal():
            raise UnreadableOutput("the DLA's runtime_active_time", text)
        return int(text) if text else None
