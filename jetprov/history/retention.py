"""Old runs go. Baselines, last good states and what is known of each board stay."""

from datetime import datetime, timedelta

from jetprov.history import database
from jetprov.history.boards import blobs_in_use
from jetprov.history.database import Connection, Location

USUAL_DAYS = 90


def days_kept(state: Location) -> int:
    if database.is_absent(state):
        return USUAL_DAYS
    with database.transaction(state, writes=False) as store:
        return days_in(store)


def keep_days(state: Location, days: int, now: str) -> None:
    with database.transaction(state) as store:
        database.put_setting(store, "days", str(days))
        prune(store, now)


def prune(store: Connection, now: str) -> None:
    """The latest run always stays."""
    limit = (datetime.fromisoformat(now) - timedelta(days=days_in(store))).isoformat(timespec="seconds")
    query = """SELECT coalesce(
        (SELECT min(number) FROM runs WHERE at >= ?),
        (SELECT number FROM runs ORDER BY at DESC, number DESC LIMIT 1))"""
    (oldest,) = store.execute(query, (limit,)).fetchone()
    if not store.execute("DELETE FROM runs WHERE number < ?", (oldest,)).rowcount:
        return
    store.execute("DELETE FROM visits WHERE run < ?", (oldest,))
    store.execute("DELETE FROM figures WHERE run < ?", (oldest,))
    old = {blob for (blob,) in store.execute("SELECT id FROM blobs WHERE last_run < ?", (oldest,))}
    store.executemany("DELETE FROM blobs WHERE id = ?", zip(old - blobs_in_use(store)))


def days_in(store: Connection) -> int:
    row = store.execute("SELECT value FROM settings WHERE name = 'days'").fetchone()
    return int(row[0]) if row else USUAL_DAYS
