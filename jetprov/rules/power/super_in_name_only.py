from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.power_advice import about_live_mode
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class SuperInNameOnly(Rule):
    """The mode is MAXN_SUPER, and the GPU stops at the clock that it has without Super.

    The Super clocks come with the flash configuration, and not with the conf.
    """

    name = "super-in-name-only"
    severity = "warning"
    remedy = "Flash the board with a -super configuration."
    needs = (topics.mode, topics.clocks)

    def judge(self, board: Readings) -> Iterator[Finding]:
        saved = board[topics.mode].saved
        if not saved or saved.name != "MAXN_SUPER":
            raise NotApplicable
        clocks = board[topics.clocks]
        ceilings = ", ".join(f"{name} MaxFreq={gpu.ceiling}" for name, gpu in clocks.gpus.items())
        yield from self.own(about_live_mode(saved.name, clocks), ceilings)
