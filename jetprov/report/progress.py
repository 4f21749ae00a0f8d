"""What the engine tells whoever watches a run. Calls come from every board's thread."""

from collections.abc import Sequence

from jetprov.redaction import redact
from jetprov.report.model import GateMeasurement, HostReport, TaskReport
from jetprov.report.redact import conceal


class Progress:
    """Ignores everything; views override what they show."""

    def run_started(self, tasks_by_host: dict[str, int]) -> None: ...

    def activity(self, host: str, doing: str) -> None: ...

    def transfer(self, host: str, path: str, sent: int, size: int) -> None: ...

    def task_finished(self, host: str, task: TaskReport) -> None: ...

    def tasks_undone(self, host: str, tasks: Sequence[TaskReport]) -> None: ...

    def gate_measured(self, host: str, name: str, measurement: GateMeasurement) -> None: ...

    def board_finished(self, host: str, report: HostReport) -> None: ...


class Concealed(Progress):
    """Stands between the engine and every view, so that no view is shown a secret."""

    def __init__(self, view: Progress) -> None:
        self._view = view

    def run_started(self, tasks_by_host: dict[str, int]) -> None:
        self._view.run_started(tasks_by_host)

    def activity(self, host: str, doing: str) -> None:
        self._view.activity(host, redact(doing))

    def transfer(self, host: str, path: str, sent: int, size: int) -> None:
        self._view.transfer(host, redact(path), sent, size)

    def task_finished(self, host: str, task: TaskReport) -> None:
        self._view.task_finished(host, conceal(task))

    def tasks_undone(self, host: str, tasks: Sequence[TaskReport]) -> None:
        self._view.tasks_undone(host, [conceal(task) for task in tasks])

    def gate_measured(self, host: str, name: str, measurement: GateMeasurement) -> None:
        self._view.gate_measured(host, redact(name), conceal(measurement))

    def board_finished(self, host: str, report: HostReport) -> None:
        self._view.board_finished(host, conceal(report))
