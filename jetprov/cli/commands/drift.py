"""The flags of `drift`, `diff`, `diagnose`, `adopt` and `history`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from jetprov.cli import flags

_SIDE = "A host as it is now, or HOST@WHEN: 'good', a run's id, a date, or an age such as 7d."


@dataclass(kw_only=True)
class Drift(flags.Command, flags.Pause, flags.Rollout, flags.Tasks):
    """Show what differs from the declaration or from the last good state, and since when.

    Example: jetprov drift inventory.yml --fail-on new --offline-grace 3d
    """

    work = "drift:run_drift"

    fail_on: Annotated[
        Literal["any", "new", "never"], Option(help="Which drift, and which offline boards, fail the run.")
    ] = "any"
    offline_grace: Annotated[
        str, Option(metavar="TIME", help="How long a board may go unseen before that counts: 36h, 3d.")
    ] = "0"
    quiet: Annotated[bool, Option("-q", "--quiet", help="Print nothing unless there is news.")] = False
    accept: Annotated[
        bool, Option("--accept", help="Take the boards as they are for their last good state.")
    ] = False
    fix: Annotated[bool, Option("--fix", help="Apply, with gates and canaries, where that mends drift.")] = (
        False
    )
    gates: Annotated[bool, Option("--gates", help="Also measure the gates.")] = False


@dataclass(kw_only=True)
class Diff(flags.Command, flags.Boards, flags.Inventory):
    """Compare two boards, or one board at two times, with the likely causes first.

    Example: jetprov diff inventory.yml cam-07@good cam-07
    """

    work = "drift:run_diff"

    first: Annotated[str | None, Argument(metavar="A", help=_SIDE, show_default=False)] = None
    second: Annotated[str | None, Argument(metavar="B", help="The same.", show_default=False)] = None
    verbose: Annotated[bool, Option("-v", "--verbose", help="Show every package and file.")] = False


@dataclass(kw_only=True)
class Diagnose(flags.Command, flags.Reboot, flags.Pause, flags.Gates, flags.Boards, flags.Inventory):
    """Find out why one board is slower than another, and prove it with --try.

    Example: jetprov diagnose inventory.yml cam-07 cam-01 --try
    """

    work = "diagnose:run_diagnose"

    slow: Annotated[str | None, Argument(help="The slow board.", show_default=False)] = None
    good: Annotated[str | None, Argument(help=_SIDE, show_default=False)] = None
    tries: Annotated[
        bool, Option("--try", help="Change the slow board to prove the cause, and undo each change.")
    ] = False
    verbose: Annotated[bool, Option("-v", "--verbose", help="Show every difference.")] = False


@dataclass(kw_only=True)
class Adopt(flags.Command, flags.Boards, flags.Inventory):
    """Write the variables of known-good boards, and propose gates for their engines.

    Example: jetprov adopt inventory.yml cameras
    """

    work = "adopt:run_adopt"

    host: Annotated[
        str | None, Argument(metavar="PATTERN", help="Boards that are known to be good.", show_default=False)
    ] = None
    output: Annotated[
        Path | None, Option("-o", "--output", help="The file for what they share, or - to print.")
    ] = None
    force: Annotated[bool, Option("--force", help="Replace files, and keep the old ones beside them.")] = (
        False
    )


@dataclass(kw_only=True)
class History(flags.Command, flags.State, flags.Json):
    """Show earlier runs, or one board's timeline.

    Example: jetprov history inventory.yml cam-07
    """

    work = "history:run_history"

    inventory: Annotated[
        Path | None, Argument(help="The inventory, beside which the history lies.", show_default=False)
    ] = None
    host: Annotated[str | None, Argument(help="Show this board's timeline.", show_default=False)] = None
    inventory_flag: Annotated[Path | None, Option("-i", "--inventory", help="The same, as a flag.")] = None
    last: Annotated[int, Option("-n", "--last", min=0, help="How many entries to show; 0 for all.")] = 30
    keep_days: Annotated[
        int | None, Option(min=1, max=36500, help="From now on, forget runs older than this. 90 at first.")
    ] = None
