"""An assumption is a function of a board, and its docstring states it.

It returns what it saw, or raises: `NotApplicable` where the board lacks the part, and any other error where
it does not hold.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from jetprov.errors import JetprovError
from jetprov.facts.gather import Facts
from jetprov.facts.gpu_discovery import Census, CensusSurvey
from jetprov.facts.onboard.census import USUAL_FOLDERS
from jetprov.jetson.facts import JetsonFacts
from jetprov.remote.reader import Reader


class NotApplicable(Exception):
    pass


class NeedsRoot(Exception):
    pass


@dataclass(frozen=True)
class Subject:
    reader: Reader
    facts: Facts
    jetson: JetsonFacts
    is_root: bool

    def require_root(self) -> None:
        if not self.is_root:
            raise NeedsRoot

    @cached_property
    def census(self) -> Census:
        return CensusSurvey(self.reader, USUAL_FOLDERS, self.is_root).census


Assumption = Callable[[Subject], str]


def adding_to(known: dict[str, Assumption]) -> Callable[[Assumption], Assumption]:
    return lambda check: known.setdefault(check.__name__.replace("_", "-"), check)


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise JetprovError(otherwise)


def expect_none(wrong: Iterable[str], heading: str) -> None:
    listed = "; ".join(wrong)
    expect(not listed, f"{heading}: {listed}")
