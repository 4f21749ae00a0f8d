"""The `selftest` command."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from jetprov.cli import flags

if TYPE_CHECKING:
    from rich.text import Text

    from jetprov.selftest.examination import Check
    from jetprov.selftest.run import SelftestReport

_STYLES = {"holds": "green", "broken": "bold red", "not_checked": "yellow", "not_applicable": "dim"}


@flags.taking(flags.BOARDS)
def selftest(
    context: typer.Context,
    inventory: flags.Inventory = None,
    output: Annotated[Path, Option("-o", "--output", help="The folder for the bundles.")] = Path("selftest"),
    replay: Annotated[Path | None, Option(help="Examine a saved bundle, and reach no board.")] = None,
) -> None:
    """Check what jetprov assumes about real boards, changing nothing, and save their scrubbed answers.

    Example: jetprov selftest inventory.yml -K
    """
    from rich.console import Console

    from jetprov.cli.outputs import publish
    from jetprov.cli.run.apply import project_from
    from jetprov.selftest import run

    report: run.ReplayReport | run.SelftestReport
    if replay:
        report = run.replay(replay)
        code = report.exit_code
    else:
        project = project_from("facts", context.params)
        report = run.selftest(project, output)
        code = publish(report, context.params, project.state_dir)
    if context.params["json"]:
        print(report.to_json())
    else:
        console = Console(highlight=False, soft_wrap=True)
        for line in _checks(report.assumptions) if isinstance(report, run.ReplayReport) else _hosts(report):
            console.print(line)
    raise typer.Exit(code)


def _hosts(report: "SelftestReport") -> Iterator["Text"]:
    from jetprov.report.terminal.text import indented, plain

    for name, host in report.hosts.items():
        yield plain(name, "bold")
        yield from _checks(host.assumptions)
        notes = [found.message for found in host.findings if found.severity == "info"]
        saved = f"Saved as {host.saved_as}. Read it before you share it." if host.saved_as else ""
        for text in (host.message, host.remedy, *notes, saved):
            yield from indented(text)


def _checks(checks: Sequence["Check"]) -> Iterator["Text"]:
    from jetprov.report.terminal.text import plain

    for check in checks:
        status = plain(f"    {check.status:<16}", _STYLES[check.status])
        yield status + plain(f"{check.assumption:<20}{check.detail}")
