from collections import defaultdict
from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import OnlyRoot, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class UnreadableFact(Rule):
    """Something could not be read or understood, so the rules that need it were not checked.

    That is never a pass. It is a warning where the board only lacks the means to tell, such as apt's package
    lists. Its subject is the first of the rules that were not checked.
    """

    name = "unreadable-fact"
    severity = "error"
    remedy = "Run the program on the board. If what it prints is sound, report that as a bug in jetprov."
    needs = (topics.unread,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        unchecked = defaultdict(list)
        for rule, why in board[topics.unread].items():
            if not isinstance(why, OnlyRoot):
                unchecked[why.message, why.severity, why.remedy].append(rule)
        for (message, severity, remedy), rules in unchecked.items():
            evidence = f"not checked: {', '.join(rules)}"
            yield self.finding(message, evidence, subject=rules[0], severity=severity, remedy=remedy)
