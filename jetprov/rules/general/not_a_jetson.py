from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class NotAJetson(Rule):
    """The host's device tree names no Tegra SoC, so nearly no rule was checked.

    An address that leads to another machine looks like this, and so does a login that lands in a container.
    """

    name = "not-a-jetson"
    severity = "warning"
    remedy = "Check its address. If it is meant to be in the inventory, waive this or use --limit."
    needs = (topics.noted,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        for found in board[topics.noted]:
            if found.rule == self.name:
                yield self.finding(found.message, "/sys/firmware/devicetree/base/compatible names none")
