"""The two sides of `diff`: a board as it is, or as it was."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from jetprov.drift.states import shifts
from jetprov.drift.summarize import told
from jetprov.errors import InputError, did_you_mean
from jetprov.history.boards import load_memories
from jetprov.history.database import Location
from jetprov.history.states import State
from jetprov.history.timeline import visits_of
from jetprov.inventory.model import Inventory
from jetprov.parsing.durations import parse_duration
from jetprov.report.model import Difference, HostReport

_TIMES = "After @, give 'good', a run's id, a date such as 2026-03-01, or an age such as 7d."


@dataclass
class Side:
    host: str
    # Empty for now.
    when: str
    report: HostReport
    state: State | None = None
    # The run that saw an earlier state.
    run_id: str = ""


def side_of(written: str, inventory: Inventory, state: Location) -> Side:
    """One of the present has no state yet."""
    if written in inventory.hosts:
        return Side(written, "", HostReport())
    host, _, when = written.rpartition("@")
    if not host or not when:
        remedy = did_you_mean(written, inventory.hosts) if len(inventory.hosts) < 1000 else ""
        raise InputError(f"the inventory has no host '{written}'", remedy=remedy)
    if when.lower() == "good":
        memory = load_memories(state, [host]).get(host)
        if not memory or not memory.good or not memory.notes.good:
            remedy = "An apply takes one, and so does 'jetprov drift --accept'."
            raise InputError(f"'{host}' has no last good state in {state}", remedy=remedy)
        return Side(
            host, memory.notes.good.at, HostReport(status="ok"), memory.good, memory.notes.good.run_id
        )
    visits = [visit for visit in visits_of(state, host) if visit.state]
    chosen = [visit for visit in visits if visit.run_id == when]
    if not chosen:
        limit = _time(when)
        chosen = [visit for visit in visits if datetime.fromisoformat(visit.at) <= limit]
    if not chosen:
        remedy = f"The oldest is of {visits[0].at}." if visits else "apply, drift and diff store states."
        raise InputError(f"{state} has no state of '{host}' from {when} or before", remedy=remedy)
    last = chosen[-1]
    return Side(host, last.at, HostReport(status="ok", facts=last.report.facts), last.state, last.run_id)


def compare(first: Side, second: Side) -> list[Difference]:
    """`expected` is the first's value, and `found` the second's."""
    assert first.state
    assert second.state
    moves = [
        one for one in shifts(first.state, second.state) if one.key != "serial" or first.host == second.host
    ]
    unknown = {key: why for side in (first.state, second.state) for key, why in side.unknown.items() if why}
    differences = told(moves, "other") + [
        Difference(key=key.rstrip(":"), status="unreadable", against="other", message=why)
        for key, why in unknown.items()
    ]
    for difference in differences:
        difference.new = False
    return differences


def _time(text: str) -> datetime:
    """A date alone means its end. With no zone, it is UTC."""
    if (age := parse_duration(text)) is not None:
        return datetime.now(timezone.utc) - age
    try:
        time = datetime.fromisoformat(text.upper().replace("Z", "+00:00")) if text[4:5] == "-" else None
    except ValueError:
        time = None
    if time is None:
        raise InputError(f"'{text}' is neither a time nor a run that read this board's state", remedy=_TIMES)
    time += timedelta(days=1, seconds=-1) if len(text) == len("2026-03-01") else timedelta()
    return time if time.tzinfo else time.replace(tzinfo=timezone.utc)
