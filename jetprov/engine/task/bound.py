"""One item of a task, bound to one board."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.project.loader import Project
from jetprov.engine.task.identity import Identity, digest, secret_digest
from jetprov.modules.contract import AnyModule, Change, Situation
from jetprov.playbook.model import Task
from jetprov.remote.content import OnBoard
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Run, Write
from jetprov.report.model import TaskReport
from jetprov.templating.scope import Scope

_OWN_UNDO_SECONDS = 3600.0


@dataclass(frozen=True)
class BoundTask:
    task: Task
    scope: Scope
    unit: ChangeSet
    report: TaskReport
    module: AnyModule
    user: str | None
    own_undo: str | None
    # Gives a digest of what it asks for, without what differs from host to host.
    shared: Callable[[], str]
    # False if the run has a saved plan, and that does not list it.
    is_planned: bool = True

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
        """Whether it is a command that is said to change nothing."""
        return not change.predictable and self.task.changed_when == (False,)

    def identity(self, change: Change, family: str) -> Identity:
        exact = "" if self.task.no_log else self.module.fingerprint()
        resolved = [
            *change.resolved.items(),
            *(
                step.content.sha256
                for step in change.steps
                if isinstance(step, Write) and isinstance(step.content.source, OnBoard)
            ),
        ]
        # A power mode or a release is another change even where a host variable gives it.
        key = digest(family, exact if exact and self.task.module.startswith("jetson_") else self.shared())
        exact = exact or secret_digest(self.module.fingerprint(), key)
        return Identity(key, digest(key, exact, resolved), frozenset(map(digest, resolved)))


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
