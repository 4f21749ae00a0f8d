from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class WaiverExpired(Rule):
    """A waiver has run out, and the finding that it covered is still there.

    That finding counts again, with its own severity. The subject is the waived rule.
    """

    name = "waiver-expired"
    severity = "warning"
    remedy = "Mend the finding, or give the waiver a new date."
    needs = (topics.lapsed_waivers,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        for waiver in board[topics.lapsed_waivers]:
            what = waiver.rule + (f" for {waiver.subject}" if waiver.subject else "")
            message = f"the waiver of {what} expired on {waiver.expires}, and no longer waives"
            yield self.finding(message, f"its reason was: {waiver.reason}", subject=waiver.rule)
