from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings, Unread
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import topics

_HOT = 90


class RunningHot(Rule):
    """A sensor reads 90 C or more.

    The lowest limit that is known, the TX2 NX's, starts throttling at 95.5 C. A board that is this near on
    the bench has no room for a summer.
    """

    name = "running-hot"
    severity = "warning"
    remedy = "Check the fan, the heat sink and the enclosure, or choose a lower power mode."
    needs = (topics.thermal,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if not (temperatures := board[topics.thermal].temperatures):
            raise Unread("no thermal zone tells a temperature")
        if hot := [f"{name} {degrees:g} C" for name, degrees in temperatures.items() if degrees >= _HOT]:
            yield self.finding(f"the board is at {_HOT} C or more", listed(hot))
