"""Something that a user should know about a board, apart from any task's or gate's result."""

from dataclasses import dataclass
from typing import Literal

from jetprov.errors import Origin
from jetprov.redaction import redact

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    remedy: str = ""
    # What on the board it is about, where a rule can fire more than once: a path, a unit, a package.
    subject: str = ""
    # What was read from the board, in its own words.
    evidence: str = ""
    # The reason and the expiry of the waiver that covers it. A waived finding fails nothing.
    waived: str = ""


@dataclass(frozen=True)
class Problem:
    """Something that a user should know about a place in the input."""

    rule: str
    severity: Severity
    message: str
    origin: Origin | None
    remedy: str = ""

    def as_finding(self) -> Finding:
        return Finding(
            self.rule, self.severity, redact(self.message), redact(self.remedy), str(self.origin or "")
        )
