"""The `selftest` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from jetprov.cli import flags


@dataclass(kw_only=True, eq=False, repr=False)
class Selftest(flags.Command, flags.Hosts, flags.Inventory):
    """Check what jetprov assumes about real boards, changing nothing, and save their scrubbed answers.

    Example: jetprov selftest inventory.yml -K
    """

    work = "selftest:run_selftest"

    output: Annotated[Path, Option("-o", "--output", help="The folder for the bundles.")] = Path("selftest")
    replay: Annotated[Path | None, Option(help="Examine a saved bundle, and reach no board.")] = None
