"""Plans that nobody sees: what a board is about to change, and whether its next task will reboot it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from jetprov.engine.board import Board
from jetprov.engine.ledger import Unit
from jetprov.engine.project import Project
from jetprov.engine.task_runner import TaskRunner
from jetprov.engine.variables import Variables
from jetprov.playbook.model import Play, Step, Task, tasks_in
from jetprov.report.model import HostReport, TaskReport
from jetprov.report.progress import Progress


@dataclass(frozen=True)
class Forecast:
    project: Project
    board: Board
    variables: Variables
    play: Play
    # The step in hand and those after it.
    steps: list[Step]

    def signature(self) -> Hashable:
        """What makes boards alike for a canary. File contents do not: a template differs on every board."""
        tasks = self._tasks(self.steps)
        changes = tuple(
            (task, repr(report.after) if self.project.modules[task.module].can_reboot else "")
            for task, report in zip(tasks, self._plan(tasks), strict=True)
            if report.status not in ("ok", "skipped")
        )
        jetson = self.board.facts.jetson
        return (jetson.part_number, jetson.l4t, changes) if jetson else changes

    def next_task_reboots(self) -> bool:
        match self.steps[:2]:
            case [Task(confirm_within=None), Task(check_mode=None | False) as following]:
                can_reboot = self.project.modules[following.module].can_reboot
                return can_reboot and self._plan([following])[0].needs_reboot
        return False

    def later_task_mends_stale(self) -> bool:
        return any(self.project.modules[task.module].mends_stale for task in self._tasks(self.steps[1:]))

    def _tasks(self, steps: list[Step]) -> list[Task]:
        return list(filter(self.project.runs, tasks_in(steps)))

    def _plan(self, tasks: Sequence[Task]) -> list[TaskReport]:
        quiet = replace(self.board, report=HostReport(), progress=Progress())
        runner = TaskRunner(self.project, quiet, self.variables.copy(), None, forecast=True)
        return [runner.run(task, Unit("", self.play)) for task in tasks]
