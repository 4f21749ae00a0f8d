"""The `explain` command."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jetprov.cli import flags
from jetprov.errors import InputError, Origin

if TYPE_CHECKING:
    from rich.text import Text

    from jetprov.explain.run import ExplainReport
    from jetprov.findings import Finding


def explain(
    file: Annotated[Path | None, typer.Argument(help="By default, or with -, standard input.")] = None,
    json: flags.JsonFlag = False,
) -> None:
    """Say what a log or a command's output is, what it shows and what to do.

    It knows trtexec, nsys, CUDA errors, tegrastats, jetson_clocks, nvpmodel, nv_tegra_release, dpkg and apt.

    Example: trtexec --loadEngine=model.engine 2>&1 | jetprov explain
    """
    from rich.console import Console

    from jetprov.explain import run

    path = None if file in (None, Path("-")) else file
    report = run.explain(_read(path, (run.MOST_MIB << 20) + 1), str(path or "standard input"))
    if json:
        print(report.to_json())
    else:
        console = Console(highlight=False, soft_wrap=True)
        for line in _lines(report):
            console.print(line)
    raise typer.Exit(report.exit_code)


def _read(path: Path | None, most: int) -> bytes:
    if path is None:
        if sys.stdin.isatty():
            print("Paste the text, then press Ctrl-D.", file=sys.stderr)
        return sys.stdin.buffer.read(most)
    try:
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", Origin(str(path))) from None


def _lines(report: "ExplainReport") -> Iterator["Text"]:
    from jetprov.report.terminal.text import indented, plain

    for part in report.parts:
        one_line = part.first_line == part.last_line
        place = f"Line {part.first_line}" if one_line else f"Lines {part.first_line} to {part.last_line}"
        yield plain(f"{place}: {part.title}", "bold")
        yield from indented("\n".join(part.shows))
        yield from _findings(part.findings)
        yield plain("")
    told = {finding for part in report.parts for finding in part.findings}
    yield from _findings(finding for finding in report.findings if finding not in told)
    if not report.exit_code:
        yield plain("No error or warning follows from this text.", "green")


def _findings(findings: Iterable["Finding"]) -> Iterator["Text"]:
    from jetprov.report.terminal.text import indented, plain, status_word

    for finding in findings:
        yield (
            status_word(finding.severity)
            + plain(f"  {finding.message}")
            + plain(f"  [{finding.rule}]", "dim")
        )
        yield from indented("\n".join(f"| {line}" for line in finding.evidence.splitlines()), "dim")
        yield from indented(finding.remedy, "italic")
