"""Shows a mistake with its file, its line and the text that stands there."""

import linecache
import re
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from jetprov.errors import InputError, Origin, ReportedError, each_error
from jetprov.redaction import redact
from jetprov.report.model import ExitCode
from jetprov.report.terminal.text import indented, plain

_MOST_SHOWN = 25
_WIDEST_LINE = 200
_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold"}
# The rest of the line goes too: in a broken file, nobody can tell where the value ends.
_SECRET = re.compile(r"((?:pass|secret|token)\w*[\"']?\s*[:=]\s*).*", re.IGNORECASE)


def print_error(error: ReportedError) -> ExitCode:
    console = Console(stderr=True, highlight=False, soft_wrap=True)
    errors = each_error(error) if isinstance(error, InputError) else [error]
    for one in errors[:_MOST_SHOWN]:
        console.print(Text("\n").join(error_lines(one)))
    if len(errors) > _MOST_SHOWN:
        console.print(f"and {len(errors) - _MOST_SHOWN} more")
    return ExitCode.BAD_INPUT


def error_lines(error: ReportedError, severity: str = "error") -> Iterator[Text]:
    origin = error.origin if isinstance(error, InputError) else None
    yield Text.assemble(
        (f"{severity}: ", _STYLES[severity]),
        plain(f"{origin}: " if origin else "", "bold"),
        plain(redact(error.message)),
    )
    if origin:
        yield from _quoted(origin)
    yield from indented(redact(error.remedy))


def _quoted(origin: Origin) -> Iterator[Text]:
    line = _SECRET.sub(r"\1...", redact(linecache.getline(origin.source, origin.line).rstrip()))
    # The lines of an encrypted file are not those that the error counts.
    if line and not linecache.getline(origin.source, 1).startswith("$ANSIBLE_VAULT;"):
        start = max(origin.column - _WIDEST_LINE // 2, 0) if len(line) > _WIDEST_LINE else 0
        margin = f"    {origin.line} | "
        yield Text.assemble((margin, "dim"), plain(line[start : start + _WIDEST_LINE]))
        if 0 < origin.column <= len(line) + 1:
            yield Text(" " * (len(margin) + origin.column - 1 - start) + "^", "bold red")
