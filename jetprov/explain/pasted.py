"""From text as people paste it to runs of one kind each, with the numbers that their lines had."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from jetprov.explain.contract import Kind, Line

# Beyond this no parser needs a line, and patterns would take time by the square of its length.
_WIDEST_LINE = 20_000
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|[()][A-Z0-9])")
_MARGIN = re.compile(r"(?:> ?)*\s*(?:[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \S+ [\w.@-]+\[\d+\]: )?")
_FENCE = re.compile(r"(?:```+|~~~+)[\w-]*|\[/?code\]")
_PROMPT = re.compile(
    r"(?:\([\w.-]+\) )?(?:[\w.-]+@[\w.-]+:[^$#]{0,200}[$#]|\[[\w.-]+@[^\]]{1,200}\][$#]|\$)(?: +(.*))?"
)


@dataclass(frozen=True)
class Run:
    kind: Kind
    lines: Sequence[Line]
    command: str

    @property
    def text(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)


@dataclass
class Pasted:
    runs: list[Run] = field(default_factory=list)
    # Neither a prompt nor a part of any run.
    left_over: list[Line] = field(default_factory=list)


def sort_out(text: str, kinds: Sequence[Kind]) -> Pasted:
    """Where two kinds know a line, the earlier in `kinds` has it."""
    pasted = Pasted()
    for command, lines in _commands(text):
        own: dict[Kind, list[Line]] = {}
        owners = _owners(lines, kinds)
        current: Kind | None = None
        for index, line in enumerate(lines):
            if current and current.ends_at and re.match(current.ends_at, line.text):
                current = None
            if _FENCE.fullmatch(line.text):
                current = None
            elif kind := owners.get(index, current):
                own.setdefault(kind, []).append(line)
                current = kind if kind.is_free_text else current
            elif line.text:
                pasted.left_over.append(line)
        pasted.runs += [Run(kind, run, command) for kind, its in own.items() for run in kind.runs(its)]
    pasted.runs.sort(key=lambda run: run.lines[0].number)
    return pasted


def _commands(text: str) -> Iterator[tuple[str, list[Line]]]:
    command, lines = "", list[Line]()
    for line in _clean_lines(text):
        if prompt := _PROMPT.fullmatch(line.text):
            if lines:
                yield command, lines
            command, lines = prompt[1] or "", []
        elif line.text or lines:
            lines.append(line)
    yield command, lines


def _clean_lines(text: str) -> Iterator[Line]:
    text = _ESCAPES.sub("", text).replace("\ufeff", "").replace("\xa0", " ")
    # Not splitlines: TensorRT's layer names hold record separators.
    for number, raw in enumerate(text.split("\n"), 1):
        # A progress bar redraws its line, and a power loss leaves NULs in a log.
        for piece in re.split("[\r\0]+", raw.rstrip("\r")):
            margin = _MARGIN.match(piece)
            line = piece[margin.end() if margin else 0 :][:_WIDEST_LINE].strip()
            yield Line(number, line if _FENCE.fullmatch(line) else line.strip("`"))


def _owners(lines: Sequence[Line], kinds: Sequence[Kind]) -> dict[int, Kind]:
    text = "\n".join(line.text for line in lines)
    ends = list(accumulate(len(line.text) + 1 for line in lines))

    def matching(pattern: str) -> set[int]:
        return {bisect_right(ends, found.start()) for found in re.finditer(pattern, text, re.MULTILINE)}

    owners: dict[int, Kind] = {}
    for kind in kinds:
        if signs := matching(kind.sign) - owners.keys():
            companions = matching(kind.companions) - owners.keys() if kind.companions else set()
            owners |= dict.fromkeys(signs | companions, kind)
    return owners
