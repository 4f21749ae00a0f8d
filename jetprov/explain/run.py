"""Explains each run in a text, lets the rules judge what they tell of the board, and builds the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic import BaseModel

from jetprov.errors import InputError, JetprovError, Origin, UnreadableOutput, excerpt
from jetprov.explain.contract import Explanation, counted
from jetprov.explain.kinds import KINDS
from jetprov.explain.kinds.release_file import ReleaseFile
from jetprov.explain.kinds.trtexec import Trtexec, comparisons
from jetprov.explain.pasted import Run, sort_out
from jetprov.files import decode
from jetprov.findings import Finding
from jetprov.jetson.bsp import Bsp
from jetprov.report.cuda_model import LocalReport
from jetprov.rules._readings import Readings
from jetprov.rules.util import topics
from jetprov.rules.util.evaluate import all_rules, judge

MOST_MIB = 16
MOST_RUNS = 1000
_SEVERITIES = ("error", "warning", "info")


class Part(BaseModel):
    kind: str
    title: str
    first_line: int
    last_line: int
    shows: list[str]
    values: dict[str, Any]
    findings: list[Finding]


class ExplainReport(LocalReport):
    command: str = "explain"
    # Of several parts: their one kind or else "mixed", and for each kind a list of its parts' values.
    kind: str
    values: dict[str, Any]
    parts: list[Part]


def explain(data: bytes, source: str) -> ExplainReport:
    if len(data) > MOST_MIB << 20:
        raise InputError(
            f"this is more than {MOST_MIB} MiB of text", Origin(source), "Give the part that matters."
        )
    # A log that was truncated while it was open begins with zero bytes.
    text = decode(data.lstrip(b"\0"), "replace")
    pasted = sort_out(text, KINDS)
    if not pasted.runs:
        raise _unknown(text, source)
    if len(pasted.runs) > MOST_RUNS:
        raise InputError(
            f"this holds more than {MOST_RUNS} runs", Origin(source), "Give the part that matters."
        )
    explained = list(zip(pasted.runs, _explained(pasted.runs, source), strict=True))
    _share_what_is_known(explained)
    parts = [_part(run, explanation) for run, explanation in explained]
    findings = [finding for part in parts for finding in part.findings]
    findings += comparisons([part.values for part in parts if part.kind == Trtexec.name])
    if others := pasted.left_over:
        message = f"passed over {counted(len(others), 'line')} of no known kind, from line {others[0].number}"
        findings.append(Finding("other-text", "info", message, evidence=others[0].text[:200]))
    by_kind: dict[str, Any] = {}
    for part in parts:
        by_kind.setdefault(part.kind, []).append(part.values)
    return ExplainReport(
        kind=parts[0].kind if len(by_kind) == 1 else "mixed",
        values=parts[0].values if len(parts) == 1 else by_kind,
        parts=parts,
        findings=list(dict.fromkeys(findings)),
    )


def _unknown(text: str, source: str) -> InputError:
    if "\0" in text.strip("\0\n"):
        remedy = (
            "'jetprov inspect' reads libraries. Of an nsys report, give the output of 'nsys stats -f csv'."
        )
        return InputError("this is not text", Origin(source), remedy)
    problem = f"this is no text that jetprov knows: {excerpt(text)!r}" if text.strip() else "there is no text"
    return InputError(problem, Origin(source), f"It knows: {'; '.join(kind.title for kind in KINDS)}.")


def _explained(runs: Sequence[Run], source: str) -> Iterator[Explanation]:
    """One run that cannot be read does not hide the others."""
    problems = []
    for run in runs:
        try:
            yield _explanation(run)
        except JetprovError as error:
            remedy = error.remedy or "Paste the whole output, with no line wrapped or edited."
            problems.append(InputError(error.message, Origin(source, run.lines[0].number), remedy))
            yield Explanation({}, findings=[Finding("unreadable-text", "error", error.message, remedy)])
    if len(problems) == len(runs):
        raise problems[0]


def _explanation(run: Run) -> Explanation:
    try:
        return run.kind.explain(run.text, run.command)
    except (ValueError, OverflowError):
        # A number of hundreds of digits is no float, and one of thousands no int.
        raise UnreadableOutput(run.kind.title, run.text) from None


def _share_what_is_known(explained: Sequence[tuple[Run, Explanation]]) -> None:
    """A text is taken to be of one board, unless it tells the same thing twice."""
    everything = [explanation.readings for _, explanation in explained]
    if len(socs := {readings[topics.soc] for readings in everything if topics.soc in readings}) == 1:
        for readings in filter(None, everything):
            readings[topics.soc] = next(iter(socs))
    files = [(run, one) for run, one in explained if isinstance(run.kind, ReleaseFile) and one.values]
    listings = [readings for readings in everything if topics.bsp in readings]
    if len(files) == len(listings) == 1:
        # The packages know better which release it is.
        (run, release_file), (listing,) = files[0], listings
        listing[topics.bsp] = replace(cast(Bsp, listing[topics.bsp]), release_file=run.text)
        release_file.readings.clear()
        release_file.findings.clear()


def _part(run: Run, explanation: Explanation) -> Part:
    judged = judge(Readings(explanation.readings)).findings if explanation.readings else []
    # That a pasted text leaves things unsaid is no fault of the board.
    judged = [one for one in judged if topics.unread not in all_rules()[one.rule].needs]
    judged = [one for one in judged if one.rule not in explanation.blind_to]
    return Part(
        kind=run.kind.name,
        title=run.kind.title,
        first_line=run.lines[0].number,
        last_line=max(line.number for line in run.lines if line.text),
        shows=explanation.shows,
        values=explanation.values,
        findings=sorted([*explanation.findings, *judged], key=lambda one: _SEVERITIES.index(one.severity)),
    )
