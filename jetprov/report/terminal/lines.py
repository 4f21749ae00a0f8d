"""Progress as plain lines, each naming its board: for logs, pipes and CI."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from rich.console import Console
from rich.text import Text

from jetprov.report.model import GateMeasurement, TaskReport
from jetprov.report.progress import Progress
from jetprov.report.terminal import text


class Lines(Progress):
    silent = False

    def __init__(self, console: Console, planning: bool, verbose: bool) -> None:
        self._console = console
        self._planning = planning
        self._verbose = verbose

    def task_finished(self, host: str, task: TaskReport) -> None:
        has_news = task.status not in ("ok", "skipped") or (task.status == "ok" and task.message)
        if has_news or self._verbose:
            self._print(text.task_lines(host, task, self._planning))

    def tasks_undone(self, host: str, tasks: Sequence[TaskReport]) -> None:
        self._print(text.undone_line(host, task) for task in tasks)

    def gate_measured(self, host: str, name: str, measurement: GateMeasurement) -> None:
        output = text.indented(measurement.output if self._verbose else "", "dim")
        self._print([text.gate_line(host, name, measurement), *output])

    def _print(self, lines: Iterable[Text]) -> None:
        # One call, so that the lines of two boards never interleave.
        if not self.silent and (block := Text("\n").join(lines)):
            # A terminal that has gone, or a full log, must not stop a board in the middle of a change.
            with suppress(OSError):
                self._console.print(block, soft_wrap=True)
