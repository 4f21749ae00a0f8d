from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.nvpmodel import NONE_SAVED
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class PowerModeNotLive(Rule):
    """The hardware is not in the power mode that `nvpmodel -q` names, or no mode is saved.

    `nvpmodel -q` tells only what was saved. This rule compares the cores and clock ceilings with the mode's,
    and looks whether `nvpmodel.service` has failed.
    """

    name = "power-mode-not-live"
    severity = "warning"
    remedy = "Set jetson_power_mode and apply."
    needs = (topics.mode,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        state = board[topics.mode]
        if not state.saved:
            yield self.finding(next(iter(state.doubts), NONE_SAVED), "nvpmodel -q names no mode")
        elif state.doubts:
            yield self.finding(
                f"the saved power mode {state.saved.name} is not live", "\n".join(state.doubts)
            )
