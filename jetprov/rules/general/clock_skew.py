from collections.abc import Iterator
from datetime import timedelta

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics

_TOLERATED_SECONDS = 60


class ClockSkew(Rule):
    """The board's time is more than a minute from the controller's.

    Without an RTC battery a Jetson starts in 1970, and offline it can be months behind. Certificates and
    apt's release files are then not valid yet, and logs mislead.
    """

    name = "clock-skew"
    severity = "warning"
    remedy = "Give the board a time server that it can reach, and see 'timedatectl'."
    needs = (topics.seconds_ahead,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        ahead = board[topics.seconds_ahead]
        if abs(ahead) > _TOLERATED_SECONDS:
            side = "ahead of" if ahead > 0 else "behind"
            evidence = f"by {timedelta(seconds=round(abs(ahead)))}"
            yield self.finding(f"the board's time is {side} the controller's", evidence)
