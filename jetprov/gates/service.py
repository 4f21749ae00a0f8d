"""The `service` gate: does a unit or a container run, and keep running?"""

import time

from pydantic import Field, model_validator

from jetprov.argument_types import UnitName
from jetprov.errors import NotInstalled
from jetprov.facts.running import ContainersSurvey, Status, UnitsSurvey
from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.gates.contract import BenchGate, GateArguments, Measurement
from jetprov.parsing.arguments import Word

_LOOK_EVERY_SECONDS = 3.0


class ServiceArguments(GateArguments):
    unit: UnitName | None = Field(None, description="A systemd unit.")
    container: Word | None = Field(None, pattern=r"^\w[\w.-]*$", description="A Docker container, by name.")
    stable_for: float = Field(10, ge=0, description="Seconds that it must have run without a restart.")

    @model_validator(mode="after")
    def _is_whole(self) -> "ServiceArguments":
        if (self.unit is None) == (self.container is None):
            raise ValueError("give either 'unit' or 'container'")
        if self.stable_for >= self.timeout:
            raise ValueError(f"'stable_for' must be less than 'timeout', which is {self.timeout:g}")
        if self.unit in self.pause_services:
            raise ValueError("the gate cannot pause the unit that it watches")
        return self


class ServiceGate(BenchGate[ServiceArguments]):
    """Passes once a unit or container has run for `stable_for` seconds. Its figure is those seconds."""

    name = "service"
    Arguments = ServiceArguments
    needs_workload = True

    @property
    def limit(self) -> float:
        return self.arguments.stable_for

    def probe(self, bench: ProbeContext) -> Measurement:
        first = status = self._status(bench)
        waited = 0.0
        while True:
            bench.note({"restarts": status.restarts})
            if status.phase not in ("running", "starting"):
                return self._failed(status, status.describe())
            if status.restarts > first.restarts:
                return self._failed(status, f"{status.title} crashed while it was watched")
            if status.phase == "running" and status.age >= self.limit:
                return Measurement("passed", self.limit, f"{status.title} has run for {status.age:.0f} s")
            if waited >= self.arguments.timeout:
                return self._failed(
                    status, f"{status.title} did not run for {self.limit:g} s before the timeout"
                )
            pause = min(self.limit - status.age if status.phase == "running" else 1, _LOOK_EVERY_SECONDS)
            time.sleep(pause)
            waited += pause
            status = self._status(bench)

    def _failed(self, status: Status, message: str) -> Measurement:
        return Measurement("failed", 0, message, f"See '{status.log_command}' on the board.")

    def _status(self, bench: ProbeContext) -> Status:
        unit, container = self.arguments.unit, self.arguments.container or ""
        if unit:
            found = UnitsSurvey(bench.board, [unit]).units()
            if found is None:
                raise Skipped("systemd does not run this host")
        else:
            survey = ContainersSurvey(bench.board, [container])
            found = survey.containers()
            if found is None and survey.is_forbidden:
                raise Skipped("this user may not use Docker", "Leave 'become: false' out of the gate.")
            if found is None:
                return Status(container, "stopped", ending="Docker is not running", is_container=True)
        if not found:
            what = f"unit {unit}" if unit else f"container {container}"
            raise NotInstalled(f"the board has no {what}", "Check its name, or install it first.")
        return found[0]
