"""What the gates that start the user's workload share."""

import re
from dataclasses import replace

from pydantic import Field, field_validator, model_validator

from jetprov.argument_types import AbsolutePath, UnitName
from jetprov.facts.in_container import ContainerReader
from jetprov.facts.workloads import Workload
from jetprov.gates.contract import PlacedArguments
from jetprov.parsing.arguments import OneOrMany, Word
from jetprov.remote.reader import Reader


class WorkloadArguments(PlacedArguments):
    service: UnitName | None = Field(
        None, description="Run with this service's user, environment and folder."
    )
    ready: Word | None = Field(
        None,
        description="For a workload that keeps running: a regular expression for its output once it is up.",
    )
    chdir: AbsolutePath | None = Field(None, description="The folder to run in. By default, the user's home.")
    library_path: OneOrMany[AbsolutePath] = Field(
        [], description="The workload's `LD_LIBRARY_PATH`, such as a CUDA upgrade's `compat` folder."
    )

    @field_validator("ready")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"it is not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _has_one_owner(self) -> "WorkloadArguments":
        if self.service and self.place:
            raise ValueError("a workload runs as a 'service' or in a container, not both")
        return self

    def reader(self, board: Reader) -> Reader:
        """That of the place where the workload runs."""
        return ContainerReader(board, self.place) if self.place else board

    def shell(self, cmd: str) -> Workload:
        return Workload(["/bin/sh", "-c", cmd], self.timeout, self.ready)

    def placed(self, workload: Workload, board: Reader) -> Workload:
        workload = replace(workload, folder=self.chdir or ("." if self.place else None))
        return (workload.as_service(board, self.service) if self.service else workload).searching(
            self.library_path
        )
