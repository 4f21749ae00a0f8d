"""The report. Its JSON is a public contract: keys are added, never renamed or removed."""

import json
from collections import Counter
from enum import IntEnum
from typing import Any, Literal

from pydantic import BaseModel, Field

from jetprov.errors import Origin
from jetprov.findings import Finding
from jetprov.inventory.shards import MOST_SHARDS
from jetprov.report.redact import conceal

HostStatus = Literal[
    "ok", "changed", "drifted", "reboot_pending", "failed", "rolled_back", "unreachable", "not_attempted"
]
TaskStatus = Literal["ok", "changed", "drifted", "skipped", "not_checkable", "failed", "undone"]
GateStatus = Literal["passed", "failed", "not_measured"]


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    ATTENTION = 3
    UNREACHABLE = 4


_EXIT_CODES: dict[HostStatus, ExitCode] = {
    "failed": ExitCode.FAILED,
    "rolled_back": ExitCode.FAILED,
    "drifted": ExitCode.ATTENTION,
    "reboot_pending": ExitCode.ATTENTION,
    "unreachable": ExitCode.UNREACHABLE,
}


class TaskReport(BaseModel):
    name: str
    module: str
    status: TaskStatus = "ok"
    # In a loop, these two have one entry for each item.
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    message: str = ""
    remedy: str = ""
    undoable: bool = True
    needs_reboot: bool = False
    # The task failed, and `ignore_errors` let the board go on.
    ignored: bool = False
    # What let it go on was a `rescue`.
    rescued: bool = False
    # A unified diff of the text files that it changes, with --diff.
    diff: str = ""
    # Under `drift` and `audit`: an apply would mend what has drifted; something could not be read.
    fixable: bool = False
    unreadable: bool = False
    # Also under those: an apply would fail at this task.
    stops_apply: bool = False
    # Under `plan`, `drift` and `audit`: a canary has rejected this change.
    rejected: bool = False
    # A digest of what each of its items asks for. It stays out of every report, like the arguments.
    declared: set[str] = Field(default_factory=set, exclude=True)
    # Where it is written, by which a saved plan knows it.
    origin: Origin | None = Field(None, exclude=True)


class GateMeasurement(BaseModel):
    status: GateStatus
    measured: int | float | None = None
    # None for a measurement that follows no change.
    after_task: str | None = None
    after_undo: bool = False
    message: str = ""
    # The other figures that the probe took, and the conditions that it ran under.
    details: dict[str, Any] = {}
    # What the probe printed.
    output: str = ""


class GateReport(GateMeasurement):
    """The measurement that decided: the one that stopped the board, or else the last."""

    name: str
    type: str
    limit: int | float | None = None
    failed_before: bool = False
    measurements: list[GateMeasurement] = []


class CheckReport(BaseModel):
    """A built-in check: the verdict that stopped the board, or else the last."""

    name: str
    status: GateStatus
    message: str = ""


class Difference(BaseModel):
    """One thing that `drift` or `diff` found to differ, or could not compare."""

    # The same from run to run, such as "package:libnvinfer8" or "task:Lock the clocks".
    key: str
    status: Literal["drifted", "not_checkable", "unreadable"] = "drifted"
    against: Literal["declaration", "last_good", "other"]
    expected: str | None = None
    found: str | None = None
    # A unified diff, where a text file differs.
    diff: str = ""
    # Which of the two has changed since the last good state, where that is known.
    moved: Literal["board", "declaration"] | None = None
    new: bool = True
    # Times are UTC, in ISO 8601.
    first_seen: str | None = None
    # The command that did it, where apt's log shows that.
    caused_by: str = ""
    # Whether an apply would mend it.
    fixable: bool = False
    # The key of the task's difference that says the same, where a declared value has moved.
    declared_by: str = ""
    # This run has put it right, or has taken it into the last good state.
    outcome: Literal["mended", "accepted"] | None = None
    message: str = ""
    remedy: str = ""

    @property
    def counts(self) -> bool:
        """Whether it makes a board `drifted`."""
        return self.status != "not_checkable" and self.outcome is None


RepairStatus = Literal["repaired", "not_repaired", "planned"]


class RepairReport(BaseModel):
    """What `audit --fix` did about one finding."""

    rule: str
    subject: str = ""
    # The name of the task that makes it.
    task: str
    status: RepairStatus
    # What to declare so that it stays in force.
    variables: dict[str, Any] = {}


class HostReport(BaseModel):
    status: HostStatus = "not_attempted"
    # Why the board has its status, where that is not ok or changed.
    message: str = ""
    remedy: str = ""
    facts: dict[str, Any] = {}
    tasks: list[TaskReport] = []
    gates: list[GateReport] = []
    checks: list[CheckReport] = []
    findings: list[Finding] = []
    # After an undo that could not finish: the changes of this run that are still on the board.
    remaining: list[str] = []
    reboots: int = 0
    canary: bool = False
    # It was refused a change that a canary has rejected, or that has not passed on its canary.
    # With `window`, its maintenance window was closed.
    held: Literal["rejected", "unproven", "window"] | None = None
    # For how many seconds each service was paused for the gates.
    downtime: dict[str, float] = {}
    differences: list[Difference] = []
    # Under `drift`, of a board that is offline: when it last answered.
    last_seen: str | None = None
    # Under `audit`: every rule, so that one that passed can be told from one that was not run.
    rules: dict[str, Literal["passed", "fired", "not_applicable", "unreadable"]] = {}
    repairs: list[RepairReport] = []
    # Something has happened that no earlier run has reported.
    news: bool = False
    # Under `drift`: `--fail-on` or `--offline-grace` keeps its status out of the exit code.
    tolerated: bool = False

    def tasks_by_name(self) -> dict[str, TaskReport]:
        """The second task of a name is "NAME (2)"."""
        seen = Counter[str]()
        named: dict[str, TaskReport] = {}
        for task in self.tasks:
            name = task.name
            while name in named:
                seen[task.name] += 1
                name = f"{task.name} ({seen[task.name] + 1})"
            named[name] = task
        return named

    def note(self, finding: Finding) -> None:
        if finding not in self.findings:
            self.findings.append(finding)


class Group(BaseModel):
    """Boards with the same Jetson facts."""

    hosts: list[str]
    # The facts in which they differ from the largest group.
    differs: dict[str, Any]


class ShardReport(BaseModel):
    """The part of the selected hosts that a run with `--shard` took."""

    number: int = Field(ge=1)
    of: int = Field(ge=1, le=MOST_SHARDS)
    # Of the hosts of all shards together: how many, and a hash of their names.
    fleet_size: int
    fleet: str


class Report(BaseModel):
    format: Literal[1] = 1
    command: str
    run_id: str
    hosts: dict[str, HostReport]
    skipped_gates: list[str] = []
    accepted_regression: bool = False
    # Why the rollout stopped early, if it did.
    halted: str | None = None
    interrupted: bool = False
    # Under `rollback`: the run that it undoes.
    undone_run: str | None = None
    # Under `facts`: the largest first.
    groups: list[Group] = []
    shard: ShardReport | None = None
    # After `report merge`: the runs that it joined, and the shards that it went without.
    merged_runs: list[str] = []
    missing_shards: list[int] = []

    def model_post_init(self, _context: Any, /) -> None:
        conceal(self)

    def model_dump(self, **options: Any) -> dict[str, Any]:
        """Also without the secrets in what has been added since the report was made."""
        return BaseModel.model_dump(conceal(self), **options)

    def to_json(self) -> str:
        # Not pydantic's own encoder, which refuses the file names that are not UTF-8.
        return json.dumps(self.model_dump(), indent=2)

    @property
    def exit_code(self) -> ExitCode:
        statuses = {host.status for host in self.hosts.values() if not host.tolerated}
        if self.command == "rollback":
            statuses.discard("rolled_back")
        codes = {_EXIT_CODES[status] for status in statuses if status in _EXIT_CODES}
        codes |= {ExitCode.UNREACHABLE} if self.missing_shards else set()
        held = {host.held for host in self.hosts.values()}
        if "rejected" in held or ("unproven" in held and not codes):
            return ExitCode.FAILED
        codes |= {ExitCode.ATTENTION} if "window" in held else set()
        return ExitCode.FAILED if self.interrupted else min(codes, default=ExitCode.OK)
