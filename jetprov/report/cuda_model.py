"""The reports of the commands about GPU code. As in the main report, keys are only ever added."""

import json
from typing import Any, Literal

from pydantic import BaseModel, Field

from jetprov.findings import Finding
from jetprov.report.model import ExitCode, HostReport, Report


class CudaHostReport(HostReport):
    driver: dict[str, Any] | None = None
    # Verdicts, by file.
    files: dict[str, dict[str, Any]] = Field({})
    # What the workload compiled, and how long it took to start without those entries and with them.
    entries: list[dict[str, Any]] = Field([])
    cold_seconds: float | None = None
    warm_seconds: float | None = None
    seconds_lost: float | None = None
    bundle: dict[str, Any] | None = None


class CudaReport(Report):
    hosts: dict[str, CudaHostReport]  # type: ignore[assignment]


class LocalReport(BaseModel):
    format: Literal[1] = 1
    command: str
    findings: list[Finding] = []

    def to_json(self) -> str:
        return json.dumps(self.model_dump(), indent=2)

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.ATTENTION if any(one.severity != "info" for one in self.findings) else ExitCode.OK


class InspectReport(LocalReport):
    command: str = "inspect"
    target: str
    files: dict[str, dict[str, Any]]


class CacheReport(LocalReport):
    command: str = "cache inspect"
    entries: list[dict[str, Any]]
    # Verdicts on the named libraries, where entries could not be read.
    files: dict[str, dict[str, Any]] = {}
