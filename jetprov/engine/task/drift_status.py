"""`drift` and `audit`: a plan in which whatever differs or cannot be read is noted, and the board goes on."""

from dataclasses import replace

from jetprov.engine.stop import BoardStops
from jetprov.engine.task.results import ItemResult, ItemResults, describe
from jetprov.errors import InputError, Unreadable
from jetprov.findings import Finding
from jetprov.gates.contract import AnyGate, Measurement
from jetprov.jetson.pins import FROZEN
from jetprov.modules.contract import Change
from jetprov.report.model import HostReport, TaskReport

# These leave their task `ok` in a plan, since an apply could do nothing about them.
_WARNINGS_OF_DRIFT = ("cache-stale",)
UNSETTLED = ("harmed-by-change", "unmeasured-change")
_RULES_OF_DRIFT = ("gate-failed", "gate-not-measured", "unreadable-fact", "unreadable-task", *UNSETTLED)


def review(passes: ItemResults, task: TaskReport, host: HostReport, *, no_log: bool) -> None:
    """Recasts a planned task's report: what would change or fail has drifted."""
    done = [one for _, one in passes if not one.ignored]
    unreadable = [one for one in done if isinstance(one.error, Unreadable | InputError)]
    refused = [one for one in done if one.status == "failed" and one not in unreadable]
    stale = [found for one in done for found in one.change.findings if found.rule in _WARNINGS_OF_DRIFT]
    differing = [one for one in done if _differs(one)]
    task.unreadable, task.stops_apply = bool(unreadable), bool(unreadable or refused or task.rejected)
    # Only an apply freezes a board that is on another version.
    task.message = task.message.replace(FROZEN, "")
    if differing or refused or stale:
        task.status, task.fixable = "drifted", bool(differing) and not task.stops_apply
    elif unreadable:
        task.status = "not_checkable"
    elif task.status == "changed":
        task.status, task.message = "not_checkable", "it acts on every run, and leaves nothing to compare"
    if stale and not no_log:
        task.message = "\n".join(filter(None, [task.message, *(found.message for found in stale)]))
        task.remedy = task.remedy or stale[0].remedy
    if unreadable:
        message = f"'{task.name}' could not be checked: {task.message}"
        host.note(Finding("unreadable-task", "error", message, task.remedy, subject=task.name))


def gate_finding(gate: AnyGate, taken: Measurement) -> Finding | None:
    name = str(gate.arguments.name)
    if taken.status == "passed":
        return None
    message = f"gate '{name}' failed: {taken.message}"
    finding = Finding("gate-failed", "error", message, taken.remedy, subject=name)
    if taken.status == "failed":
        return finding
    return replace(
        finding,
        rule="gate-not-measured",
        severity="warning" if gate.arguments.optional else "error",
        message=f"gate '{name}' was not measured: {taken.message}",
    )


def outcome(host: HostReport) -> BoardStops:
    drifted = any(task.status == "drifted" for task in host.tasks) or any(
        found.rule in _RULES_OF_DRIFT and found.severity == "error" for found in host.findings
    )
    return BoardStops("drifted" if drifted else "ok", "")


def _differs(done: ItemResult) -> bool:
    if done.status == "ok":
        return bool(done.change.awaits_reboot)
    return done.status == "changed" and not _is_action(done.change)


def _is_action(change: Change) -> bool:
    """A restart, a reboot or a touch, which no state of the board would make needless."""
    if change.converges or change.results_from_running:
        return False
    return bool(change.after_undo) or not describe(change)
