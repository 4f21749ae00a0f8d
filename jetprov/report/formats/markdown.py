"""Markdown, for a CI job's summary or a ticket. Boards with the same trouble share one entry.

Whatever a user or a board wrote is set as code, which is the one place where forges neither link, nor
mention people, nor read markup.
"""

import re
from collections.abc import Iterator

from jetprov.report.checks import Check, caveats, figure, started, tally, troubles
from jetprov.report.format_values import visible
from jetprov.report.model import Report

_MOST_TROUBLES = 100
_MOST_NAMES = 30
_MOST_LINES = 40
_WIDEST_LINE = 1000


def render(report: Report) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    yield f"# {_code(f'jetprov {report.command}')}: {tally(report)}"
    yield f"{started(report):%Y-%m-%d %H:%M} UTC, run {_code(report.run_id)}, exit code {report.exit_code:d}."
    if notes := "\n".join(caveats(report)):
        yield _fenced(notes)
    if report.hosts:
        yield "\n".join(_boards(report))
    if gates := list(_gates(report)):
        yield "\n".join(["| Gate | Passed | Lowest | Highest |", "|---|---|---|---|", *gates])
    found = troubles(report)
    for check, names in found[:_MOST_TROUBLES]:
        yield from _trouble(check, names)
    if len(found) > _MOST_TROUBLES:
        yield f"{len(found) - _MOST_TROUBLES} more entries are in the HTML and JSON reports."


def _boards(report: Report) -> Iterator[str]:
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, host in report.hosts.items():
        jetson = host.facts.get("jetson") or {}
        cells = (_cell(jetson.get(key)) for key in ("module", "l4t", "power_mode"))
        alike.setdefault((host.status, *cells), []).append(name)
    yield "| Status | Module | L4T | Power mode | Count | Boards |"
    yield "|---|---|---|---|---|---|"
    for row, names in sorted(alike.items(), key=lambda one: (one[0][0] == "ok", one[0])):
        yield f"| {' | '.join(row)} | {len(names)} | {_in_a_table(_names(names))} |"


def _gates(report: Report) -> Iterator[str]:
    gates = [gate for host in report.hosts.values() for gate in host.gates]
    for name in dict.fromkeys(gate.name for gate in gates):
        own = [gate for gate in gates if gate.name == name]
        figures = [gate.measured for gate in own if gate.measured is not None]
        span = " | ".join(figure(end(figures)) if figures else "" for end in (min, max))
        yield f"| {_cell(name)} | {sum(gate.status == 'passed' for gate in own)} of {len(own)} | {span} |"


def _trouble(check: Check, names: list[str]) -> Iterator[str]:
    yield f"### {check.word}" + ("" if check.kind == "board" else f": {check.kind} {_code(check.name)}")
    yield _names(names)
    if text := "\n".join(filter(None, [_cut(check.message), _cut(check.evidence), _cut(check.remedy)])):
        yield _fenced(text)
    if check.diff:
        yield _fenced(_cut(check.diff), "diff")


def _names(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(_code, names[:_MOST_NAMES])) + more


def _cut(text: str) -> str:
    lines = [
        line if len(line) <= _WIDEST_LINE else f"{line[:_WIDEST_LINE]} [...]" for line in text.splitlines()
    ]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["[...]"]
    return "\n".join(lines)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(value: object) -> str:
    text = visible(value).replace("\n", "\\n").strip() or " "
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _cell(value: object) -> str:
    return "" if value is None else _in_a_table(_code(value))


def _in_a_table(text: str) -> str:
    return text.replace("|", "\\|")


def _fenced(text: str, language: str = "text") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{visible(text)}\n{ticks}"
