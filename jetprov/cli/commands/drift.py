"""The flags of `drift`, `diff`, `adopt` and `history`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from jetprov.cli import flags

# For commands that name their boards themselves.
_NAMED_BOARDS = {name: flag for name, flag in flags.BOARDS.items() if name not in ("limit", "shard")}
_SIDE = "A host as it is now, or HOST@WHEN: 'good', a run's id, a date, or an age such as 7d."


@flags.taking(flags.BOARDS, flags.RUN, flags.TASKS, flags.ROLLOUT)
def drift(
    context: typer.Context,
    inventory: flags.Inventory = None,
    playbook: flags.Playbook = None,
    fail_on: Annotated[
        Literal["any", "new", "never"], Option(help="Which drift, and which offline boards, fail the run.")
    ] = "any",
    offline_grace: Annotated[
        str, Option(metavar="TIME", help="How long a board may go unseen before that counts: 36h, 3d.")
    ] = "0",
    quiet: Annotated[bool, Option("-q", "--quiet", help="Print nothing unless there is news.")] = False,
    accept: Annotated[
        bool, Option("--accept", help="Take the boards as they are for their last good state.")
    ] = False,
    fix: Annotated[
        bool, Option("--fix", help="Apply, with gates and canaries, where that mends drift.")
    ] = False,
    gates: Annotated[bool, Option("--gates", help="Also measure the gates.")] = False,
    allow_pause: flags.AllowPause = False,
    skip_gate: flags.SkipGate = None,
    allow_reboot: flags.AllowReboot = False,
    diff: flags.Diff = False,
) -> None:
    """Show what differs from the declaration or from the last good state, and since when.

    Example: jetprov drift inventory.yml --fail-on new --offline-grace 3d
    """
    from jetprov.cli.run.drift import run_drift

    raise typer.Exit(run_drift(context.params))


@flags.taking(_NAMED_BOARDS)
def diff(
    context: typer.Context,
    inventory: flags.Inventory = None,
    first: Annotated[str | None, Argument(metavar="A", help=_SIDE, show_default=False)] = None,
    second: Annotated[str | None, Argument(metavar="B", help="The same.", show_default=False)] = None,
    verbose: Annotated[bool, Option("-v", "--verbose", help="Show every package and file.")] = False,
) -> None:
    """Compare two boards, or one board at two times, with the likely causes first.

    Example: jetprov diff inventory.yml cam-07@good cam-07
    """
    from jetprov.cli.run.drift import run_diff

    raise typer.Exit(run_diff(context.params))


@flags.taking(_NAMED_BOARDS)
def adopt(
    context: typer.Context,
    inventory: flags.Inventory = None,
    host: Annotated[
        str | None, Argument(help="A board that is known to be good.", show_default=False)
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The file, or - to print. By default, host_vars/HOST.yml.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Replace the file, and keep the old one beside it.")
    ] = False,
) -> None:
    """Write the variables of a known-good board, and propose gates for its engines.

    Example: jetprov adopt inventory.yml cam-01 -o group_vars/cameras.yml
    """
    from jetprov.cli.run.adopt import run_adopt

    raise typer.Exit(run_adopt(context.params))


def history(
    context: typer.Context,
    inventory: Annotated[
        Path | None, Argument(help="The inventory, beside which the history lies.", show_default=False)
    ] = None,
    host: Annotated[str | None, Argument(help="Show this board's timeline.", show_default=False)] = None,
    inventory_flag: Annotated[Path | None, Option("-i", "--inventory", help="The same, as a flag.")] = None,
    state_dir: flags.StateDir = None,
    last: Annotated[int, Option("-n", "--last", min=0, help="How many entries to show; 0 for all.")] = 30,
    keep_days: Annotated[
        int | None, Option(min=1, max=36500, help="From now on, forget runs older than this. 90 at first.")
    ] = None,
    json: flags.Json = False,
) -> None:
    """Show earlier runs, or one board's timeline.

    Example: jetprov history inventory.yml cam-07
    """
    from jetprov.cli.run.history import run_history

    run_history(context.params)


def add_commands(app: typer.Typer) -> None:
    for command in (drift, diff, adopt, history):
        app.command()(command)
