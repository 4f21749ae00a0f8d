"""One board's visits, and its state at an earlier time."""

from dataclasses import dataclass

from jetprov.history import database
from jetprov.history.blobs import Blobs
from jetprov.history.database import Location
from jetprov.history.runs import host_report
from jetprov.history.states import State, get_states
from jetprov.report.model import HostReport


@dataclass(frozen=True)
class Visit:
    run_id: str
    command: str
    at: str
    report: HostReport
    # As the run left it. None where the command does not read the state.
    state: State | None


def visits_of(state: Location, host: str) -> list[Visit]:
    """The oldest first."""
    if database.is_absent(state):
        return []
    query = """SELECT run_id, command, at, report, facts, state FROM visits JOIN runs ON run = number
        WHERE host = ? ORDER BY at, number"""
    with database.transaction(state, writes=False) as store:
        blobs = Blobs(store)
        rows = store.execute(query, (database.text(host),)).fetchall()
        blobs.fetch(blob for row in rows for blob in row[3:5])
        states = get_states(blobs, (row[5] for row in rows))
        return [
            Visit(run_id, command, at, host_report(blobs, body, facts), states.get(seen))
            for run_id, command, at, body, facts, seen in rows
        ]


def known_hosts(state: Location) -> list[str]:
    if database.is_absent(state):
        return []
    with database.transaction(state, writes=False) as store:
        return [host for (host,) in store.execute("SELECT DISTINCT host FROM visits")]
