"""Plans that nobody sees: what a board is about to change, and whether its next task will reboot it."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.task.arguments import inclusions
from jetprov.engine.task.reads import Reads
from jetprov.engine.task.runner import TaskRunner
from jetprov.errors import InputError
from jetprov.playbook.model import Attempt, Include, OneChange, Play, Step, Task, tasks_in
from jetprov.report.model import HostReport, TaskReport
from jetprov.report.progress import Progress
from jetprov.templating.lookup_context import only_guessing
from jetprov.templating.scope import NotKnownYet


@dataclass(frozen=True)
class Forecast:
    project: Project
    board: Board
    reads: Reads
    variables: Variables
    play: Play
    # The step in hand and those after it.
    steps: list[Step]

    def signature(self) -> Hashable:
        """What makes boards alike for a canary. File contents do not: a template differs on every board."""
        changes = tuple(
            (task, repr(report.after) if self.project.modules[task.module].can_reboot else "")
            for task, report in self._plan(self.steps)
            if report.status not in ("ok", "skipped")
        )
        jetson = self.board.facts.jetson
        return (jetson.part_number, jetson.l4t, changes) if jetson else changes

    def next_task_reboots(self) -> bool:
        match [*self.steps[:1], *_opened(self.steps[1:2])[:1]]:
            case [Task(confirm_within=None), Task(check_mode=None | False, run_once=False) as following]:
                can_reboot = self.project.modules[following.module].can_reboot
                return can_reboot and any(report.needs_reboot for _, report in self._plan([following]))
        return False

    def later_task_mends_stale(self) -> bool:
        return any(self.project.modules[task.module].mends_stale for task in self._tasks(self.steps[1:]))

    def _tasks(self, steps: list[Step]) -> list[Task]:
        return list(filter(self.project.runs, tasks_in(steps)))

    def _plan(self, steps: Sequence[Step]) -> list[tuple[Task, TaskReport]]:
        quiet, variables = (
            replace(self.board, report=HostReport(), progress=Progress()),
            self.variables.copy(),
        )
        runner = TaskRunner(self.project, quiet, self.reads, variables, None, forecast=True)
        with only_guessing():
            return [
                (task, runner.run(task, ChangeSet("", self.play))) for task in self._likely(steps, variables)
            ]

    def _likely(self, steps: Sequence[Step], variables: Variables) -> Iterator[Task]:
        """The tasks that run if none fails. Each is planned before the next is worked out."""
        for step in steps:
            match step:
                case Task() if self.project.runs(step):
                    yield step
                case OneChange():
                    yield from self._likely(step.steps, variables)
                case Attempt():
                    yield from self._likely([*step.block, *step.always], variables)
                case Include() if self.project.runs(step):
                    with suppress(InputError, NotKnownYet):
                        for item, inside in inclusions(step, variables.scope(self.play, step.task)):
                            with variables.looping(item.variables):
                                yield from self._likely(inside, variables)


def _opened(steps: list[Step]) -> list[Step]:
    """With an include that every host takes once replaced by what it holds."""
    match steps:
        case [Include(task=Task(when=(), loop=None), steps=list(inside))]:
            return _opened(inside[:1])
    return steps
