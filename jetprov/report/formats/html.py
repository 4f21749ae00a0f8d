"""One page that needs no server and fetches nothing.

The report travels as JSON, and the page's script only ever puts it into text nodes. The page's policy
allows that one script and that one style sheet, and nothing else.
"""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from jetprov.report.checks import OUTCOMES, Check, caveats, checks_of, started, tally
from jetprov.report.format_values import visible
from jetprov.report.model import HostReport, Report
from jetprov.report.trends import Figure, figures_of

_PAGE = files(__package__) / "page"


def render(report: Report, earlier: Sequence[Figure] = ()) -> str:
    style = _asset("page.css")
    script = "\n".join(map(_asset, ("elements.js", "plots.js", "page.js")))
    data = json.dumps(_data(report, earlier), separators=(",", ":"), allow_nan=False)
    return Template(_asset("page.html")).substitute(
        title=escape(visible(f"jetprov {report.command}: {tally(report)}")),
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:",
        style=style,
        script=script,
        data=data.replace("<", "\\u003c"),
    )


def _data(report: Report, earlier: Sequence[Figure]) -> dict[str, Any]:
    # Most boards have most checks in common, so each is sent once.
    numbers: dict[Check, int] = {}
    boards = [
        {
            "name": visible(name),
            "news": host.news,
            "facts": _facts(host),
            "checks": [numbers.setdefault(check, len(numbers)) for check in checks_of(report, host)],
        }
        for name, host in report.hosts.items()
    ]
    return {
        "command": visible(report.command),
        "run": visible(report.run_id),
        "started": f"{started(report):%Y-%m-%d %H:%M} UTC",
        "exitCode": int(report.exit_code),
        "caveats": list(map(visible, caveats(report))),
        "outcomes": OUTCOMES,
        "fields": Check._fields,
        "checks": [list(map(visible, check)) for check in numbers],
        "boards": boards,
        "plots": _plots(report, earlier),
    }


def _facts(host: HostReport) -> dict[str, str]:
    jetson = host.facts.get("jetson") or {}
    return {visible(key): visible(value) for key, value in jetson.items() if value is not None}


def _plots(report: Report, earlier: Sequence[Figure]) -> list[dict[str, Any]]:
    """For each gate, a line a board: [time, figure, limit, passed] in the order of time."""
    rows = {name: row for row, name in enumerate(report.hosts)}
    lines: dict[str, dict[int, list[list[float | None]]]] = {}
    for one in sorted([*earlier, *figures_of(report)], key=lambda one: one.time):
        if one.host in rows and math.isfinite(one.measured):
            limit = _short(one.limit) if one.limit is not None and math.isfinite(one.limit) else None
            point = [one.time, _short(one.measured), limit, int(one.passed)]
            lines.setdefault(one.gate, {}).setdefault(rows[one.host], []).append(point)
    types = {gate.name: gate.type for host in report.hosts.values() for gate in host.gates}
    return [
        {"gate": visible(gate), "type": visible(types.get(gate, "")), "lines": list(own.items())}
        for gate, own in lines.items()
    ]


def _short(value: float) -> float:
    return float(f"{value:.6g}")


def _asset(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
