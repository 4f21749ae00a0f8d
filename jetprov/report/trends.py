"""Gate figures over time, as the page plots them."""

from collections.abc import Iterable
from typing import NamedTuple

from jetprov.report.checks import started
from jetprov.report.model import Report


class Figure(NamedTuple):
    host: str
    gate: str
    # Seconds since 1970.
    time: int
    measured: float
    limit: float | None
    passed: bool


def figures_of(report: Report) -> Iterable[Figure]:
    time = int(started(report).timestamp())
    for name, host in report.hosts.items():
        for gate in host.gates:
            if gate.measured is not None:
                yield Figure(name, gate.name, time, gate.measured, gate.limit, gate.status == "passed")
