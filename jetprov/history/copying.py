"""Copies a state folder into a server, beside what is there. A second copy adds only what is new."""

from pathlib import Path
from typing import NamedTuple

from jetprov.errors import InputError, Origin
from jetprov.history import database, retention
from jetprov.history.blobs import PUT_BLOB
from jetprov.history.boards import PUT_BOARD, Notes
from jetprov.history.database import Connection
from jetprov.history.postgresql import Server
from jetprov.history.resume_state import copy_applies, load_applies
from jetprov.history.runs import add_run, has_run
from jetprov.history.verdicts import NewVerdicts, load_verdicts


class Copied(NamedTuple):
    runs: int = 0
    boards: int = 0
    baselines: int = 0


def copy_folder(folder: Path, server: Server) -> Copied:
    applies, verdicts = load_applies(folder), load_verdicts(folder)
    if database.is_absent(folder) and not applies.unfinished and not verdicts:
        remedy = "Name a state folder, such as .jetprov beside the inventory."
        raise InputError("this holds no history", Origin(str(folder)), remedy)
    copied = Copied()
    if not database.is_absent(folder):
        with database.transaction(folder) as source, database.transaction(server) as target:
            copied = Copied(_runs(source, target), _boards(source, target), _baselines(source, target))
            (last,) = target.execute("SELECT coalesce(max(number), 0) FROM runs").fetchone()
            blobs = source.execute("SELECT id, data FROM blobs")
            target.executemany(PUT_BLOB, ((blob, last, data) for blob, data in blobs))
            # With the shorter of the two, the next run would delete what one side has meant to keep.
            days = retention.days_in(source)
            database.put_setting(target, "days", str(max(days, retention.days_in(target))))
    copy_applies(applies, server)
    for one in verdicts:
        NewVerdicts(one).store(server, is_late=True)
    return copied


def _runs(source: Connection, target: Connection) -> int:
    added = 0
    for number, *row in source.execute("SELECT * FROM runs ORDER BY number").fetchall():
        if not has_run(target, row):
            run = add_run(target, row)
            for table in ("visits", "figures"):
                rows = source.execute(f"SELECT * FROM {table} WHERE run = ?", (number,))
                target.executemany(
                    f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", ((run, *one[1:]) for one in rows)
                )
            added += 1
    return added


def _boards(source: Connection, target: Connection) -> int:
    """Of two records of a board, the one that saw it last stays."""
    theirs = dict(target.execute("SELECT host, notes FROM boards").fetchall())
    rows = [
        row
        for row in source.execute("SELECT * FROM boards")
        if row[0] not in theirs
        or (Notes.parse(row[1]).last_seen or "") > (Notes.parse(theirs[row[0]]).last_seen or "")
    ]
    target.executemany(PUT_BOARD, rows)
    return len(rows)


def _baselines(source: Connection, target: Connection) -> int:
    """One that the team judges by already stays."""
    theirs = set(target.execute("SELECT host, gate, subject FROM baselines"))
    rows = [row for row in source.execute("SELECT * FROM baselines") if row[:3] not in theirs]
    target.executemany("INSERT INTO baselines VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    return len(rows)
