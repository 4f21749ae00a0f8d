"""Progress on a terminal: the plain lines scroll above a bar for each board at work and for its transfer."""

import posixpath
import threading
from dataclasses import dataclass

from rich.console import Console, RenderableType
from rich.filesize import decimal
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from jetprov.report.model import HostReport, TaskReport
from jetprov.report.terminal.lines import Lines
from jetprov.report.terminal.text import plain

_BAR_WIDTH = 20


@dataclass
class _Board:
    tasks: int
    done: int = 0
    doing: str = ""
    transfer: tuple[str, int, int] | None = None


class LiveView(Lines):
    def __init__(self, console: Console, planning: bool, verbose: bool) -> None:
        super().__init__(console, planning, verbose)
        self._boards: dict[str, _Board] = {}
        self._total = 0
        self._lock = threading.Lock()
        self.display = Live(
            console=console, get_renderable=self._render, transient=True, refresh_per_second=8
        )

    def run_started(self, tasks_by_host: dict[str, int]) -> None:
        with self._lock:
            self._boards = {host: _Board(tasks) for host, tasks in tasks_by_host.items()}
            self._total = len(self._boards)

    def activity(self, host: str, doing: str) -> None:
        board = self._boards[host]
        board.doing, board.transfer = doing, None

    def transfer(self, host: str, path: str, sent: int, size: int) -> None:
        self._boards[host].transfer = (posixpath.basename(path), sent, size)

    def task_finished(self, host: str, task: TaskReport) -> None:
        self._boards[host].done += 1
        super().task_finished(host, task)

    def board_finished(self, host: str, report: HostReport) -> None:
        with self._lock:
            del self._boards[host]

    def _render(self) -> RenderableType:
        with self._lock:
            finished = self._total - len(self._boards)
            at_work = [(host, board) for host, board in self._boards.items() if board.doing]
        table = Table.grid(
            Column(no_wrap=True), Column(), Column(no_wrap=True), Column(no_wrap=True), padding=(0, 2)
        )
        table.add_row(Text("boards", "bold"), _bar(finished, self._total), f"{finished}/{self._total}")
        room = max(self._console.height // 3, 1)
        for host, board in at_work[:room]:
            done = min(board.done, board.tasks)
            table.add_row(
                plain(host), _bar(done, board.tasks), f"{done}/{board.tasks}", plain(board.doing, "dim")
            )
            if transfer := board.transfer:
                name, sent, size = transfer
                table.add_row("", _bar(sent, size), f"{decimal(sent)} of {decimal(size)}", plain(name, "dim"))
        if len(at_work) > room:
            table.add_row(Text(f"and {len(at_work) - room} more", "dim"))
        return table


def _bar(done: int, total: int) -> ProgressBar:
    return ProgressBar(total=total or 1, completed=done, width=_BAR_WIDTH)
