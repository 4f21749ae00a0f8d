from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson import known_faults
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics

_TEXT = """Others have reported a fault of this release on this SoC, or of a package on this release.

It is a report, not a measurement of your board: a gate tells whether it touches you. `plan` and `apply` name
the faults that a BSP move or an `apt` task would bring.

| Subject | L4T | Fault | Severity |
|---|---|---|---|
"""


def _row(fault: known_faults.Fault) -> str:
    subject = f"[`{fault.subject}`]({fault.source.removeprefix('docs/')})"
    return f"| {subject} | {', '.join(fault.releases)} | {fault.symptom} | {fault.severity} |"


class KnownFault(Rule):
    __doc__ = _TEXT + "\n".join(map(_row, known_faults.FAULTS))

    name = "known-fault"
    severity = "warning"
    remedy = "Add the gate that the finding names, and waive the finding once that passes."
    needs = (topics.l4t, topics.soc, topics.jetson, topics.software)

    def judge(self, board: Readings) -> Iterator[Finding]:
        jetson, software = board.get(topics.jetson), board.get(topics.software) or topics.Software({})
        has_deepstream = bool(jetson and jetson.deepstream)
        yield from known_faults.of(
            known_faults.Setup(
                board[topics.l4t], board.get(topics.soc), has_deepstream, software.versions, software.modules
            )
        )
        board.require(topics.software)
