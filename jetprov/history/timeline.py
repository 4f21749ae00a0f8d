"""One board's visits, and its state at an earlier time."""

from dataclasses import dataclass
from pathlib import Path

from jetprov.history import database
from jetprov.history.blobs import Blobs
from jetprov.history.runs import host_report
from jetprov.history.states import State, get_state
from jetprov.report.model import HostReport


@dataclass(frozen=True)
class Visit:
    run_id: str
    command: str
    at: str
    report: HostReport
    # As the run left it. None where the command does not read the state.
    state: State | None


def visits_of(state_dir: Path, host: str) -> list[Visit]:
    """The oldest first."""
    if database.is_absent(state_dir):
        return []
    query = """SELECT run_id, command, at, report, facts, state FROM visits JOIN runs ON run = number
        WHERE host = ? ORDER BY number"""
    with database.transaction(state_dir) as store:
        blobs = Blobs(store)
        rows = store.execute(query, (database.text(host),)).fetchall()
        return [
            Visit(run_id, command, at, host_report(blobs, body, facts), state and get_state(blobs, state))
            for run_id, command, at, body, facts, state in rows
        ]


def known_hosts(state_dir: Path) -> list[str]:
    if database.is_absent(state_dir):
        return []
    with database.transaction(state_dir) as store:
        return [host for (host,) in store.execute("SELECT DISTINCT host FROM visits")]
