"""The `init` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jetprov.cli import flags


@dataclass(kw_only=True, eq=False, repr=False)
class Init(flags.Command, flags.Login, flags.Json):
    """Start a project: an inventory, its variables, a playbook, and schemas for your editor.

    Example: jetprov init fleet --from nvidia@cam-01 -K
    """

    work = "init:run_init"

    folder: Annotated[Path, Argument(metavar="[DIR]", help="The project's folder.")] = Path()
    board: Annotated[
        str | None,
        Option("--from", metavar="[USER@]HOST[:PORT]", help="Take the variables from this board, as it is."),
    ] = None
    ssh_common_args: flags.SshArgs = None
