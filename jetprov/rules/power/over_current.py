from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics

_CAUSES = {"oc1": "its supply voltage sagged", "oc2": "it drew more than its average power limit"}


class OverCurrent(Rule):
    """Since it booted, the module has slowed itself down for lack of power.

    Orin and Thor count these events, which no clock reading shows. The subjects are `oc1` (under-voltage) and
    `oc2` (average power), as documented for the Orin Nano. `oc3` fires on healthy boards, and is left out.
    """

    name = "over-current"
    severity = "warning"
    remedy = "Check the power supply and its cable, or choose a lower power mode."
    needs = (topics.thermal,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if not (events := board[topics.thermal].overcurrent_events):
            raise NotApplicable
        for name, cause in _CAUSES.items():
            if events.get(name):
                evidence = f"{name}_event_cnt is {events[name]}"
                yield self.finding(f"the board has throttled because {cause}", evidence, subject=name)
