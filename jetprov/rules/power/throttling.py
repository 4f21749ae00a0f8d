from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import topics


class Throttling(Rule):
    """Heat is holding a clock down just now.

    Only cooling devices that lower clocks count, and not fans.
    """

    name = "throttling"
    severity = "warning"
    remedy = "Check the fan, the heat sink and the enclosure, or choose a lower power mode."
    needs = (topics.thermal,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        thermal = board[topics.thermal]
        if thermal.throttles is None:
            raise NotApplicable
        if thermal.throttles:
            hottest = f" at {max(thermal.temperatures.values()):g} C" if thermal.temperatures else ""
            yield self.finding("the board is throttling", f"at work: {listed(thermal.throttles)}{hottest}")
