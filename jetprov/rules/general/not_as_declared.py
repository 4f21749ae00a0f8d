from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.report.format_values import changes
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class NotAsDeclared(Rule):
    """The board differs from what the variables or the playbook declare.

    It is what `plan` would change or refuse. The subject is the task's name.
    """

    name = "not-as-declared"
    severity = "error"
    remedy = "Run 'jetprov apply'."
    needs = (topics.tasks,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if not (tasks := [task for task in board[topics.tasks] if task.status in ("ok", "drifted")]):
            raise NotApplicable
        for task in tasks:
            if task.status == "drifted":
                mending = [f"an apply would change {line}" for line in changes(task.before, task.after)]
                evidence = [task.message, *mending, task.diff]
                yield self.finding(
                    f"'{task.name}' is not as declared",
                    "\n".join(filter(None, evidence)),
                    subject=task.name,
                    remedy=task.remedy or ("" if task.fixable else "An apply would stop at this task."),
                )
