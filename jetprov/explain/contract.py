"""A kind of text: how its lines are told from others, and what one run of it says."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from jetprov.findings import Finding
from jetprov.rules._readings import Topic


class Line(NamedTuple):
    number: int
    text: str


@dataclass
class Explanation:
    values: dict[str, Any]
    # What the text shows, a sentence each.
    shows: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # What the rules of `audit` may judge.
    readings: dict[Topic[Any], object] = field(default_factory=dict)
    # Rules that would go by something that this text does not show.
    blind_to: tuple[str, ...] = ()


class Kind:
    """Its patterns are searched in many lines at once, with ^ and $ at each line's ends."""

    # `kind` in the JSON, so it never changes.
    name: ClassVar[str]
    title: ClassVar[str]
    # A line that proves this kind.
    sign: ClassVar[str]
    # Lines that are its own once it is proven, whatever other kind they look like.
    companions: ClassVar[str | None] = None
    # The line with which a second run begins.
    first_line: ClassVar[str | None] = None
    # Whether the lines of no kind that follow one of its own belong to it.
    is_free_text: ClassVar[bool] = True
    # The start of a line that cannot belong to it, such as a heading in a longer report.
    ends_at: ClassVar[str | None] = None

    def runs(self, lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
        starts = [
            at for at, line in enumerate(lines) if self.first_line and re.match(self.first_line, line.text)
        ]
        for start, end in zip([0, *starts], [*starts, len(lines)], strict=True):
            if start < end:
                yield lines[start:end]

    def explain(self, text: str, command: str) -> Explanation:
        """`command` is what stood at the prompt before it, if anything. Raises UnreadableOutput."""
        raise NotImplementedError


def first(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text, re.MULTILINE)
    return found[1].strip() if found else None


def lines_with(pattern: str, text: str, most: int = 3) -> str:
    """As evidence."""
    search = re.compile(pattern).search
    return "\n".join(list(dict.fromkeys(line[:300] for line in text.split("\n") if search(line)))[:most])


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
