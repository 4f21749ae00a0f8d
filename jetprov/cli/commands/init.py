"""The `init` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jetprov.cli import flags

_LOGIN = ("user", "ask_pass", "ask_become_pass", "private_key", "accept_new_host_keys", "ssh_common_args")


@flags.taking(
    {name: flag for name, flag in {**flags.BOARDS, **flags.RUN}.items() if name in (*_LOGIN, "json")}
)
def init(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="The project's folder.")] = Path(),
    board: Annotated[
        str | None,
        Option("--from", metavar="[USER@]HOST[:PORT]", help="Take the variables from this board, as it is."),
    ] = None,
) -> None:
    """Start a project: an inventory, its variables, a playbook, and schemas for your editor.

    Example: jetprov init fleet --from nvidia@cam-01 -K
    """
    from jetprov.cli.run.init import run_init

    defaults = {name: default for name, (_, default) in flags.BOARDS.items()}
    raise typer.Exit(run_init(folder, board, defaults | context.params))
