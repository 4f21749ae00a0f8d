"""`jetprov lab`: virtual boards."""

from pathlib import Path
from typing import Annotated

import typer

from jetprov.cli.app import App

Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The lab's directory.")]


def up(
    directory: Directory,
    specs: Annotated[
        list[str],
        typer.Argument(metavar="PROFILE[:COUNT]...", help="Names from `lab profiles`, or profile files."),
    ],
) -> None:
    """Boot boards, and write DIR/inventory.yml and DIR/ssh_config for them.

    Example: jetprov lab up demo agx-orin-35.4.1 xavier-nx-35.4.1:2
    """
    import logging

    from jetprov.lab.fleet import Lab

    progress = logging.getLogger("jetprov.lab")
    progress.setLevel(logging.INFO)
    progress.addHandler(logging.StreamHandler())
    lab = Lab.up(directory, specs)
    for host in lab.hosts:
        typer.echo(f"{host} is up on port {lab.board(host).port}")
    typer.echo(f"Inventory: {lab.inventory}")


def execute(
    directory: Directory,
    host: Annotated[str, typer.Argument(metavar="HOST")],
    command: Annotated[list[str], typer.Argument(metavar="-- CMD...")],
) -> None:
    """Run a command on a board as root, passing on input, output and exit code.

    Example: jetprov lab exec demo agx-orin-35.4.1-1 -- nvpmodel -q
    """
    from jetprov.lab.fleet import Lab

    raise typer.Exit(Lab(directory).board(host).execute(command))


def fault(
    directory: Directory,
    host: Annotated[str, typer.Argument(metavar="HOST")],
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="cut-link, stall-link, power-loss, full-disk, apt-lock, no-return, failing-script, "
            "wrong-clock, or clear to end them all.",
        ),
    ],
) -> None:
    """Make something go wrong with a board.

    Example: jetprov lab fault demo agx-orin-35.4.1-1 power-loss
    """
    from jetprov.lab.fleet import Lab

    Lab(directory).fault(host, kind)


def down(directory: Directory) -> None:
    """End the boards and delete their disks. Your own files in DIR stay.

    Example: jetprov lab down demo
    """
    from jetprov.lab.fleet import Lab

    typer.echo(
        f"The lab in {directory} is down." if Lab(directory).down() else f"No lab is up in {directory}."
    )


def profiles() -> None:
    """List the kinds of board.

    Example: jetprov lab profiles
    """
    from jetprov.lab.profiles import load_profile, profile_names

    names = profile_names(with_docker=True)
    for name in names:
        typer.echo(f"{name:{max(map(len, names))}}  {load_profile(name).summary}")


app = App("Run virtual Jetson boards on this machine.")
app.add(up, fault, down, profiles)
app.add(execute, name="exec")
