"""Where a report goes besides the terminal: the files of `--report`, and the webhook."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from jetprov.cli.flags import Outputs
from jetprov.errors import JetprovError, Origin
from jetprov.history.database import Location
from jetprov.report.model import ExitCode, Report

if TYPE_CHECKING:
    from jetprov.report.trends import Figure
    from jetprov.report.webhook import Webhook

WEBHOOK_VARIABLE = "JETPROV_WEBHOOK"
_MOST_POINTS = 120


def check_outputs(flags: Outputs, inputs: Sequence[Path]) -> None:
    """Raises InputError for an output that could not be used at the end of the run."""
    _webhook(flags)
    for path in flags.report or ():
        from jetprov.report.files import check_destination

        check_destination(path, inputs)


def publish(report: Report, flags: Outputs, state_dir: Path, state: Location | None = None) -> ExitCode:
    """Returns the command's exit code. One output that fails keeps no other from its place."""
    problems = write_reports(report, flags.report or (), [state or state_dir])
    try:
        if webhook := _webhook(flags):
            webhook.tell(report, state_dir)
    except JetprovError as error:
        problems.append(error)
    return exit_code(report, problems)


def write_reports(report: Report, paths: Sequence[Path], histories: Sequence[Location]) -> list[JetprovError]:
    problems: list[JetprovError] = []
    for path in paths:
        from jetprov.report.files import format_of, write_whole

        try:
            write_whole(path, rendered(report, format_of(path), histories, problems))
        except JetprovError as error:
            problems.append(error)
    return problems


def rendered(report: Report, form: str, histories: Sequence[Location], problems: list[JetprovError]) -> str:
    from jetprov.report.files import render

    earlier: list[Figure] = []
    for state in histories if form == "html" else ():
        try:
            earlier += _earlier_figures(report, state)
        except JetprovError as error:
            problems.append(JetprovError(f"the page plots no earlier figures: {error.message}", error.remedy))
    return render(report, form, earlier)


def exit_code(report: Report, problems: Sequence[JetprovError]) -> ExitCode:
    for problem in problems:
        from jetprov.cli.errors import print_error

        print_error(problem)
    return ExitCode.FAILED if problems else report.exit_code


def _earlier_figures(report: Report, state: Location) -> Iterator["Figure"]:
    from jetprov.history.runs import gate_figures
    from jetprov.report.checks import started
    from jetprov.report.trends import Figure

    own, start = {report.run_id, *report.merged_runs}, started(report)
    for host, gates in gate_figures(state).items():
        for gate, figures in gates.items():
            times = [(datetime.fromisoformat(one.at), one) for one in figures if one.run_id not in own]
            for time, one in [pair for pair in times if pair[0] <= start][-_MOST_POINTS:]:
                if one.measured is not None:
                    passed = one.status == "passed"
                    yield Figure(host, gate, int(time.timestamp()), one.measured, one.limit, passed)


def _webhook(flags: Outputs) -> "Webhook | None":
    file = flags.webhook_file
    if not file and not os.environ.get(WEBHOOK_VARIABLE, "").strip():
        return None
    from jetprov.report.webhook import Webhook

    if file:
        return Webhook.from_file(file, Origin("--webhook-file"))
    return Webhook.parse(os.environ[WEBHOOK_VARIABLE], Origin(WEBHOOK_VARIABLE))
