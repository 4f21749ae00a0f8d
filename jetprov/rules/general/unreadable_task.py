from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class UnreadableTask(Rule):
    """What a task declares could not be read from the board, so nothing is known of it.

    The subject is the task's name.
    """

    name = "unreadable-task"
    severity = "error"
    remedy = "'jetprov plan -v' shows the task."
    needs = (topics.noted, topics.tasks)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if not (
            modules := {task.name: task.module for task in board[topics.tasks] if task.status != "skipped"}
        ):
            raise NotApplicable
        for found in board[topics.noted]:
            yield from self.own([found], f"a task of the module {modules.get(found.subject)}", found.subject)
