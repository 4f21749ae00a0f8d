"""From the flags of `apply`, `plan` and `facts` to a run, its output and its exit code."""

import getpass
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from jetprov.cli.ansible_cfg import options_of
from jetprov.cli.outputs import check_outputs, publish
from jetprov.drift.recorder import Recorder
from jetprov.engine.fleet.runner import Fleet
from jetprov.engine.project.loader import Project, load_project
from jetprov.engine.project.options import Command, Options
from jetprov.engine.project.prompts import answer_prompts
from jetprov.engine.rollout.serial import Amount
from jetprov.errors import InputError, Origin
from jetprov.inventory.shards import Shard
from jetprov.playbook.model import listed_in
from jetprov.report.format_values import visible
from jetprov.report.model import ExitCode, Report
from jetprov.runner import Run
from jetprov.transport.bandwidth import parse_bandwidth

if TYPE_CHECKING:
    from rich.console import Console

Flags = Mapping[str, Any]


def new_console() -> "Console":
    from jetprov.cli import terminal

    return terminal.new_console()


def run_command(command: str, flags: Flags) -> ExitCode:
    project = project_from(cast(Command, command), flags)
    if list_only(project, flags):
        return ExitCode.OK
    report = perform(project, Recorder(project), flags=flags)
    code = publish(report, flags, project.state_dir)
    if flags["json"]:
        print(report.to_json())
    else:
        from jetprov.cli.terminal import print_report

        print_report(report, verbose=flags["verbose"] > 0)
    return code


def list_only(project: Project, flags: Flags, console: "Console | None" = None) -> bool:
    """Whether a listing was asked for, and has been printed."""
    if not flags["list_hosts"] and not flags.get("list_tasks"):
        return False
    if listing := "\n".join(_listing(project, flags)):
        (console.out if console else print)(visible(listing))
    return True


def perform(
    project: Project,
    recorder: Recorder,
    *,
    console: "Console | None" = None,
    flags: Flags,
    command: str | None = None,
) -> Report:
    """Runs the project and stores its report, under another name if `command` gives one."""
    run = Run(project, recorder, _warn, flags.get("fail_on") or "warning")
    with _halting_on_interrupt(run.fleet):
        if flags["json"]:
            return run.perform(None, command)
        from jetprov.cli.terminal import watching

        with watching(project, console, flags["verbose"] > 0) as view:
            return run.perform(view, command)


def project_from(command: Command, flags: Flags) -> Project:
    project = load_project(*paths_from(flags), options_from(command, flags))
    if not flags.get("list_tasks"):
        answer_prompts(project)
    return project


def paths_from(flags: Flags) -> tuple[Path, Path | None]:
    given = [
        Path(path) for path in (flags["inventory_flag"], flags["inventory"], flags.get("playbook")) if path
    ]
    if not given:
        raise InputError(
            "no inventory was given", remedy="Name it first, as in 'jetprov apply hosts', or in ansible.cfg."
        )
    if len(given) > 2:
        raise InputError("too many files were given", remedy="Give one inventory and at most one playbook.")
    return given[0], given[1] if len(given) > 1 else None


def options_from(command: Command, flags: Flags) -> Options:
    if flags.get("gates") and command == "plan":
        raise InputError("a plan measures no gates", remedy="Use 'jetprov apply --gates'.")
    if flags.get("no_canary") and (flags["canary"] or flags["soak"]):
        raise InputError("--no-canary contradicts --canary and --soak", remedy="Leave one out.")
    check_outputs(flags)
    password = _ask("SSH password: ") if flags["ask_pass"] else None
    return Options(
        command=command,
        limit=flags["limit"],
        shard=None if flags.get("shard") is None else Shard.parse(flags["shard"]),
        extra_vars=flags["extra_vars"] or (),
        tags=_words(flags.get("tags")),
        skip_tags=_words(flags.get("skip_tags")),
        forks=flags["forks"],
        user=flags["user"],
        password=password,
        become_password=(_ask("sudo password: ") or password) if flags["ask_become_pass"] else None,
        private_key=Path(flags["private_key"]) if flags["private_key"] else None,
        accept_new_host_keys=flags["accept_new_host_keys"],
        bandwidth=None if flags.get("bwlimit") is None else parse_bandwidth(flags["bwlimit"]),
        allow_reboot=flags.get("allow_reboot", False),
        diff=flags.get("diff", False),
        verbosity=flags.get("verbose", 0),
        gates=flags.get("gates", False),
        skip_gates=_words(flags.get("skip_gate")),
        accept_regression=flags.get("accept_regression", False),
        gradual=not flags.get("no_canary"),
        canary=flags.get("canary"),
        soak=flags.get("soak", 0),
        max_failures=_amount(flags.get("max_failures")),
        resume=flags.get("resume", False),
        run=flags.get("run"),
        force=flags.get("force", False),
        allow_pause=flags.get("allow_pause", False),
        state_dir=Path(flags["state_dir"]) if flags["state_dir"] else None,
        **options_of(flags),
    )


def _amount(text: str | None) -> Amount | None:
    try:
        return None if text is None else Amount.parse(text)
    except ValueError as error:
        raise InputError(str(error), Origin("--max-failures")) from None


def _ask(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise InputError(
            "no password was typed", remedy="Run it on a terminal, or use the inventory."
        ) from None


def _words(values: list[str] | None) -> list[str]:
    return [word.strip() for value in values or () for word in value.split(",") if word.strip()]


def _listing(project: Project, flags: Flags) -> Iterator[str]:
    if flags["list_hosts"]:
        yield from project.plays_by_host
    if flags.get("list_tasks"):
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
