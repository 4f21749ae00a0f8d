"""Stops a workload for the probes. The board starts it again by itself if the controller goes away."""

from collections.abc import Collection

from jetprov.engine.board import Board
from jetprov.errors import JetprovError
from jetprov.facts.systemd import UnitSurvey, systemctl


class Pause:
    def __init__(self, board: Board) -> None:
        self.units: set[str] = set()
        self._board = board

    def running(self, names: Collection[str]) -> list[str]:
        reader = self._board.connection.reader()
        surveys = {name: UnitSurvey(reader, name) for name in sorted(names)}
        return [name for name, survey in surveys.items() if survey.unit().running]

    def stop(self, names: Collection[str]) -> None:
        """Stops what is running: at first, and again after a reboot or a task has started it."""
        if running := self.running(names):
            self._guard(self.units | set(running))
            self._board.writer.perform([systemctl("stop", "--", *running)])

    def forget(self, names: Collection[str]) -> None:
        """A task wants these stopped for good."""
        if not self.units.isdisjoint(names):
            self._guard(self.units - set(names))

    def resume(self) -> None:
        if self.units:
            units = sorted(self.units)
            try:
                self._board.writer.perform([systemctl("start", "--", *units)])
            except JetprovError as error:
                error.message = f"the paused workload did not start again: {error.message}"
                raise
            self._guard(set())

    def _guard(self, units: set[str]) -> None:
        self.units = units
        argv = ["systemctl", "start", "--", *sorted(units)] if units else []
        self._board.connection.call({"verb": "on_exit", "argv": argv})
