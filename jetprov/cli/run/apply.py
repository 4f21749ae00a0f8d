"""The work of `apply`, `plan`, `facts`, `rollback` and `audit`: a run, its output and its exit code."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from jetprov.cli import flags as groups
from jetprov.cli.commands.apply import Apply, Facts, Rollback
from jetprov.cli.commands.audit import Audit
from jetprov.cli.options import project_from
from jetprov.cli.outputs import publish
from jetprov.drift.recorder import Recorder
from jetprov.engine.fleet.runner import Fleet
from jetprov.engine.project.loader import Project
from jetprov.engine.project.options import Command
from jetprov.errors import InputError
from jetprov.files import noting_inputs
from jetprov.playbook.model import listed_in
from jetprov.report.format_values import visible
from jetprov.report.model import ExitCode, Report
from jetprov.runner import Run

if TYPE_CHECKING:
    from rich.console import Console

    from jetprov.audit.run import Audit as Auditing


def new_console() -> "Console":
    from jetprov.cli import terminal

    return terminal.new_console()


def apply(flags: Apply) -> ExitCode:
    if flags.check:
        return plan(flags)
    if flags.out or flags.exit_code:
        raise InputError("--out and --exit-code are for a plan", remedy="Use 'jetprov plan'.")
    return _apply_saved(flags, flags.plan) if flags.plan else _run("apply", flags)


def plan(flags: Apply) -> ExitCode:
    if flags.plan or flags.wait_online:
        raise InputError("--plan and --wait-online are for an apply", remedy="Use 'jetprov apply'.")
    with noting_inputs() as read:
        project = project_from("plan", flags, flags.inventory)
        if list_only(project, flags):
            return ExitCode.OK
        report = perform(project, Recorder(project), flags=flags)
    code = _show(report, project, flags)
    if flags.out and not report.interrupted:
        from jetprov.plans.run import save_plan

        save_plan(project, report, read, flags.out)
    is_pending = flags.exit_code and any(host.status == "changed" for host in report.hosts.values())
    return min(code or ExitCode.ATTENTION, ExitCode.ATTENTION) if is_pending else code


def _apply_saved(flags: Apply, path: Path) -> ExitCode:
    from jetprov.plans.file import load
    from jetprov.plans.run import apply_plan

    saved = load(path)
    flags = replace(flags, tags=flags.tags or saved.tags, skip_tags=flags.skip_tags or saved.skip_tags)
    if not (flags.inventory or flags.inventory_flag):
        playbook = Path(saved.playbook) if saved.playbook else None
        flags = replace(flags, inventory_flag=list(map(Path, saved.inventories)), playbook=playbook)
    with noting_inputs() as read:
        project = project_from("apply", flags, flags.inventory)
    if list_only(project, flags):
        return ExitCode.OK
    look, act = partial(perform, flags=groups.Run(json=True)), partial(perform, flags=flags)
    report = waiting(project, lambda one: apply_plan(one, saved, path, read, look, act), flags)
    return _show(report, project, flags)


def facts(flags: Facts) -> ExitCode:
    return _run("facts", flags)


def rollback(flags: Rollback) -> ExitCode:
    return _run("rollback", flags)


def audit(flags: Audit) -> ExitCode:
    from jetprov.audit.fix import check_fix

    rollout = {one.name: getattr(flags, one.name) for one in fields(groups.Rollout)}
    check_fix(flags.fix, {"check": flags.check, **rollout})
    return _run("audit", flags)


def _run(command: Command, flags: groups.Run) -> ExitCode:
    project = project_from(command, flags, flags.inventory)
    if list_only(project, flags):
        return ExitCode.OK
    return _show(waiting(project, partial(_once, flags=flags), flags), project, flags)


def _once(project: Project, flags: groups.Run) -> Report:
    if not (isinstance(flags, Audit) and flags.fix):
        return perform(project, Recorder(project), flags=flags)
    from jetprov.audit.fix import fix

    def run(project: Project, recorder: Recorder, audit: "Auditing | None") -> Report:
        return perform(project, recorder, flags=flags, audit=audit)

    return fix(project, flags.fail_on.value, run, check=flags.check)


def waiting(project: Project, run: Callable[[Project], Report], flags: groups.Run) -> Report:
    if not isinstance(flags, groups.Tasks) or flags.wait_online is None:
        return run(project)
    from jetprov.waiting import seconds_in, until_online

    def say(text: str) -> None:
        with suppress(OSError):
            print(visible(text), file=sys.stderr, flush=True)

    return until_online(project, run, seconds_in(flags.wait_online), say)


def _show(report: Report, project: Project, flags: groups.Run) -> ExitCode:
    code = publish(report, flags, project.state_dir, project.state)
    if flags.json:
        print(report.to_json())
    else:
        from jetprov.cli.terminal import print_report

        print_report(report, verbose=flags.verbose > 0)
    return code


def list_only(project: Project, flags: groups.Run, console: "Console | None" = None) -> bool:
    """Whether a listing was asked for, and has been printed."""
    lists_tasks = isinstance(flags, groups.Tasks) and flags.list_tasks
    lines = [*(project.plays_by_host if flags.list_hosts else ()), *(_tasks(project) if lists_tasks else ())]
    if lines:
        (console.out if console else print)(visible("\n".join(lines)))
    return flags.list_hosts or lists_tasks


def perform(
    project: Project,
    recorder: Recorder,
    *,
    console: "Console | None" = None,
    flags: groups.Run,
    command: str | None = None,
    audit: "Auditing | None" = None,
) -> Report:
    """Runs the project and stores its report, under another name if `command` gives one."""
    run = Run(project, recorder, _warn, flags.fail_on.value if isinstance(flags, Audit) else "warning", audit)
    with _halting_on_interrupt(run.fleet):
        if flags.json:
            return run.perform(None, command)
        from jetprov.cli.terminal import watching

        with watching(project, console, flags.verbose > 0) as view:
            return run.perform(view, command)


def _tasks(project: Project) -> Iterator[str]:
    for play in project.playbook.plays:
        yield f"play: {play.name}"
        for task in filter(project.runs, listed_in(play.steps)):
            yield f"  {task.name}" + (f"  [{', '.join(sorted(task.tags))}]" if task.tags else "")


@contextmanager
def _halting_on_interrupt(fleet: Fleet) -> Iterator[None]:
    """The first Ctrl-C lets each board finish the change in hand. The second ends the process."""

    def halt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fleet.halt.interrupt()

    previous = signal.signal(signal.SIGINT, halt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _warn(message: str) -> None:
    from jetprov.cli.terminal import warn

    warn(message)
