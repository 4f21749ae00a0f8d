"""An experiment is an ordinary apply on the slow board, a measurement, and a rollback."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from jetprov.drift.diagnose.candidates import HANDLERS, Task
from jetprov.drift.diagnose.visit import FigureName, Measuring, visit
from jetprov.engine.board import Board
from jetprov.engine.fleet.hooks import HostHooks
from jetprov.engine.fleet.runner import Fleet
from jetprov.engine.project.loader import Project, load_project
from jetprov.engine.project.options import Command
from jetprov.engine.stop import BoardStops
from jetprov.errors import JetprovError
from jetprov.report.model import HostReport


class ExperimentFailed(JetprovError):
    """It gave no figure. The board is as it was."""


class NotUndone(JetprovError):
    """Some of an experiment may still be on the board."""


class _Experimenting(HostHooks):
    def connected(self, board: Board) -> None:
        board.is_experiment = True


class _Discarding(HostHooks):
    """The journal keeps only so many runs, and experiments must not push the real ones out."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id

    def finish(self, board: Board, ending: BoardStops) -> None:
        if ending.status in ("ok", "rolled_back"):
            board.journal.discard(self._run_id)


class Experiments:
    def __init__(self, project: Project, host: str, gates: Sequence[str], folder: Path) -> None:
        """`gates` names all that the host declares. They are measured apart, and judge no experiment."""
        self._project = project
        self._host = host
        self._skipped = [*gates, *project.options.skip_gates]
        self._playbook = folder / "experiment.yml"

    def obstacles(self, tasks: Mapping[str, Task]) -> dict[str, str]:
        """By name, why a task cannot be part of an experiment. A plan of each decides that."""
        playbook = self._loaded("plan", [{**task, "ignore_errors": True} for task in tasks.values()])
        host = Fleet(playbook).run().hosts[self._host]
        planned, obstacles = {task.name: task for task in host.tasks}, {}
        for name in tasks:
            if (task := planned.get(name)) is None:
                raise ExperimentFailed(f"the experiments could not be planned: {host.message}", host.remedy)
            if task.needs_reboot and not self._project.options.allow_reboot:
                obstacles[name] = "it needs a reboot, and --allow-reboot was not given"
            elif task.status != "changed":
                obstacles[name] = task.message or "jetprov found nothing to change"
            elif not task.undoable:
                obstacles[name] = "its change has no undo"
            elif any(one.rule == "unpinned-bsp-moves" for one in host.findings) and "apt" in tasks[name]:
                obstacles[name] = "one of the packages would take NVIDIA's along"
        return obstacles

    def run(self, tasks: Sequence[Task], figure: FigureName, doing: Callable[[str], None]) -> list[float]:
        doing(f"trying {', '.join(task['name'] for task in tasks)}")
        project = self._loaded("apply", tasks)
        applying, measuring = Fleet(project), Measuring(self._project, figure.gate)
        try:
            host = applying.run(hooks=lambda _: _Experimenting()).hosts[self._host]
            if host.status in ("ok", "changed"):
                host = visit(self._project, {self._host: measuring}).hosts[self._host]
        except KeyboardInterrupt:
            doing("undoing the experiment")
            raise
        finally:
            if applying.changed_hosts:
                self._undo(project, applying.run_id)
        if figure not in measuring.measured.runs:
            raise ExperimentFailed(f"an experiment gave no figure: {_trouble(host)}", host.remedy)
        return measuring.measured.runs[figure]

    def _undo(self, applied: Project, run_id: str) -> None:
        options = replace(applied.options, command="rollback", run=run_id)
        project = replace(applied, options=options)
        host = Fleet(project).run(hooks=lambda _: _Discarding(run_id)).hosts[self._host]
        if host.status not in ("ok", "rolled_back"):
            remedy = f"Run 'jetprov rollback -l {self._host} --run {run_id}', or apply to that board."
            raise NotUndone(f"the experiment could not be undone: {host.message}", remedy)

    def _loaded(self, command: Command, tasks: Sequence[Task]) -> Project:
        play = {
            "name": "Experiment",
            "hosts": "all",
            "become": True,
            "tasks": list(tasks),
            "handlers": HANDLERS,
        }
        self._playbook.write_text(yaml.safe_dump([play], sort_keys=False), encoding="utf-8")
        options = replace(
            self._project.options,
            command=command,
            only={self._host},
            skip_gates=self._skipped,
        )
        return load_project(self._project.inventory.path, self._playbook, options)


def _trouble(host: HostReport) -> str:
    return host.message or "; ".join(gate.message for gate in host.gates)
