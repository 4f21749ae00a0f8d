from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import OnlyRoot, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class NeedsRoot(Rule):
    """Some rules were not checked, because the audit did not get root.

    An audit uses sudo where it can. Only root can read the clocks, the boot firmware, and other users'
    processes and files.
    """

    name = "needs-root"
    severity = "warning"
    remedy = "Give the sudo password with -K or ansible_become_password."
    needs = (topics.unread,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        denied = {
            rule: why.message for rule, why in board[topics.unread].items() if isinstance(why, OnlyRoot)
        }
        if denied:
            yield self.finding(
                f"only root can read {', '.join(sorted(set(denied.values())))}",
                f"not checked: {', '.join(denied)}",
            )
