"""From the flags of `selftest` to its checks and their output."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from jetprov.cli.commands.selftest import Selftest
from jetprov.cli.options import project_from
from jetprov.cli.outputs import publish
from jetprov.report.model import ExitCode
from jetprov.report.terminal.text import indented, plain
from jetprov.selftest import run
from jetprov.selftest.examination import Check

_STYLES = {"holds": "green", "broken": "bold red", "not_checked": "yellow", "not_applicable": "dim"}


def run_selftest(flags: Selftest) -> ExitCode:
    report: run.ReplayReport | run.SelftestReport
    if flags.replay:
        report = run.replay(flags.replay)
        code = report.exit_code
    else:
        project = project_from("facts", flags, flags.inventory)
        report = run.selftest(project, flags.output)
        code = publish(report, flags, project.state_dir)
    if flags.json:
        print(report.to_json())
    else:
        console = Console(highlight=False, soft_wrap=True)
        for line in _checks(report.assumptions) if isinstance(report, run.ReplayReport) else _hosts(report):
            console.print(line)
    return code


def _hosts(report: run.SelftestReport) -> Iterator[Text]:
    for name, host in report.hosts.items():
        yield plain(name, "bold")
        yield from _checks(host.assumptions)
        notes = [found.message for found in host.findings if found.severity == "info"]
        saved = f"Saved as {host.saved_as}. Read it before you share it." if host.saved_as else ""
        for text in (host.message, host.remedy, *notes, saved):
            yield from indented(text)


def _checks(checks: Sequence[Check]) -> Iterator[Text]:
    for check in checks:
        status = plain(f"    {check.status:<16}", _STYLES[check.status])
        yield status + plain(f"{check.assumption:<20}{check.detail}")
