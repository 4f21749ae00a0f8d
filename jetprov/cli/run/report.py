"""`report` and `report merge`, which reach no board."""

import re
import sys
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from rich.console import Console

from jetprov.cli import outputs
from jetprov.cli.commands.report import Report as Flags
from jetprov.errors import InputError, JetprovError, Origin, did_you_mean
from jetprov.history import runs
from jetprov.history.database import Location, locate
from jetprov.history.sharing import open_state
from jetprov.inventory.loader import folder_of
from jetprov.inventory.settings import load_settings
from jetprov.report import merging
from jetprov.report.checks import caveats, started, tally
from jetprov.report.files import FORMATS, check_destination
from jetprov.report.load import load_report
from jetprov.report.model import ExitCode, Report
from jetprov.report.terminal.summary import trouble_lines
from jetprov.report.terminal.text import plain

_RUN_ID = re.compile(r"\d{8}-\d{6}[\w.-]*")


def run_report(flags: Flags) -> ExitCode:
    paths = list(map(Path, flags.sources or ()))
    return merge(paths[1:], flags) if flags.sources and flags.sources[0] == "merge" else show(paths, flags)


def show(sources: Sequence[Path], flags: Flags) -> ExitCode:
    """Rendering an old run has succeeded, however that run ended."""
    if len(sources) > 1 or flags.allow_missing or flags.history:
        raise InputError("only a merge takes several reports", remedy="Use 'jetprov report merge FILE...'.")
    source = sources[0] if sources else None
    inventory, run, saved = flags.inventory_flag, flags.run, None
    if source and source.suffix.lower() == ".json":
        saved = source
    elif source and _RUN_ID.fullmatch(str(source)):
        run = str(source)
    elif source:
        inventory = source
    if inventory and not Path(inventory).exists():
        raise InputError("there is no such file", Origin(str(inventory)))
    if saved and (run or flags.command):
        raise InputError("a saved report is one run", remedy="Leave out --run and --command.")
    state_dir = Path(flags.state_dir or _beside(inventory) / ".jetprov")
    _check(flags, [Path(one) for one in (saved, inventory) if one])
    state = (locate if saved else open_state)(state_dir, flags.state)
    report = load_report(saved) if saved else runs.load_report(state, run, flags.command)
    problems = _put_out(report, flags, [state])
    return outputs.exit_code(report, problems) if problems else ExitCode.OK


def merge(paths: Sequence[Path], flags: Flags) -> ExitCode:
    if not paths or flags.run or flags.command:
        raise InputError("a merge takes files", remedy="Name the JSON report of every shard.")
    _check(flags, paths)
    histories = [Path(path) for path in (flags.state_dir, *(flags.history or ())) if path]
    for folder in histories:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder", Origin("--history"))
    parts = [(path, load_report(path)) for path in paths]
    report = merging.merge(parts, timedelta(hours=flags.within), flags.allow_missing)
    shared = locate(Path(), flags.state)
    return outputs.exit_code(
        report, _put_out(report, flags, histories if isinstance(shared, Path) else [shared])
    )


def _beside(inventory: str | Path | None) -> Path:
    named = [Path(inventory)] if inventory else load_settings().inventory
    return folder_of(Path(named[0])) if named else Path()


def _check(flags: Flags, inputs: Sequence[Path]) -> None:
    if (form := flags.form) and form not in FORMATS.values():
        raise InputError(
            f"there is no format '{form}'", Origin("--format"), did_you_mean(form, FORMATS.values())
        )
    if flags.json and flags.form not in (None, "json"):
        raise InputError("--json contradicts --format", remedy="Leave one out.")
    for path in flags.report or ():
        check_destination(Path(path), inputs)


def _put_out(report: Report, flags: Flags, histories: Sequence[Location]) -> list[JetprovError]:
    problems = outputs.write_reports(report, flags.report or (), histories)
    if form := "json" if flags.json else flags.form:
        sys.stdout.buffer.write(outputs.rendered(report, form, histories, problems).encode())
        return problems
    console = Console(highlight=False, soft_wrap=True)
    console.print(plain(f"{report.command} of {started(report):%Y-%m-%d %H:%M} UTC, {tally(report)}", "bold"))
    for caveat in caveats(report):
        console.print(plain(caveat, "yellow"))
    for line in () if flags.report else trouble_lines(report):
        console.print(line)
    return problems
