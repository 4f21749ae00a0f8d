from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import FleetRule
from jetprov.rules.util import topics


class ReleaseOutlier(FleetRule):
    """A board runs another release than most boards with the same module.

    A test on the others says little about it, and their engines and caches may not fit it.
    """

    name = "release-outlier"
    severity = "info"
    remedy = "'jetprov diff' shows what else differs. Declare jetson_l4t for the group."
    needs = (topics.jetson, topics.l4t)

    def compare(self, boards: Mapping[str, Readings]) -> Iterator[tuple[Iterable[str], Finding]]:
        kinds: dict[str, dict[str, str]] = defaultdict(dict)
        for name, board in boards.items():
            if module := board[topics.jetson].module:
                kinds[module][name] = board[topics.l4t]
        for module, releases in kinds.items():
            [(usual, count)] = Counter(releases.values()).most_common(1)
            for name, release in releases.items():
                if release != usual and count > len(releases) / 2:
                    message = f"it runs L4T {release}, and most {module} boards run {usual}"
                    yield [name], self.finding(message, f"{count} of {len(releases)} run {usual}")
