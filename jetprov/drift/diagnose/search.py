"""Tells a gap from noise, and finds the fewest changes that close it. It knows nothing of boards."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# How many runs a figure is the mean of.
RUNS = 5
# A difference counts if it is this many times its standard error, and this share of the figure.
_STANDARD_ERRORS = 3.5
_LEAST_SHARE = 0.02
# A set of changes restores the figure if it falls short by no more than this share of what all of them gain.
_SHORTFALL = 0.2

Runs = Sequence[float]


def noise(*series: Runs) -> float:
    """The largest difference between two means that their runs' scatter explains."""
    squares = sum((run - statistics.fmean(runs)) ** 2 for runs in series for run in runs)
    deviation = math.sqrt(squares / max(sum(len(runs) - 1 for runs in series), 1))
    error = deviation * math.sqrt(2 / min(map(len, series)))
    return max(_STANDARD_ERRORS * error, _LEAST_SHARE * min(abs(statistics.fmean(runs)) for runs in series))


@dataclass
class Search:
    """Higher figures are better here. `experiment` makes the changes, measures, and undoes them."""

    slow: Runs
    good: Runs
    experiment: Callable[[Sequence[str]], Runs]

    def __post_init__(self) -> None:
        self._results: dict[frozenset[str], Runs] = {frozenset(): self.slow}

    @property
    def noise(self) -> float:
        return noise(self.good, *self._results.values())

    def figure(self, changes: Sequence[str]) -> float:
        if frozenset(changes) not in self._results:
            self._results[frozenset(changes)] = self.experiment(changes)
        return statistics.fmean(self._results[frozenset(changes)])

    def fewest(self, changes: Sequence[str]) -> list[str]:
        """Those that gain as much as all of them together. Halving finds them one by one, the last first."""
        best, slow = self.figure(changes), self.figure(())
        if best - slow <= self.noise:
            return []

        def margin() -> float:
            return min(max(self.noise, _SHORTFALL * (best - slow)), (best - slow) / 2)

        needed: list[str] = []
        count = len(changes)
        while count:
            too_few = 0
            while count - too_few > 1:
                middle = (too_few + count) // 2
                if self.figure([*changes[:middle], *needed]) >= best - margin():
                    count = middle
                else:
                    too_few = middle
            count -= 1
            is_first, needed = not needed, [changes[count], *needed]
            # If the earlier changes gain something by themselves, one of them is needed too.
            others_gain = is_first and self.figure(changes[:count]) - slow > margin()
            if not others_gain and self.figure(needed) >= best - margin():
                break
        return needed
