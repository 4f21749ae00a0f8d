import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import FleetRule
from jetprov.rules.util import topics

# Runs of one board differ by about 3%. Two boards alone give no idea of what is usual.
_GAP, _GAP_OF_A_PAIR = 0.10, 0.15
# In median deviations, which is about three standard ones.
_SPREADS = 4.5


class SlowBoard(FleetRule):
    """A gate's figure is more than 10% worse than the median of the other boards of its kind.

    A kind is a module, a release and a declared power mode. Where the others differ much among themselves,
    the gap must be wider, and between two boards alone it must be 15%. It compares the gates of one name that
    measure speed: `latency`, `profile_switch`, and `command` or `http` with a `figure`. The subject is the
    gate's name.
    """

    name = "slow-board"
    severity = "warning"
    remedy = (
        "'jetprov diff' shows how it differs from a good board. Check its cooling and its power supply too."
    )
    needs = (topics.jetson, topics.l4t, topics.gates, topics.declared)

    def compare(self, boards: Mapping[str, Readings]) -> Iterator[tuple[Iterable[str], Finding]]:
        groups: dict[tuple[object, ...], dict[str, float]] = defaultdict(dict)
        for host, board in boards.items():
            mode = (
                board[topics.declared].get("jetson_power_mode") is not None
                and board[topics.jetson].power_mode
            )
            for gate in board[topics.gates]:
                if speed := gate.details.get("speed"):
                    kind = (board[topics.jetson].module, board[topics.l4t], mode, gate.type)
                    key = (gate.name, speed["figure"], speed["higher_is_better"], kind)
                    groups[key][host] = gate.details["figures"][speed["figure"]]
        for (name, figure, higher_is_better, _), values in groups.items():
            for host, value in values.items():
                others = [other for its, other in values.items() if its != host]
                if others and _stands_out(value, others, -1 if higher_is_better else 1):
                    usual = statistics.median(others)
                    evidence = f"{figure} is {value:.4g}, and the median of {len(others)} more is {usual:.4g}"
                    message = f"gate '{name}' is worse than on the other boards of its kind"
                    yield [host], self.finding(message, evidence, subject=str(name))


def _stands_out(value: float, others: list[float], worse: int) -> bool:
    usual = statistics.median(others)
    spread = statistics.median(abs(other - usual) for other in others)
    least = (_GAP if len(others) > 1 else _GAP_OF_A_PAIR) * abs(usual)
    return (value - usual) * worse > max(least, _SPREADS * spread if len(others) > 2 else 0)
