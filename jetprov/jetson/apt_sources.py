"""apt's `.sources` files (deb822), where Ubuntu keeps its own sources from 24.04 on.

A stanza stands for every combination of its types, URIs and suites. These functions find one combination,
given as a line of a `.list` file, and edit the lines of a file so that only this combination changes.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

_LINE = re.compile(r"(\S+) (?:\[([^\]]*)\] )?(\S+) (\S+)(.*)")
_AXES = ("Types", "URIs", "Suites")
_OFF = ("no", "false", "off", "without", "disable", "0")


@dataclass(frozen=True)
class Entry:
    # The type, the URI and the suite.
    place: tuple[str, str, str]
    components: tuple[str, ...]
    architectures: tuple[str, ...]

    @classmethod
    def of_line(cls, line: str) -> "Entry":
        parts = _LINE.fullmatch(line)
        if not parts:
            raise ValueError(f"not a source: {line}")
        architectures = re.search(r"(?:^| )arch=(\S+)", parts[2] or "")
        listed = architectures[1].split(",") if architectures else []
        return cls((parts[1], parts[3], parts[4]), tuple(parts[5].split()), tuple(listed))


@dataclass(frozen=True)
class _Stanza:
    lines: Sequence[str]

    def _field(self, name: str) -> list[int]:
        """The numbers of its lines. A line that starts with a space continues the field above it."""
        numbers, inside = [], False
        for number, line in enumerate(self.lines):
            if not line.startswith("#"):
                inside = inside if line[:1].isspace() else line.partition(":")[0].lower() == name.lower()
                numbers += [number] * inside
        return numbers

    def values(self, name: str) -> list[str]:
        return " ".join(self.lines[number] for number in self._field(name)).partition(":")[2].split()

    def having(self, name: str, values: Sequence[str]) -> "_Stanza":
        if list(values) == self.values(name):
            return self
        numbers = self._field(name)
        lines = [line for number, line in enumerate(self.lines) if number not in numbers]
        lines.insert(numbers[0] if numbers else len(lines), f"{name}: {' '.join(values)}")
        return _Stanza(lines)

    def _lists(self, axis: str, value: str) -> bool:
        return value.rstrip("/") in (each.rstrip("/") for each in self.values(axis))

    def has_suite(self, entry: Entry) -> bool:
        """apt refuses two sources of one URI and suite whose options, such as the key, differ."""
        is_on = "".join(self.values("Enabled")).lower() not in _OFF
        return is_on and self._lists("URIs", entry.place[1]) and self._lists("Suites", entry.place[2])

    def covers(self, entry: Entry) -> bool:
        own = self.values("Architectures")
        fits = not own or set(entry.architectures) <= set(own)
        return fits and self.has_suite(entry) and self._lists("Types", entry.place[0])

    def without(self, entry: Entry) -> Iterator["_Stanza"]:
        components = self.values("Components")
        left = [each for each in components if each not in entry.components]
        if not self.covers(entry) or (components and left == components):
            yield self
            return
        rest = self
        for axis, value in zip(_AXES, entry.place, strict=True):
            if others := [each for each in rest.values(axis) if each.rstrip("/") != value.rstrip("/")]:
                yield rest.having(axis, others)
                rest = rest.bare().having(axis, [value])
        if left:
            yield rest.having("Components", left)

    def bare(self) -> "_Stanza":
        return _Stanza([line for line in self.lines if not line.startswith("#")])


def _parts(lines: Sequence[str]) -> list[_Stanza]:
    """The stanzas, and the empty lines between them."""
    return [_Stanza(list(group)) for _, group in itertools.groupby(lines, key=lambda line: not line.strip())]


def missing(entry: Entry, files: Sequence[Sequence[str]]) -> Entry | None:
    """The entry without the components that these files give, or None if they give all of it."""
    covering = [part for lines in files for part in _parts(lines) if part.covers(entry)]
    given = {component for stanza in covering for component in stanza.values("Components")}
    left = tuple(each for each in entry.components if each not in given)
    return None if covering and not left else replace(entry, components=left)


def adding(entry: Entry, lines: Sequence[str]) -> list[str] | None:
    """With a stanza that has the options of the one for the same suite. None if the file has no such one."""
    stanza = next((part.bare() for part in _parts(lines) if part.has_suite(entry)), None)
    if stanza is None:
        return None
    for axis, value in zip(_AXES, entry.place, strict=True):
        stanza = stanza.having(axis, [value])
    for name, values in (("Components", entry.components), ("Architectures", entry.architectures)):
        stanza = stanza.having(name, values) if values else stanza
    return [*lines, "", *stanza.lines]


def removing(entry: Entry, lines: Sequence[str]) -> list[str]:
    result: list[str] = []
    for part in _parts(lines):
        for number, stanza in enumerate(part.without(entry)):
            result += [*[""] * bool(number), *stanza.lines]
    return result
