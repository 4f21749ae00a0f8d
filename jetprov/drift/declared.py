"""The differences from the declaration, out of an inspected board's tasks and gates."""

from collections.abc import Mapping, Sequence
from typing import Literal

from jetprov.drift.summarize import is_ignored
from jetprov.drift.task_keys import declaration_of, stored_key, tasks_by_key
from jetprov.engine.task.drift_status import UNSETTLED
from jetprov.report.format_values import changed_values
from jetprov.report.model import Difference, HostReport, TaskReport


def of_tasks(host: HostReport, met: Mapping[str, str] | None) -> list[Difference]:
    """`met` has each task's declaration when the board last matched it; None if the playbook is new."""
    blocker = next((task for task in host.tasks if task.stops_apply), None)
    differences = []
    for key, task in tasks_by_key(host).items():
        one = Difference(key=key, against="declaration", message=task.message, remedy=task.remedy)
        if task.status == "drifted":
            leaves = list(changed_values(task.before, task.after))
            # What is absent has no digest or mode either.
            absent = {name.rpartition(" ")[0] for name, old, _ in leaves if old == "absent"}
            leaves = [one for one in leaves if one[1] != "none" or one[0].rpartition(" ")[0] not in absent]
            one.found = "; ".join(f"{name} {old}" for name, old, _ in leaves) or None
            one.expected = "; ".join(f"{name} {new}" for name, _, new in leaves) or None
            if task.stops_apply:
                # What an apply would do on its way to failing is beside the point.
                one.found = one.expected = None
            one.diff, one.moved = task.diff, _moved(task, stored_key(key), met)
            one.fixable = task.fixable and not blocker
            if task.fixable and blocker:
                one.remedy = (
                    f"An apply stops at '{blocker.name}'. Mend that, or leave it out with --skip-tags."
                )
        elif task.status == "not_checkable":
            one.status = "unreadable" if task.unreadable else "not_checkable"
        else:
            continue
        differences.append(one)
    return differences


def of_gates(host: HostReport) -> list[Difference]:
    findings = {found.subject: found for found in host.findings if found.rule.startswith("gate-")}
    differences = []
    for gate in host.gates:
        if gate.status != "passed" and (finding := findings.get(gate.name)):
            one = Difference(key=f"gate:{gate.name}", against="declaration", remedy=finding.remedy)
            one.message = gate.message
            if gate.status == "failed":
                one.expected, one.found = "passed", "failed"
            else:
                one.status = "unreadable" if finding.severity == "error" else "not_checkable"
            differences.append(one)
    for finding in host.findings:
        if finding.rule in UNSETTLED:
            one = Difference(
                key=f"gate:{finding.rule}", against="declaration", expected="passed", found="not passed"
            )
            # An apply measures it, which may be all that is missing.
            one.message, one.remedy, one.fixable = (
                finding.message,
                finding.remedy,
                finding.rule != "harmed-by-change",
            )
            differences.append(one)
    return differences


def pass_over(differences: Sequence[Difference], ignored: Sequence[str]) -> None:
    """Only a pattern that spells out `task:` silences what is declared."""
    patterns = [pattern for pattern in ignored if pattern.startswith("task:")]
    for one in differences:
        if is_ignored(one.key, patterns):
            one.status, one.message = "not_checkable", "jetson_drift_ignore passes over it"
            one.fixable, one.moved, one.remedy = False, None, ""


def _moved(
    task: TaskReport, key: str, met: Mapping[str, str] | None
) -> Literal["board", "declaration"] | None:
    if met is None:
        return None
    # Under whatever name.
    if task.declared and declaration_of(task) in met.values():
        return "board"
    return "declaration" if key not in met or (met[key] and task.declared) else None
