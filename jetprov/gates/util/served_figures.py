"""Finds one number in what a server answers: JSON, or Prometheus' text format."""

import json
import math
import re

from jetprov.errors import JetprovError, excerpt

_LABELS = r'(?:\{((?:[^"}]|"(?:[^"\\]|\\.)*")*)\})?'
_SELECTOR = re.compile(rf"([a-zA-Z_:][\w:]*)\s*{_LABELS}")
_SAMPLE = re.compile(rf"\s*{_SELECTOR.pattern}\s+(\S+)(?:\s+\S+)?\s*")
_LABEL = re.compile(r"""(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^,\s]+))""")


def figure_in(body: str, figure: str) -> float:
    try:
        document = json.loads(body.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        value = _of_metrics(body, figure)
    else:
        value = _of_json(document, figure)
    try:
        number = float(value) if isinstance(value, str | int | float) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise JetprovError(f"the answer has no number for '{figure}': {excerpt(body)!r}")
    return number


def _of_json(value: object, path: str) -> object:
    """`cameras.0.fps`, which may also be written `$.cameras[0].fps`. A key may hold dots itself."""
    steps = list(filter(None, re.split(r"[.\[\]]", path.removeprefix("$"))))
    while steps:
        if isinstance(value, list) and re.fullmatch(r"\d{1,9}", steps[0]) and int(steps[0]) < len(value):
            value, steps = value[int(steps[0])], steps[1:]
        elif isinstance(value, dict):
            size = next((size for size in range(1, len(steps) + 1) if ".".join(steps[:size]) in value), 0)
            if not size:
                return None
            value, steps = value[".".join(steps[:size])], steps[size:]
        else:
            return None
    return value


def _labels(text: str | None) -> set[tuple[str, str]]:
    return {(name, "".join(value)) for name, *value in _LABEL.findall(text or "")}


def _of_metrics(body: str, selector: str) -> object:
    """`fps{camera="0"}` selects the series that has those labels, whatever others it has."""
    if not (wanted := _SELECTOR.fullmatch(selector.strip())):
        return None
    samples = (_SAMPLE.fullmatch(line) for line in body.splitlines() if wanted[1] in line)
    found = [one for one in samples if one and one[1] == wanted[1] and _labels(wanted[2]) <= _labels(one[2])]
    if len(found) > 1:
        remedy = f"Choose one by its labels, as in {wanted[1]}{{{excerpt(found[0][2] or '')}}}."
        raise JetprovError(f"{len(found)} series match '{selector}'", remedy)
    return found[0][3] if found else None
