"""A real PostgreSQL server, on a free port of this machine and with its data in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote

PASSWORD = "s3cret/p@ss word"


def programs():
    """The folder of initdb, or None. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, folder):
        self._folder = folder
        self._numbers = count()
        self.is_up = False
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        self._run(
            "initdb", "-U", "admin", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync"
        )

    def start(self):
        if not self.is_up:
            options = f"-p {self.port} -h 127.0.0.1 -k '' -c dynamic_shared_memory_type=mmap"
            self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)
            self.is_up = True

    def stop(self):
        if self.is_up:
            self._run("pg_ctl", "stop", "-w", "-m", "fast")
            self.is_up = False

    def new_database(self):
        """Returns its URL."""
        self.start()
        name = f"fleet{next(self._numbers)}"
        self.sql(self._url("postgres"), f"CREATE DATABASE {name}")
        return self._url(name)

    @staticmethod
    def sql(url, statement):
        import psycopg

        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(statement)

    def _url(self, name):
        return f"postgresql://admin:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        # The server refuses to run as root.
        user = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.getuid() == 0 else {}
        command = [programs() / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **user)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running():
    with tempfile.TemporaryDirectory(prefix="jetprov-postgres-") as folder:
        if os.getuid() == 0:
            shutil.chown(folder, "nobody")
        server = Postgres(Path(folder))
        try:
            yield server
        finally:
            server.stop()
