from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Repair, Rule
from jetprov.rules.util import topics
from jetprov.rules.util.exemptions import is_false


class ClocksNotPersistent(Rule):
    """The clocks are locked, and nothing locks them again after a reboot.

    So the board is faster on the bench than it will be in the field. The rule looks for `jetson_clocks` in
    enabled units and the scripts that they start, in `rc.local` and in cron, and at jtop's setting.
    """

    name = "clocks-not-persistent"
    severity = "warning"
    remedy = "Set jetson_clocks: true and apply."
    needs = (topics.clocks, topics.clock_lockers)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if not board[topics.clocks].locked:
            raise NotApplicable
        if not board[topics.clock_lockers]:
            yield self.finding(
                "the clocks are locked only until the next reboot",
                "no enabled unit, rc.local, cron job or jtop runs jetson_clocks",
            )

    def repair(self, board: Readings, finding: Finding) -> Repair | None:
        """It locks them at every boot, unless `jetson_clocks` is false."""
        if is_false(board[topics.declared].get("jetson_clocks")):
            return None
        return Repair(
            "Lock the clocks at every boot", "jetson_power", {"clocks": True}, {"jetson_clocks": True}
        )
