"""What earlier audits found."""

from pathlib import Path

from jetprov.history import database
from jetprov.history.blobs import Blobs
from jetprov.history.runs import host_report
from jetprov.report.model import HostReport

# SQLite takes the other columns from the row that has the maximum.
_LATEST = """SELECT host, report, facts, max(run) FROM visits JOIN runs ON run = number
    WHERE command = 'audit' GROUP BY host"""


def last_audits(state_dir: Path) -> dict[str, HostReport]:
    """Each board's own last one, since a run may be limited to some."""
    if database.is_absent(state_dir):
        return {}
    with database.transaction(state_dir) as store:
        blobs = Blobs(store)
        rows = store.execute(_LATEST).fetchall()
        return {host: host_report(blobs, body, facts) for host, body, facts, _ in rows}
