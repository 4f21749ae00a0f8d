"""What earlier audits found."""

from jetprov.history import database
from jetprov.history.blobs import Blobs
from jetprov.history.database import Location
from jetprov.history.runs import host_report
from jetprov.report.model import HostReport

_NEWEST_FIRST = """SELECT host, report, facts FROM visits JOIN runs ON run = number
    WHERE command = 'audit' ORDER BY at DESC, run DESC"""


def last_audits(state: Location) -> dict[str, HostReport]:
    """Each board's own last one, since a run may be limited to some.

    Where that did not get to judge the board, it has the findings of the last one that did.
    """
    if database.is_absent(state):
        return {}
    with database.transaction(state, writes=False) as store:
        blobs = Blobs(store)
        last: dict[str, HostReport] = {}
        judged = set()
        rows = store.execute(_NEWEST_FIRST).fetchall()
        newest = {host: parts for host, *parts in reversed(rows)}
        blobs.fetch(blob for parts in newest.values() for blob in parts)
        for host, body, facts in rows:
            if host not in judged:
                report = host_report(blobs, body, facts)
                last.setdefault(host, report).findings = report.findings
                if report.rules:
                    judged.add(host)
        return last
