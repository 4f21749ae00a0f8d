"""The figures, the causes and the conclusion of `diagnose`."""

import json
from collections.abc import Iterator

from rich.text import Text

from jetprov.report.diagnosis_model import Cause, DiagnosisReport
from jetprov.report.terminal.text import indented, one_line, status_word

_MOST_CAUSES = 12


def diagnosis_lines(report: DiagnosisReport, verbose: bool) -> Iterator[Text]:
    yield one_line(" against ".join(report.hosts), "bold")
    for one in report.figures:
        share = f", {(one.slow - one.good) / abs(one.good):+.0%}" if one.good else ""
        restored = "" if one.restored is None else f"; {one.restored:.4g} without the proven causes"
        yield one_line(f"  {one.gate} {one.name}: {one.slow:.4g} against {one.good:.4g}{share}{restored}")
    for name, host in report.hosts.items():
        for gate in host.gates:
            if all(one.gate != gate.name for one in report.figures) and gate.status != "passed":
                yield one_line(f"  {gate.name} has no figure on {name}: {gate.message}")
    shown = report.causes if verbose else report.causes[:_MOST_CAUSES]
    yield from (Text(), Text("Differences, the likeliest cause first:")) if shown else ()
    for cause in shown:
        yield from _cause_lines(cause)
    if hidden := len(report.causes) - len(shown):
        yield one_line(f"  and {hidden} more, which -v shows", "dim")
    for name, host in report.hosts.items():
        for finding in host.findings:
            yield Text.assemble(status_word(finding.severity), "  ", one_line(f"{name}: {finding.message}"))
        if host.message:
            yield from (Text(), Text.assemble(status_word(host.status), "  ", one_line(name, "bold")))
            yield from (*indented(host.message), *indented(host.remedy, "italic"))
    yield from (Text(), one_line(report.conclusion, "bold"))


def _cause_lines(cause: Cause) -> Iterator[Text]:
    verdict = "  (proven)" if cause.proven else "  (tried)" if cause.tried else ""
    text = f"  {cause.key}: {cause.slow or 'none'} against {cause.good or 'none'}{verdict}"
    yield one_line(text, "bold" if cause.proven else "")
    notes = [cause.message, cause.why_not_tried and f"Not tried: {cause.why_not_tried}"]
    notes += [
        f"Declare {name}: {json.dumps(value)}" for name, value in cause.variables.items() if cause.proven
    ]
    yield from (one_line(f"      {note}") for note in notes if note)
