from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import topics
from jetprov.rules.util.exemptions import is_false


class ClocksNotLocked(Rule):
    """The CPU, GPU or memory clock follows the load.

    Latency then varies, and the first inferences after a pause are slow. A board that must save power says so
    with `jetson_clocks: false`, and this rule leaves it alone.
    """

    name = "clocks-not-locked"
    severity = "warning"
    remedy = "Set jetson_clocks: true and apply; or false, if the board must save power."
    needs = (topics.clocks, topics.declared)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if is_false((board.get(topics.declared) or {}).get("jetson_clocks")):
            raise NotApplicable
        if free := board[topics.clocks].free:
            domains = dict.fromkeys("CPU" if name.startswith("cpu") else name for name in free)
            yield self.finding(
                "the clocks are not locked, so latency varies", f"not locked: {listed(domains)}"
            )
