"""Stops a workload for the probes. The board starts it again by itself if the controller goes away."""

import time
from collections.abc import Collection

from jetprov.engine.board import Board
from jetprov.errors import ReportedError
from jetprov.facts.systemd import UnitSurvey, systemctl


class Pause:
    def __init__(self, board: Board) -> None:
        self.units: set[str] = set()
        # When a workload was last started again.
        self.resumed_at: float | None = None
        self._board = board
        self._since: dict[str, float] = {}

    def running(self, names: Collection[str]) -> list[str]:
        reader = self._board.connection.reader()
        surveys = {name: UnitSurvey(reader, name) for name in sorted(names)}
        return [name for name, survey in surveys.items() if survey.unit().running]

    def stop(self, names: Collection[str]) -> None:
        """Stops what is running: at first, and again after a reboot or a task has started it."""
        if running := self.running(names):
            self._guard(self.units | set(running))
            # Without the reset, systemd would count these pauses as crashes and refuse the sixth start.
            reset = systemctl("reset-failed", "--", *running, check=False)
            self._board.writer.perform([systemctl("stop", "--", *running), reset])

    def forget(self, names: Collection[str]) -> None:
        """A task wants these stopped for good."""
        if not self.units.isdisjoint(names):
            self._guard(self.units - set(names))

    def resume(self, *, check: bool = True) -> None:
        if self.units:
            try:
                self._board.writer.perform([systemctl("start", "--", *sorted(self.units), check=check)])
            except ReportedError as error:
                error.message = f"the paused workload did not start again: {error.message}"
                raise
            self._guard(set())
            self.resumed_at = time.monotonic()

    def _guard(self, units: set[str]) -> None:
        now, downtime = time.monotonic(), self._board.report.downtime
        for unit in self.units - units:
            downtime[unit] = round(downtime.get(unit, 0) + now - self._since[unit], 1)
        self._since = {unit: self._since[unit] if unit in self.units else now for unit in units}
        self.units = units
        argv = ["systemctl", "start", "--", *sorted(units)] if units else []
        self._board.connection.call({"verb": "on_exit", "argv": argv})
