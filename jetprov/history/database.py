"""The history's tables: in a SQLite file in the state folder, or on a PostgreSQL server."""

import os
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from jetprov.errors import JetprovError, Origin
from jetprov.history.postgresql import VARIABLE, Server

FILE = "history.sqlite"

# Only ever add to the end. A database's version is the number of these that it has had.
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
        number {integer} PRIMARY KEY,
        run_id TEXT NOT NULL,
        command TEXT NOT NULL,
        at TEXT NOT NULL,
        exit_code {integer} NOT NULL,
        statuses TEXT NOT NULL,
        news {integer} NOT NULL,
        head TEXT NOT NULL
    )""",
    """CREATE TABLE visits (
        run {integer} NOT NULL,
        place {integer} NOT NULL,
        host TEXT NOT NULL,
        report {integer} NOT NULL,
        facts {integer} NOT NULL,
        state {integer},
        PRIMARY KEY (run, place)
    ) {compact}""",
    """CREATE TABLE figures (
        run {integer} NOT NULL,
        host TEXT NOT NULL,
        gate TEXT NOT NULL,
        status TEXT NOT NULL,
        measured {number},
        bound {number}
    )""",
    "CREATE TABLE blobs (id {integer} PRIMARY KEY, last_run {integer} NOT NULL, data {bytes} NOT NULL)",
    "CREATE TABLE boards (host TEXT PRIMARY KEY, notes TEXT NOT NULL, seen {integer}, good {integer})",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value {any} NOT NULL)",
)
_SQLITE = {"integer": "INTEGER", "number": "NUMERIC", "bytes": "BLOB", "any": "", "compact": "WITHOUT ROWID"}
_POSTGRESQL = {"integer": "BIGINT", "number": "FLOAT8", "bytes": "BYTEA", "any": "TEXT", "compact": ""}
_WAIT_SECONDS = 60
_MOST_VALUES = 900

# Where the state is kept.
Location = Path | Server


class Connection(Protocol):
    """Every query is written once, in the SQL that both databases take."""

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Any: ...

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> object: ...


def locate(folder: Path, url: str | None) -> Location:
    """Without `url`, the environment may name a server. An empty one chooses the folder."""
    origin = Origin(VARIABLE if url is None else "--state")
    if not (url := (os.environ.get(VARIABLE, "") if url is None else url).strip()):
        return folder
    return Server(url, origin, folder, [one.format_map(_POSTGRESQL) for one in _MIGRATIONS])


def is_absent(state: Location) -> bool:
    """A file that cannot be looked for may be there, and `transaction` tells what is wrong."""
    try:
        return isinstance(state, Path) and not (state / FILE).exists()
    except OSError:
        return False


def text(name: str) -> str:
    """A database takes only UTF-8 with no zero byte. A name from a file need not be such."""
    return name.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def select_in(store: Connection, query: str, values: Collection[Any]) -> Iterator[Any]:
    """`query` ends with IN. Many values go in one query, since each query is a round trip to a server."""
    listed = list(values)
    for start in range(0, len(listed), _MOST_VALUES):
        some = listed[start : start + _MOST_VALUES]
        yield from store.execute(f"{query} ({', '.join('?' * len(some))})", some).fetchall()


def put_setting(store: Connection, name: str, value: str) -> None:
    query = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    store.execute(query, (name, value))


@contextmanager
def transaction(state: Location, *, writes: bool = True) -> Iterator[Connection]:
    """Makes the tables if need be. Writers wait for their turn, and a reader sees whole runs only."""
    try:
        with _in_file(state) if isinstance(state, Path) else state.transaction(writes=writes) as store:
            yield store
    except (OSError, sqlite3.Error, zlib.error, ValueError) as error:
        if isinstance(state, Server):
            remedy = "Upgrade jetprov, or restore the database from a backup."
            raise JetprovError(f"cannot read a record in {state}: {error}", remedy) from None
        remedy = "Mend it, move it away to start afresh, or give another --state-dir."
        raise JetprovError(f"cannot use {state / FILE}: {error}", remedy) from None


@contextmanager
def _in_file(folder: Path) -> Iterator[Connection]:
    path = folder / FILE
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Not by opening it: closing any descriptor of a file drops the locks that other threads hold on it.
    with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > len(_MIGRATIONS):
            raise JetprovError(f"{path} was written by a newer jetprov", "Upgrade jetprov.")
        if version < len(_MIGRATIONS):
            os.chmod(path, 0o600)
            for statement in (*_MIGRATIONS[version:], f"PRAGMA user_version = {len(_MIGRATIONS)}"):
                database.execute(statement.format_map(_SQLITE))
        yield database
        database.execute("COMMIT")
