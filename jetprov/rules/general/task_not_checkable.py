from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class TaskNotCheckable(Rule):
    """Some tasks leave nothing that an audit could compare.

    A command, a restart, and what depends on their results are not run, and so not checked.
    """

    name = "task-not-checkable"
    severity = "info"
    remedy = "Give a command 'creates', or check its outcome with a command gate."
    needs = (topics.tasks,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if not (tasks := [task for task in board[topics.tasks] if task.status != "skipped"]):
            raise NotApplicable
        if names := [task.name for task in tasks if task.status == "not_checkable" and not task.unreadable]:
            yield self.finding("some tasks cannot be checked without running them", "\n".join(names))
