from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class NoGates(Rule):
    """The board has no gates, so the audit says nothing of how its inference runs."""

    name = "no-gates"
    severity = "info"
    remedy = "'jetprov adopt' proposes gates for the engines that it finds."
    needs = (topics.gates, topics.jetson)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if board[topics.jetson] and not board[topics.gates]:
            yield self.finding(
                "no inference was measured", "jetson_gates is not set, or every gate was skipped"
            )
