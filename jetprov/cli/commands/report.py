"""The `report` command, and `report merge`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jetprov.cli import flags

_STORED = "A stored run"
_MERGE = "With merge"


@dataclass(kw_only=True, eq=False, repr=False)
class Report(flags.Command, flags.State, flags.Json):
    """Render a stored run or a saved report in any format, or join the reports of a run with --shard.

    Examples:
      jetprov report inventory.yml --command drift -o fleet.html -o fleet.xml
      jetprov report merge shard-*.json -o fleet.html
    """

    work = "report:run_report"

    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="[SOURCE | merge FILE...]",
            help="A saved JSON report, a run's id, or the inventory that the history is beside.",
        ),
    ] = None
    report: Annotated[list[Path] | None, Option("-o", "--report", metavar="FILE", help=flags.REPORT_HELP)] = (
        None
    )
    form: Annotated[
        str | None, Option("--format", help="Print it as html, json, junit, markdown or prometheus.")
    ] = None
    inventory_flag: flags.InventoryFlag = None
    run: Annotated[str | None, Option(help="This run. By default, the last.", rich_help_panel=_STORED)] = None
    command: Annotated[
        str | None, Option(help="The last run of this command, such as drift.", rich_help_panel=_STORED)
    ] = None
    allow_missing: Annotated[
        bool,
        Option("--allow-missing", help="Go on without some shards, and say so.", rich_help_panel=_MERGE),
    ] = False
    within: Annotated[
        float,
        Option(min=0, max=8760, help="Hours by which the shards' starts may differ.", rich_help_panel=_MERGE),
    ] = 12
    history: Annotated[
        list[Path] | None,
        Option(help="A shard's state folder, for the page's plots. Repeatable.", rich_help_panel=_MERGE),
    ] = None
