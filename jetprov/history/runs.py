"""Every run's report and gate figures. A run is stored whole or not at all."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, ClassVar

from jetprov.errors import InputError
from jetprov.history import database, outbox, retention
from jetprov.history.blobs import Blob, Blobs
from jetprov.history.boards import Update, update_boards
from jetprov.history.database import Connection, Location
from jetprov.report.model import HostReport, Report

_ALL = 1 << 62


@dataclass(frozen=True)
class Run:
    run_id: str
    command: str
    # When it ended. Times are UTC, in ISO 8601.
    at: str
    exit_code: int
    # How many boards had each status, and how many had news.
    statuses: dict[str, int]
    news: int


@dataclass(frozen=True)
class Figure:
    run_id: str
    at: str
    status: str
    measured: float | None
    limit: float | None


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


@dataclass(frozen=True)
class PackedRun:
    kind: ClassVar = "run"

    # A row of `runs`, without its number.
    row: tuple[str, str, str, int, str, int, str]
    # Each board's name, report and facts.
    visits: list[tuple[str, Blob, Blob]]
    figures: list[tuple[str, str, str, float | None, float | None]]
    updates: dict[str, Update]

    def store(self, state: Location, *, is_late: bool) -> None:
        at = self.row[2]
        with database.transaction(state) as store:
            if is_late and has_run(store, self.row):
                return
            run, blobs = add_run(store, self.row), Blobs(store)
            saw = update_boards(store, blobs, self.updates, at if is_late else None)
            visits = [
                (run, place, host, blobs.put(body), blobs.put(facts), saw.get(host))
                for place, (host, body, facts) in enumerate(self.visits)
            ]
            blobs.write(run)
            store.executemany("INSERT INTO visits VALUES (?, ?, ?, ?, ?, ?)", visits)
            store.executemany(
                "INSERT INTO figures VALUES (?, ?, ?, ?, ?, ?)", [(run, *one) for one in self.figures]
            )
            retention.prune(store, at)


def save_run(
    state: Location, report: Report, updates: Mapping[str, Update] | None = None, at: str | None = None
) -> None:
    statuses = json.dumps(Counter(host.status for host in report.hosts.values()))
    news = sum(host.news for host in report.hosts.values())
    head = json.dumps(report.model_dump(exclude={"hosts"}))
    text = database.text
    packed = PackedRun(
        (report.run_id, report.command, at or now(), int(report.exit_code), statuses, news, head),
        # Facts hold values that are never the same twice, and must not keep the rest from being shared.
        [
            (text(name), Blob.of(host.model_dump(exclude={"facts"})), Blob.of(host.facts))
            for name, host in report.hosts.items()
        ],
        [
            (text(name), text(gate.name), gate.status, gate.measured, gate.limit)
            for name, host in report.hosts.items()
            for gate in host.gates
        ],
        {text(name): update for name, update in (updates or {}).items() if name in report.hosts},
    )
    outbox.send(state, packed)


def has_run(store: Connection, row: Sequence[Any]) -> bool:
    query = "SELECT 1 FROM runs WHERE run_id = ? AND command = ? AND at = ?"
    return bool(store.execute(query, row[:3]).fetchone())


def add_run(store: Connection, row: Sequence[Any]) -> int:
    """Returns its number. A copied or late run may have a higher one than a newer run."""
    (number,) = store.execute("SELECT coalesce(max(number), 0) + 1 FROM runs").fetchone()
    store.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (number, *row))
    return int(number)


def list_runs(state: Location, most: int | None = None) -> list[Run]:
    """The newest first."""
    if database.is_absent(state):
        return []
    query = """SELECT run_id, command, at, exit_code, statuses, news FROM runs
        ORDER BY at DESC, number DESC LIMIT ?"""
    with database.transaction(state, writes=False) as store:
        return [
            Run(run_id, command, at, code, json.loads(statuses), news)
            for run_id, command, at, code, statuses, news in store.execute(query, (min(most or _ALL, _ALL),))
        ]


def load_report(state: Location, run_id: str | None = None, command: str | None = None) -> Report:
    """By default the latest, or the latest of a command. Raises InputError if there is none."""
    if not database.is_absent(state):
        query = """SELECT number, head FROM runs
            WHERE run_id = coalesce(?, run_id) AND command = coalesce(?, command)
            ORDER BY at DESC, number DESC LIMIT 1"""
        with database.transaction(state, writes=False) as store:
            if row := store.execute(query, (run_id and database.text(run_id), command)).fetchone():
                return Report.model_validate({**json.loads(row[1]), "hosts": _hosts(store, row[0])})
    what = f"run '{run_id}'" if run_id else f"run of {command}" if command else "run"
    raise InputError(f"there is no {what} in {state}", remedy="'jetprov history' lists the runs.")


def gate_figures(state: Location) -> dict[str, dict[str, list[Figure]]]:
    """By host and gate, the oldest first: each run's deciding measurement."""
    figures: dict[str, dict[str, list[Figure]]] = {}
    if database.is_absent(state):
        return figures
    query = """SELECT host, gate, run_id, at, status, measured, bound FROM figures JOIN runs ON run = number
        ORDER BY at, number"""
    with database.transaction(state, writes=False) as store:
        for host, gate, *figure in store.execute(query):
            figures.setdefault(host, {}).setdefault(gate, []).append(Figure(*figure))
    return figures


def host_report(blobs: Blobs, body: int, facts: int) -> HostReport:
    return HostReport.model_validate({**blobs.get(body).value(), "facts": blobs.get(facts).value()})


def _hosts(store: Connection, run: int) -> dict[str, HostReport]:
    blobs = Blobs(store)
    query = "SELECT host, report, facts FROM visits WHERE run = ? ORDER BY place"
    rows = store.execute(query, (run,)).fetchall()
    blobs.fetch(blob for row in rows for blob in row[1:])
    return {host: host_report(blobs, body, facts) for host, body, facts in rows}
