from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.nvpmodel import NONE_SAVED
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Repair, Rule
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

    def repair(self, board: Readings, finding: Finding) -> Repair | None:
        """It sets the saved mode again, unless another is declared."""
        saved, wanted = board[topics.mode].saved, board[topics.declared].get("jetson_power_mode")
        if not saved or (
            wanted is not None and str(wanted).upper() not in (saved.name.upper(), str(saved.id))
        ):
            return None
        name = "Make the saved power mode live"
        return Repair(name, "jetson_power", {"mode": saved.name}, {"jetson_power_mode": saved.name})
