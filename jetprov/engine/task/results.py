"""How each item of a task went, and what the report and `register` make of them all."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field

from jetprov.engine.task.arguments import Item
from jetprov.engine.task.identity import Identity
from jetprov.errors import InputError, ReportedError
from jetprov.findings import Finding
from jetprov.modules.contract import Change
from jetprov.playbook.model import Task
from jetprov.report.model import TaskReport, TaskStatus
from jetprov.templating.scope import UNKNOWN, NotKnownYet

_MOST_SERIOUS_FIRST: tuple[TaskStatus, ...] = ("failed", "changed", "not_checkable", "ok", "skipped")


@dataclass
class ItemResult:
    status: TaskStatus
    change: Change = field(default_factory=Change)
    result: dict[str, object] = field(default_factory=dict)
    message: str = ""
    remedy: str = ""
    ignored: bool = False
    # A plan does not run commands, and must not pretend to know their results.
    result_unknown: bool = False
    error: ReportedError | None = None
    # The host that gets its facts, with `delegate_facts`.
    facts_for: str | None = None
    # Of a change that is only planned: what it is known by, and whether a canary has rejected it.
    identity: Identity | None = None
    is_rejected: bool = False

    @classmethod
    def failure(cls, error: ReportedError) -> "ItemResult":
        place = f"{error.origin}: " if isinstance(error, InputError) and error.origin else ""
        return cls("failed", message=place + error.message, remedy=error.remedy, error=error)

    @classmethod
    def not_known(cls, unknown: NotKnownYet) -> "ItemResult":
        message = f"it depends on '{unknown.name}', which only a real run gives"
        return cls("not_checkable", message=message, result_unknown=True)

    def as_variable(self) -> dict[str, object]:
        variable = {"changed": self.status == "changed", **self.result, "failed": self.status == "failed"}
        if self.status == "skipped":
            variable |= {"skipped": True, "skip_reason": self.message or "Conditional result was False"}
        if self.status == "failed":
            variable["msg"] = self.message
            variable["failed"] = not (self.ignored and "unreachable" in self.result)
        return variable


ItemResults = Sequence[tuple[Item, ItemResult]]


def describe(change: Change) -> str:
    differing = (key for key in change.after if change.before.get(key) != change.after[key])
    return "; ".join(f"{key} is {change.before.get(key)}, not {change.after[key]}" for key in differing)


def registered(task: Task, passes: ItemResults) -> object:
    if any(done.result_unknown for _, done in passes):
        return UNKNOWN
    if task.loop is None:
        return passes[0][1].as_variable()
    results = [{**done.as_variable(), **(item.variables or {})} for item, done in passes]
    flags = {flag: any(result[flag] for result in results) for flag in ("changed", "failed")}
    return {"results": results, **flags, "skipped": all(done.status == "skipped" for _, done in passes)}


def summarise(task: Task, passes: ItemResults, report: TaskReport) -> None:
    statuses = {done.status for _, done in passes}
    report.status = next((status for status in _MOST_SERIOUS_FIRST if status in statuses), "skipped")
    failures = [done for _, done in passes if done.status == "failed"]
    report.ignored = bool(failures) and all(done.ignored for done in failures)
    changes = [done.change for _, done in passes if done.change.steps]
    report.undoable = all(change.undo is not None for change in changes)
    report.needs_reboot = any(done.change.needs_reboot or done.change.awaits_reboot for _, done in passes)
    report.rejected = any(done.is_rejected for _, done in passes)
    if task.no_log:
        report.message = "hidden by no_log" if any(done.message for _, done in passes) else ""
        return
    messages = []
    for number, (item, done) in enumerate(passes, 1):
        if item.label is None:
            report.before, report.after = dict(done.change.before), dict(done.change.after)
        elif done.change.after:
            label = f"{item.label} ({number})" if item.label in report.after else item.label
            report.before[label], report.after[label] = dict(done.change.before), dict(done.change.after)
        if done.message:
            messages.append(done.message if item.label is None else f"{item.label}: {done.message}")
    report.message = "\n".join(messages)
    report.remedy = " ".join(dict.fromkeys(done.remedy for _, done in passes)).strip()
    report.diff = "".join(_diff(path, *texts) for change in changes for path, texts in change.texts.items())


def unspoken(finding: Finding, report: TaskReport) -> Finding:
    """Of a task with `no_log`, whose arguments it may quote."""
    return Finding(finding.rule, finding.severity, f"'{report.name}' has {finding.rule}, hidden by no_log")


def _diff(path: str, before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), path, path, lineterm="")
    return "".join(f"{line}\n" for line in lines)
