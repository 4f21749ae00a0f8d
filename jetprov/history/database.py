"""The SQLite file in the state folder. Its `user_version` is the number of migrations that it has had."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from jetprov.errors import JetprovError

FILE = "history.sqlite"

# Only ever add to the end.
_MIGRATIONS = (
    """CREATE TABLE baselines (
        host TEXT NOT NULL,
        gate TEXT NOT NULL,
        subject TEXT NOT NULL,
        figures TEXT NOT NULL,
        conditions TEXT NOT NULL,
        run_id TEXT NOT NULL,
        taken_at TEXT NOT NULL,
        PRIMARY KEY (host, gate, subject)
    )""",
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY,
        run_id TEXT NOT NULL,
        command TEXT NOT NULL,
        at TEXT NOT NULL,
        exit_code INTEGER NOT NULL,
        statuses TEXT NOT NULL,
        news INTEGER NOT NULL,
        head TEXT NOT NULL
    )""",
    """CREATE TABLE visits (
        run INTEGER NOT NULL,
        place INTEGER NOT NULL,
        host TEXT NOT NULL,
        report INTEGER NOT NULL,
        facts INTEGER NOT NULL,
        state INTEGER,
        PRIMARY KEY (run, place)
    ) WITHOUT ROWID""",
    """CREATE TABLE figures (
        run INTEGER NOT NULL,
        host TEXT NOT NULL,
        gate TEXT NOT NULL,
        status TEXT NOT NULL,
        measured NUMERIC,
        bound NUMERIC
    )""",
    "CREATE TABLE blobs (id INTEGER PRIMARY KEY, last_run INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE TABLE boards (host TEXT PRIMARY KEY, notes TEXT NOT NULL, seen INTEGER, good INTEGER)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL)",
)
_WAIT_SECONDS = 60


def is_absent(state_dir: Path) -> bool:
    """A file that cannot be looked for may be there, and `transaction` tells what is wrong."""
    try:
        return not (state_dir / FILE).exists()
    except OSError:
        return False


def text(name: str) -> str:
    """SQLite takes only what UTF-8 can hold, which a name from a file or a command line need not be."""
    return name.encode(errors="backslashreplace").decode()


@contextmanager
def transaction(state_dir: Path) -> Iterator[sqlite3.Connection]:
    """Makes the file if need be. Other threads and other runs wait for their turn."""
    path = state_dir / FILE
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Not by opening it: closing any descriptor of a file drops the locks that other threads hold on it.
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > len(_MIGRATIONS):
                raise JetprovError(f"{path} was written by a newer jetprov", "Upgrade jetprov.")
            if version < len(_MIGRATIONS):
                os.chmod(path, 0o600)
                for statement in (*_MIGRATIONS[version:], f"PRAGMA user_version = {len(_MIGRATIONS)}"):
                    database.execute(statement)
            yield database
            database.execute("COMMIT")
    except (OSError, sqlite3.Error, zlib.error, ValueError) as error:
        remedy = "Mend it, move it away to start afresh, or give another --state-dir."
        raise JetprovError(f"cannot use {path}: {error}", remedy) from None
