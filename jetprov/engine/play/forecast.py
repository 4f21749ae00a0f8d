"""An internal dry run of the remaining tasks: what they would change, and whether the next one reboots."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.prefetch.walk import tasks_ahead
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.task.arguments import inclusions
from jetprov.engine.task.identity import Identity, Sharing, Trace
from jetprov.engine.task.reads import Reads
from jetprov.engine.task.runner import TaskResult, TaskRunner
from jetprov.errors import InputError
from jetprov.playbook.model import Attempt, Include, Play, Step, Task, tasks_in
from jetprov.report.model import HostReport
from jetprov.report.progress import Progress
from jetprov.templating.lookup_context import only_guessing
from jetprov.templating.scope import NotKnownYet


@dataclass(frozen=True)
class Forecast:
    project: Project
    board: Board
    reads: Reads
    variables: Variables
    sharing: Sharing
    play: Play
    # The step in hand and those after it.
    steps: list[Step]

    def changes(self) -> list[Identity]:
        return [done.identity for ran in self._plan(self.steps) for _, done in ran.passes if done.identity]

    def next_task_reboots(self) -> bool:
        match [*self.steps[:1], *_opened(self.steps[1:2])[:1]]:
            case [Task(confirm_within=None), Task(check_mode=None | False, run_once=False) as following]:
                can_reboot = self.project.modules[following.module].can_reboot
                return can_reboot and any(ran.report.needs_reboot for ran in self._plan([following]))
        return False

    def later_task_mends_stale(self) -> bool:
        return any(self.project.modules[task.module].mends_stale for task in self._tasks(self.steps[1:]))

    def _tasks(self, steps: list[Step]) -> list[Task]:
        return list(filter(self.project.runs, tasks_in(steps)))

    def _plan(self, steps: Sequence[Step]) -> list[TaskResult]:
        quiet, variables = (
            replace(self.board, report=HostReport(), progress=Progress()),
            self.variables.copy(),
        )
        sharing = self.sharing.for_copy(variables)
        runner = TaskRunner(self.project, quiet, self.reads, variables, sharing, None, None)

        def likely(step: Include | Attempt) -> Iterator[list[Step]]:
            """No task is expected to fail. Each is planned before the next is worked out."""
            if isinstance(step, Include):
                with suppress(InputError, NotKnownYet):
                    trace = Trace()
                    for item, inside in inclusions(step, variables.scope(self.play, step.task).child(trace)):
                        with (
                            variables.looping(item.variables),
                            sharing.looping(step.task, item.scope, trace.names),
                        ):
                            yield inside

        with only_guessing():
            ahead = tasks_ahead(self.project, steps, likely)
            return [runner.perform(task, ChangeSet("", self.play)) for task, _ in ahead]


def _opened(steps: list[Step]) -> list[Step]:
    """With an include that every host takes once replaced by what it holds."""
    match steps:
        case [Include(task=Task(when=(), loop=None), steps=list(inside))]:
            return _opened(inside[:1])
    return steps
