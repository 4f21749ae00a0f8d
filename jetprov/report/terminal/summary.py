"""What is worth reading in a finished report of any command, for a terminal."""

from collections.abc import Iterator

from rich.text import Text

from jetprov.report.checks import troubles
from jetprov.report.model import Report
from jetprov.report.terminal.text import indented, one_line, plain

_STYLES = {"failed": "bold red", "unknown": "magenta", "warning": "yellow", "known": "yellow"}


def trouble_lines(report: Report) -> Iterator[Text]:
    for check, names in troubles(report):
        subject = "" if check.kind == "board" else f"{check.kind} {check.name}"
        word = plain(check.word, _STYLES.get(check.outcome, "dim"))
        yield Text.assemble(
            "\n", word, "  ", one_line(subject), "  " * bool(subject), one_line(", ".join(names), "bold")
        )
        yield from indented(check.message)
        yield from indented("\n".join(filter(None, [check.evidence, check.diff])), "dim")
        yield from indented(check.remedy, "italic")
