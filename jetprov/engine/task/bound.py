"""One item of a task, bound to one board."""

from dataclasses import dataclass, replace

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.project.loader import Project
from jetprov.modules.contract import AnyModule, Change, Situation
from jetprov.playbook.model import Task
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Run
from jetprov.report.model import TaskReport
from jetprov.templating.scope import Scope

_OWN_UNDO_SECONDS = 3600.0


@dataclass(frozen=True)
class BoundTask:
    """One item of a task, bound to one board."""

    task: Task
    scope: Scope
    unit: ChangeSet
    report: TaskReport
    module: AnyModule
    user: str | None
    own_undo: str | None

    def look(self, reader: Reader, situation: Situation) -> tuple[object, Change]:
        if not self.task.no_log:
            self.report.declared.add(self.module.fingerprint())
        state = self.module.observe(reader, situation)
        change = self.module.diff(state, situation)
        if self.own_undo:
            timeout = situation.timeout or _OWN_UNDO_SECONDS
            script = f"exec >/dev/null 2>&1\n{self.own_undo}" if self.task.no_log else self.own_undo
            own = Run(["/bin/sh", "-c", script], timeout, environment=situation.environment, label="its undo")
            change = replace(change, undo=[*(change.undo or ()), own])
        return state, change

    def is_question(self, change: Change) -> bool:
        """A command that is said to change nothing."""
        return not change.predictable and self.task.changed_when == (False,)


def situation_of(work: BoundTask, board: Board, project: Project) -> Situation:
    return Situation(
        jetson=board.facts.jetson,
        login=board.connection.greeting.login,
        may_reboot=board.writer.reboots.allowed,
        wants_text=(project.options.diff if work.task.diff is None else work.task.diff)
        and not work.task.no_log,
        environment=work.task.environment_for(work.scope),
        timeout=work.task.timeout,
    )
