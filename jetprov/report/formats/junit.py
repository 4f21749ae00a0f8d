"""JUnit XML: a suite a board, and a case a check."""

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from jetprov.report.checks import OUTCOMES, Check, caveats, checks_of, started
from jetprov.report.format_values import visible
from jetprov.report.model import Report

_TAGS = {
    "failed": "failure",
    "unknown": "error",
    "skipped": "skipped",
    "known": "skipped",
    "waived": "skipped",
}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    root = Element("testsuites", name=visible(f"jetprov {report.command}"))
    suites = {name: checks_of(report, host) for name, host in report.hosts.items()}
    if report.missing_shards or report.interrupted:
        suites["the run"] = [Check("board", "complete", "unknown", "incomplete", " ".join(caveats(report)))]
    for name, checks in suites.items():
        suite = SubElement(
            root, "testsuite", name=visible(name), timestamp=f"{started(report):%Y-%m-%dT%H:%M:%S}"
        )
        tags = _tags(checks)
        # Readers keep one case of each name.
        for _, alike in groupby(sorted(checks, key=lambda one: one[:2]), key=lambda one: one[:2]):
            _add_case(suite, sorted(alike, key=lambda one: OUTCOMES.index(one.outcome)), tags)
    for element in (root, *root):
        element.attrib |= {key: str(len(list(element.iter(tag)))) for key, tag in _COUNTS.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _tags(checks: list[Check]) -> dict[str, str]:
    """By outcome. Only a board that fails the run has failures, so that CI agrees with the exit code."""
    board, *others = checks
    if board.outcome not in ("failed", "unknown"):
        return dict.fromkeys(_TAGS, "skipped")
    if board.message or any(one.outcome in ("failed", "unknown") for one in others):
        return _TAGS
    # Then --fail-on has made these count.
    return _TAGS | dict.fromkeys(("warning", "known"), "failure")


def _add_case(suite: Element, checks: list[Check], tags: dict[str, str]) -> None:
    worst = checks[0]
    name = visible(f"{worst.kind}: {worst.name}")
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name, time="0")
    parts = (part for one in checks for part in (one.message, one.evidence, one.diff, one.remedy))
    text = visible("\n".join(filter(None, parts)))
    if tag := tags.get(worst.outcome):
        headline = visible(": ".join(filter(None, [worst.word, worst.message.partition("\n")[0]])))
        SubElement(case, tag, message=headline).text = text
    elif text:
        SubElement(case, "system-out").text = f"{worst.word}: {text}"
