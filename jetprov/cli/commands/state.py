"""The flags of `state copy`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from typer import Argument

from jetprov.cli import flags


@dataclass(kw_only=True, eq=False, repr=False)
class Copy(flags.Command):
    """Copy a state folder into the shared database. What the database holds already stays.

    Example: jetprov state copy .jetprov --state postgresql://ci@db.example/fleet
    """

    work = "state:copy"

    folder: Annotated[Path, Argument(help="The state folder.")] = Path(".jetprov")
    state: flags.StateUrl = field(default=None, repr=False)
