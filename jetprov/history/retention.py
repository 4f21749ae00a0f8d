"""Old runs go. Baselines, last good states and what is known of each board stay."""

import sqlite3
from datetime import datetime, timedelta
from pathlib import Path

from jetprov.history import database
from jetprov.history.boards import blobs_in_use

USUAL_DAYS = 90


def days_kept(state_dir: Path) -> int:
    if database.is_absent(state_dir):
        return USUAL_DAYS
    with database.transaction(state_dir) as store:
        return _days(store)


def keep_days(state_dir: Path, days: int, now: str) -> None:
    with database.transaction(state_dir) as store:
        store.execute("INSERT OR REPLACE INTO settings VALUES ('days', ?)", (days,))
        prune(store, now)


def prune(store: sqlite3.Connection, now: str) -> None:
    """The latest run always stays."""
    limit = (datetime.fromisoformat(now) - timedelta(days=_days(store))).isoformat(timespec="seconds")
    query = "SELECT coalesce((SELECT min(number) FROM runs WHERE at >= ?), max(number)) FROM runs"
    (oldest,) = store.execute(query, (limit,)).fetchone()
    if not store.execute("DELETE FROM runs WHERE number < ?", (oldest,)).rowcount:
        return
    store.execute("DELETE FROM visits WHERE run < ?", (oldest,))
    store.execute("DELETE FROM figures WHERE run < ?", (oldest,))
    old = {blob for (blob,) in store.execute("SELECT id FROM blobs WHERE last_run < ?", (oldest,))}
    store.executemany("DELETE FROM blobs WHERE id = ?", zip(old - blobs_in_use(store)))


def _days(store: sqlite3.Connection) -> int:
    row = store.execute("SELECT value FROM settings WHERE name = 'days'").fetchone()
    return int(row[0]) if row else USUAL_DAYS
