from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import topics

# `-e jetson_clocks=false` gives text.
_NO = ("false", "no", "off", "0", "n", "f")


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
        if str((board.get(topics.declared) or {}).get("jetson_clocks")).strip().lower() in _NO:
            raise NotApplicable
        if free := board[topics.clocks].free:
            domains = dict.fromkeys("CPU" if name.startswith("cpu") else name for name in free)
            yield self.finding(
                "the clocks are not locked, so latency varies", f"not locked: {listed(domains)}"
            )
