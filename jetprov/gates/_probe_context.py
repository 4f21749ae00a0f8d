"""What a gate measures with: the board, a deadline, its baseline, and the runs that other gates have made."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from jetprov.errors import JetprovError
from jetprov.facts.in_container import Place
from jetprov.history.baselines import Baseline
from jetprov.jetson.facts import JetsonFacts
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome, Query

T = TypeVar("T")
_KEPT_AT_EACH_END = 12_000


class Skipped(JetprovError):
    """The probe cannot be made here and now. That is `not_measured`: no failure, and no pass."""


@dataclass
class ProbeContext:
    """For one measurement of one gate."""

    board: Reader
    jetson: JetsonFacts | None
    timeout: float
    baseline: Baseline | None = None
    # Common to the gates that are measured together as the same user, with no change in between.
    shared: dict[Hashable, Any] = field(default_factory=dict)
    # Where `query` runs programs, if not on the board itself.
    place: Place | None = None
    # These two reach the report however the probe ends.
    details: dict[str, object] = field(default_factory=dict)
    _printed: list[str] = field(default_factory=list)
    _started: float = field(default_factory=time.monotonic)

    @property
    def output(self) -> str:
        return "\n".join(self._printed)

    @property
    def seconds_left(self) -> float:
        return self.timeout - (time.monotonic() - self._started)

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        key = (self.place, key)
        if key not in self.shared:
            self.shared[key] = work()
        return cast(T, self.shared[key])

    def query(self, argv: Sequence[str], share: float = 1, **settings: Any) -> Query:
        """A program that gets what is left of the gate's time, or a share of that."""
        query = Query(argv, max(self.seconds_left * share, 0.01), **settings)
        return self.place.program(query) if self.place else query

    def keep(self, outcome: Outcome, program: str) -> Outcome:
        """Notes what a program printed. Raises if it ran out of time."""
        text = outcome.output
        if len(text) > 2 * _KEPT_AT_EACH_END:
            text = f"{text[:_KEPT_AT_EACH_END]}\n[...]\n{text[-_KEPT_AT_EACH_END:]}"
        self._printed += filter(None, [text])
        if outcome.timed_out:
            raise JetprovError(outcome.summary(program), "If it is only slow, raise the gate's 'timeout'.")
        return self.place.require_started(outcome) if self.place else outcome

    def note(self, details: Mapping[str, object]) -> None:
        self.details |= details
