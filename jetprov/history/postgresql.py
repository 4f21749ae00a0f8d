"""A PostgreSQL server that holds the state in place of the state folder. psycopg is imported on first use."""

import hashlib
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from jetprov.errors import InputError, JetprovError, Origin
from jetprov.redaction import hide, redact

VARIABLE = "JETPROV_STATE"

# The URL may set others. With these, a server that has gone silent is given up within a minute.
_DEFAULTS = {
    "application_name": "jetprov",
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# They last for one transaction, so they also hold behind a connection pooler.
_SETTINGS = """SET LOCAL search_path = jetprov; SET LOCAL lock_timeout = '5min';
    SET LOCAL idle_in_transaction_session_timeout = '2min'"""
# Writers take turns, as they do in SQLite. The number is "jetprov" in ASCII.
_WRITING = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SELECT pg_advisory_xact_lock({0x6A657470726F76})"
)
_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}"
_FORM = (
    "Write postgresql://USER:PASSWORD@HOST/DATABASE. In the password, write @ as %40, / as %2F and % as %25."
)


class Unavailable(JetprovError):
    """The server cannot be reached, or refuses to store anything."""


class Connection:
    """Takes queries as SQLite does, with `?` for each value."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Any:
        return self._raw.execute(query.replace("?", "%s"), values)

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._raw.cursor().executemany(query.replace("?", "%s"), rows)


class Server:
    """All threads share one connection, so a run takes only one of the server's."""

    def __init__(self, url: str, origin: Origin, folder: Path, migrations: Sequence[str]) -> None:
        self._parameters = _parse(url, origin)
        self._migrations = migrations
        self._connection: Any = None
        self._turn = threading.RLock()
        # Results wait here while the server is away.
        self.outbox = folder / "unsent" / hashlib.sha256(ascii(str(self)).encode()).hexdigest()[:12]
        # While this is set, nobody waits for the server again.
        self.failure: Unavailable | None = None
        self.on_failure: Callable[[], None] = lambda: None

    def __str__(self) -> str:
        host, port, name = (self._parameters.get(key, "") for key in ("host", "port", "dbname"))
        return f"postgresql://{host}{port and f':{port}'}/{name}"

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[Connection]:
        import psycopg

        with self._turn:
            if self.failure:
                raise self.failure
            try:
                self._begin(_WRITING if writes else _READING)
                yield Connection(self._connection)
                self._connection.execute("COMMIT")
            except BaseException as error:
                self._disconnect()
                if not isinstance(error, psycopg.Error):
                    raise
                reason = redact(str(error).strip().partition("\n")[0])
                remedy = f"Check the server, and the URL in --state or {VARIABLE}."
                self.failure = Unavailable(f"cannot use the shared state in {self}: {reason}", remedy)
                self.on_failure()
                raise self.failure from None

    def _begin(self, statements: str) -> None:
        import psycopg

        if self._connection:
            # A connection that has been idle may have been closed by a server that is still there.
            with suppress(psycopg.OperationalError, psycopg.InternalError):
                self._connection.execute(statements)
                return
            self._disconnect()
        parameters: dict[str, Any] = {**_DEFAULTS, **self._parameters, "client_encoding": "UTF8"}
        self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **parameters)
        weakref.finalize(self, self._connection.close)
        if self._version() < len(self._migrations):
            self._migrate()
        self._connection.execute(statements)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _version(self) -> int:
        """The number of migrations that the schema has had."""
        execute = self._connection.execute
        if not execute(
            "SELECT 1 FROM pg_tables WHERE schemaname = 'jetprov' AND tablename = 'version'"
        ).rowcount:
            return 0
        (version,) = execute("SELECT number FROM jetprov.version").fetchone()
        if version > len(self._migrations):
            raise JetprovError(f"{self} was written by a newer jetprov", "Upgrade jetprov.")
        return int(version)

    def _migrate(self) -> None:
        execute = self._connection.execute
        execute(_WRITING)
        # Another run may have done it while this one waited for its turn.
        if not (version := self._version()):
            if not execute("SELECT 1 FROM pg_namespace WHERE nspname = 'jetprov'").rowcount:
                execute("CREATE SCHEMA jetprov")
            execute("CREATE TABLE jetprov.version AS SELECT 0 AS number")
        for statement in self._migrations[version:]:
            execute(statement)
        execute(f"UPDATE version SET number = {len(self._migrations)}; COMMIT")


def _parse(url: str, origin: Origin) -> dict[str, str]:
    """No error quotes the URL, since nobody can tell where the password of a broken one ends."""
    scheme, _, rest = url.partition("://")
    if scheme not in ("postgresql", "postgres"):
        raise InputError("this is not a postgresql:// URL", origin, "For a folder, use --state-dir.")
    login = rest.rpartition("@")[0]
    hide([login.partition(":")[2], unquote(login.partition(":")[2]), os.environ.get("PGPASSWORD", "")])
    try:
        import psycopg
    except ImportError:
        remedy = "Install it with: pip install 'jetprov[postgresql]'"
        raise InputError("the driver for PostgreSQL is not installed", origin, remedy) from None
    with suppress(psycopg.Error, UnicodeError):
        parameters = {key: str(value) for key, value in psycopg.conninfo.conninfo_to_dict(url).items()}
        hide([value for key, value in parameters.items() if "password" in key])
        # libpq would take a part of such a password for the host's name, and show it.
        if not {"@", "/"} & set(login) and not parameters.get("port", "").strip("0123456789,"):
            return parameters
    raise InputError("the URL cannot be read", origin, _FORM)
