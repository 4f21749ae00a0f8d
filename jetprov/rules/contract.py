"""The contract of a rule. Its docstring is its entry in the manual, and begins with a one-line summary."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from jetprov.findings import Finding, Severity
from jetprov.rules._readings import Readings, Topic

_LISTED = 6


@dataclass(frozen=True)
class Repair:
    """One ordinary task, which runs as root. Findings that give equal repairs share it."""

    # The task's name. It must hold no text from the board.
    name: str
    module: str
    arguments: Mapping[str, object]
    # What to declare so that it stays in force.
    variables: Mapping[str, object] = field(default_factory=dict)
    # The others may not work before it.
    goes_first: bool = False


class Rule:
    """An error is broken now or at the next boot, a warning is a risk, and an info is good to know."""

    # Waivers and reports name it, so it never changes.
    name: ClassVar[str]
    # The usual one. The docstring says when a finding has another.
    severity: ClassVar[Severity]
    remedy: ClassVar[str]
    # What `audit` must read for it.
    needs: ClassVar[tuple[Topic[Any], ...]] = ()

    def judge(self, board: Readings) -> Iterator[Finding]:
        """A pure function. Figures that vary go in the evidence, so that boards share a message."""
        raise NotImplementedError

    def repair(self, board: Readings, finding: Finding) -> Repair | None:
        """For `audit --fix`, where there is one safe answer. Its docstring goes into the manual."""
        return None

    def finding(
        self,
        message: str,
        evidence: str,
        *,
        subject: str = "",
        severity: Severity | None = None,
        remedy: str = "",
    ) -> Finding:
        return Finding(
            self.name, severity or self.severity, message, remedy or self.remedy, subject, evidence
        )

    def own(self, findings: Iterable[Finding], evidence: str, subject: str = "") -> Iterator[Finding]:
        """Those with this rule's name, from a judgement that modules use too."""
        for found in findings:
            if found.rule == self.name:
                yield replace(found, remedy=found.remedy or self.remedy, evidence=evidence, subject=subject)


class FleetRule(Rule):
    """Judges boards against each other."""

    def compare(self, boards: Mapping[str, Readings]) -> Iterator[tuple[Iterable[str], Finding]]:
        """Each finding with the boards that get it. There are two or more, and all have what it `needs`."""
        raise NotImplementedError


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
