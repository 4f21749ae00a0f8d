"""The base of the rules whose judgement the `boot` check makes too."""

from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class BootProblem(Rule):
    severity = "error"
    needs = (topics.boot_problems,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        return (finding for finding in board[topics.boot_problems] if finding.rule == self.name)
