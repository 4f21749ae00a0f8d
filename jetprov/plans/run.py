"""Saves a plan, and applies one: it plans again, and applies to the boards that need nothing else."""

import os
import secrets
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from jetprov.drift.fix import Perform
from jetprov.drift.recorder import Recorder
from jetprov.engine.project.loader import SITE_PLAYBOOK, Project
from jetprov.errors import InputError, Origin
from jetprov.plans import file
from jetprov.plans.file import PlannedChange, PlannedHost, SavedPlan
from jetprov.plans.inputs import Inputs
from jetprov.playbook.model import Attempt, steps_in, tasks_in
from jetprov.redaction import MASK
from jetprov.report.model import HostReport, Report
from jetprov.report.redact import conceal

_PENDING = ("changed", "not_checkable")


def save_plan(project: Project, report: Report, read: Collection[Path], path: Path) -> None:
    """`read` are the files that were read while the project was loaded and planned."""
    if os.path.realpath(path) in map(os.path.realpath, read):
        raise InputError(
            f"{path} is an input of this command", Origin("--out"), "Give the plan another name."
        )
    if os.path.realpath(path) in map(os.path.realpath, read):
        raise InputError(
            f"{path} is an input of this command", Origin("--out"), "Give the plan another name."
        )
    options, salt = project.options, secrets.token_hex(16)
    inputs = Inputs(project, salt, path)
    plan = SavedPlan(
        run_id=report.run_id,
        inventories=list(map(str, (project.inventory.path, *options.more_inventories))),
        playbook=None if project.playbook.path == SITE_PLAYBOOK else str(project.playbook.path),
        tags=list(options.tags),
        skip_tags=list(options.skip_tags),
        salt=salt,
        files=inputs.files(read),
        settings=inputs.settings(),
        hosts={name: _planned(host, inputs) for name, host in conceal(report).hosts.items()},
    )
    file.save(plan, path)


def apply_plan(
    project: Project, plan: SavedPlan, path: Path, read: Collection[Path], look: Perform, perform: Perform
) -> Report:
    """`read` are the files that loading the project has read. `look` performs without showing anything."""
    inputs, origin = Inputs(project, plan.salt, path), Origin(str(path))
    inputs.check(plan, read, origin)
    hosts = [name for name in project.plays_by_host if name in plan.hosts]
    if not hosts and not (project.options.resume or project.options.shard):
        raise InputError("the plan has none of the selected boards", origin, "Check --limit.")
    planning = replace(
        project, options=replace(project.options, command="plan", only=set(hosts), gates=False)
    )
    needed = look(planning, Recorder(planning))
    if needed.interrupted:
        return needed
    approved, left_alone = {}, {}
    for name, host in conceal(needed).hosts.items():
        now = _planned(host, inputs)
        listed = _listed_for(plan, name, now.kind)
        was_offline = plan.hosts[name].kind is None
        beyond = [
            one.task for one in now.changes if not any(_covers(its, one, was_offline) for its in listed)
        ]
        if host.status in ("unreachable", "failed"):
            left_alone[name] = host.model_copy(update={"tasks": []})
        elif beyond:
            names = ", ".join(f"'{task}'" for task in dict.fromkeys(beyond))
            message = f"it was left alone, since it now needs changes that the plan does not list: {names}"
            left_alone[name] = HostReport(
                status="failed", facts=host.facts, message=message, remedy="Make a new plan for it."
            )
        else:
            approved[name] = {one.at for one in listed}

    # No plan can tell whether a task will fail.
    attempts = (
        step for play in project.playbook.plays for step in steps_in(play.steps) if isinstance(step, Attempt)
    )
    after_failure = {task.origin for one in attempts for task in tasks_in([*one.rescue, *one.always])}

    def is_planned(host: str, task: Origin) -> bool:
        return task in after_failure or inputs.place_of(task) in approved[host]

    applying = replace(project, options=replace(project.options, only=approved.keys(), is_planned=is_planned))
    return perform(applying, _WithLeftAlone(applying, hosts, left_alone))


class _WithLeftAlone(Recorder):
    """Those boards are in the report and the history too, and `--resume` takes them again."""

    def __init__(self, project: Project, hosts: list[str], left_alone: dict[str, HostReport]) -> None:
        super().__init__(project)
        self._hosts = hosts
        self._left_alone = left_alone

    def conclude(self, report: Report) -> None:
        report.hosts = {name: self._left_alone.get(name) or report.hosts[name] for name in self._hosts}
        super().conclude(report)


def _planned(host: HostReport, inputs: Inputs) -> PlannedHost:
    jetson = host.facts.get("jetson") or {}
    changes = [
        PlannedChange(
            task=task.name,
            module=task.module,
            at=inputs.place_of(task.origin),
            before=task.before,
            after=task.after,
            is_certain=task.status == "changed",
            needs_reboot=task.needs_reboot,
            undoable=task.undoable,
        )
        for task in host.tasks
        if task.status in _PENDING and task.origin
    ]
    kind = f"{jetson.get('module')}, L4T {jetson.get('l4t')}" if jetson else "not a Jetson"
    return PlannedHost(
        status=host.status, kind=None if host.status == "unreachable" else kind, changes=changes
    )


def _listed_for(plan: SavedPlan, name: str, kind: str | None) -> list[PlannedChange]:
    if plan.hosts[name].kind is not None:
        return plan.hosts[name].changes
    alike = (one for host in plan.hosts.values() if kind and host.kind == kind for one in host.changes)
    return list({(one.at, repr(one.after) if _must_be_alike(one) else ""): one for one in alike}.values())


def _covers(listed: PlannedChange, needed: PlannedChange, was_offline: bool) -> bool:
    if listed.at != needed.at:
        return False
    is_open = not listed.is_certain and not listed.after
    return is_open or (was_offline and not _must_be_alike(needed)) or _is_within(needed.after, listed.after)


def _must_be_alike(change: PlannedChange) -> bool:
    """A file may differ from board to board. Another release, power mode or engine is another change."""
    return change.module.startswith("jetson_")


def _is_within(needed: object, listed: object) -> bool:
    """A board may need less by now, such as fewer items of a loop."""
    if isinstance(needed, dict) and isinstance(listed, dict):
        return all(
            str(key) in listed and _is_within(value, listed[str(key)]) for key, value in needed.items()
        )
    if isinstance(needed, list | tuple) and isinstance(listed, list):
        return all(any(_is_within(one, other) for other in listed) for one in needed)
    # The two runs may know different passwords, and so mask different words.
    return str(needed) == str(listed) or MASK in f"{needed}{listed}"
