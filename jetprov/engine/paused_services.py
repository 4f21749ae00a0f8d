"""Stops a workload for the probes. The board starts it again by itself if the controller goes away."""

import shlex
import time
from collections.abc import Collection

from jetprov.engine.board import Board
from jetprov.errors import JetprovError, ReportedError
from jetprov.facts.running import ContainersSurvey, Status
from jetprov.facts.systemd import UnitSurvey, systemctl
from jetprov.gates.contract import PAUSED_CONTAINER
from jetprov.remote.reads import SLOW_SECONDS
from jetprov.remote.steps import Run


def _containers_among(names: Collection[str]) -> list[str]:
    return sorted(name.removeprefix(PAUSED_CONTAINER) for name in names if name.startswith(PAUSED_CONTAINER))


def _units_among(names: Collection[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith(PAUSED_CONTAINER))


def _docker(words: list[str], containers: Collection[str], check: bool = True) -> list[Run]:
    return (
        [Run(["docker", *words, "--", *sorted(containers)], SLOW_SECONDS, check=check)] if containers else []
    )


class Pause:
    """Names are those of `GateArguments.pauses`."""

    def __init__(self, board: Board) -> None:
        self.units: set[str] = set()
        # When a workload was last started again.
        self.resumed_at: float | None = None
        self._board = board
        self._since: dict[str, float] = {}
        # After a power loss Docker would leave these stopped, so they restart `always` while they are paused.
        self._unless_stopped: set[str] = set()

    def running(self, names: Collection[str]) -> list[str]:
        units, containers = self._running(names)
        return [*units, *(PAUSED_CONTAINER + one.name for one in containers)]

    def _running(self, names: Collection[str]) -> tuple[list[str], list[Status]]:
        reader = self._board.connection.reader()
        surveys = {name: UnitSurvey(reader, name) for name in _units_among(names)}
        wanted = _containers_among(names)
        containers = (ContainersSurvey(reader, wanted).containers() or []) if wanted else []
        return (
            [name for name, survey in surveys.items() if survey.unit().running],
            [one for one in containers if one.name in wanted and one.phase in ("running", "restarting")],
        )

    def stop(self, names: Collection[str]) -> None:
        """Stops what is running: at first, and again after a reboot or a task has started it."""
        units, containers = self._running(names)
        if temporary := [one.name for one in containers if one.kind == "job"]:
            raise JetprovError(f"stopping {temporary[0]} would remove it, since it was started with --rm")
        if not units and not containers:
            return
        fragile = {one.name for one in containers if one.restart_policy == "unless-stopped"}
        self._unless_stopped |= fragile
        self._guard(self.units | set(units) | {PAUSED_CONTAINER + one.name for one in containers})
        # Without the reset, systemd would count these pauses as crashes and refuse the sixth start.
        steps = [systemctl("stop", "--", *units), systemctl("reset-failed", "--", *units, check=False)]
        self._board.writer.perform(
            [
                *(steps if units else ()),
                *_docker(["update", "--restart=always"], fragile),
                *_docker(["stop"], [one.name for one in containers]),
            ]
        )

    def forget(self, names: Collection[str]) -> None:
        """A task wants these units stopped for good. Containers run again before any task looks at them."""
        if not self.units.isdisjoint(names):
            self._guard(self.units - set(names))

    def resume(self, *, check: bool = True) -> None:
        if self.units:
            try:
                self._board.writer.perform(self._starting(check))
            except ReportedError as error:
                error.message = f"the paused workload did not start again: {error.message}"
                raise
            self._unless_stopped.clear()
            self._guard(set())
            self.resumed_at = time.monotonic()

    def _starting(self, check: bool) -> list[Run]:
        units = _units_among(self.units)
        return [
            *_docker(["start"], _containers_among(self.units), check),
            *_docker(["update", "--restart=unless-stopped"], self._unless_stopped, check),
            *([systemctl("start", "--", *units, check=check)] if units else ()),
        ]

    def _guard(self, units: set[str]) -> None:
        now, downtime = time.monotonic(), self._board.report.downtime
        for unit in self.units - units:
            downtime[unit] = round(downtime.get(unit, 0) + now - self._since[unit], 1)
        self._since = {unit: self._since[unit] if unit in self.units else now for unit in units}
        self.units = units
        commands = [list(step.argv) for step in self._starting(check=False)]
        if len(commands) > 1:
            commands = [["sh", "-c", "; ".join(map(shlex.join, commands))]]
        self._board.connection.call({"verb": "on_exit", "argv": commands[0] if commands else []})
