"""Every run's report and gate figures. A run is stored whole or not at all."""

import json
import sqlite3
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from jetprov.errors import InputError
from jetprov.history import database, retention
from jetprov.history.blobs import Blob, Blobs
from jetprov.history.boards import Update, update_board
from jetprov.report.model import HostReport, Report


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


def save_run(
    state_dir: Path, report: Report, updates: Mapping[str, Update] | None = None, at: str | None = None
) -> None:
    at = at or now()
    statuses = Counter(host.status for host in report.hosts.values())
    news = sum(host.news for host in report.hosts.values())
    head = json.dumps(report.model_dump(exclude={"hosts"}))
    row = (report.run_id, report.command, at, int(report.exit_code), json.dumps(statuses), news, head)
    # Facts hold values that are never the same twice, and must not keep the rest from being shared.
    hosts = [
        (name, host, Blob.of(host.model_dump(exclude={"facts"})), Blob.of(host.facts))
        for name, host in report.hosts.items()
    ]
    with database.transaction(state_dir) as store:
        run = store.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
        blobs = Blobs(store)
        for place, (name, host, body, facts) in enumerate(hosts):
            update = (updates or {}).get(name)
            state = update_board(store, blobs, run, name, update) if update else None
            stored = database.text(name)
            visit = (run, place, stored, blobs.put(body, run), blobs.put(facts, run), state)
            store.execute("INSERT INTO visits VALUES (?, ?, ?, ?, ?, ?)", visit)
            for gate in host.gates:
                figure = (run, stored, database.text(gate.name), gate.status, gate.measured, gate.limit)
                store.execute("INSERT INTO figures VALUES (?, ?, ?, ?, ?, ?)", figure)
        retention.prune(store, at)


def list_runs(state_dir: Path, most: int | None = None) -> list[Run]:
    """The newest first."""
    if database.is_absent(state_dir):
        return []
    query = "SELECT run_id, command, at, exit_code, statuses, news FROM runs ORDER BY number DESC LIMIT ?"
    with database.transaction(state_dir) as store:
        return [
            Run(run_id, command, at, code, json.loads(statuses), news)
            for run_id, command, at, code, statuses, news in store.execute(query, (most or -1,))
        ]


def load_report(state_dir: Path, run_id: str | None = None, command: str | None = None) -> Report:
    """By default the latest, or the latest of a command. Raises InputError if there is none."""
    if not database.is_absent(state_dir):
        query = """SELECT number, head FROM runs
            WHERE run_id = coalesce(?, run_id) AND command = coalesce(?, command) ORDER BY number DESC"""
        with database.transaction(state_dir) as store:
            if row := store.execute(query, (run_id and database.text(run_id), command)).fetchone():
                return Report.model_validate({**json.loads(row[1]), "hosts": _hosts(store, row[0])})
    what = f"run '{run_id}'" if run_id else f"run of {command}" if command else "run"
    raise InputError(f"there is no {what} in {state_dir}", remedy="'jetprov history' lists the runs.")


def gate_figures(state_dir: Path, until_run: str | None = None) -> dict[str, dict[str, list[Figure]]]:
    """By host and gate, the oldest first: each run's deciding measurement."""
    figures: dict[str, dict[str, list[Figure]]] = {}
    if database.is_absent(state_dir):
        return figures
    query = """SELECT host, gate, run_id, at, status, measured, bound FROM figures JOIN runs ON run = number
        WHERE number <= coalesce((SELECT max(number) FROM runs WHERE run_id = ?), number) ORDER BY number"""
    with database.transaction(state_dir) as store:
        for host, gate, *figure in store.execute(query, (until_run and database.text(until_run),)):
            figures.setdefault(host, {}).setdefault(gate, []).append(Figure(*figure))
    return figures


def host_report(blobs: Blobs, body: int, facts: int) -> HostReport:
    return HostReport.model_validate({**blobs.get(body).value(), "facts": blobs.get(facts).value()})


def _hosts(store: sqlite3.Connection, run: int) -> dict[str, HostReport]:
    blobs = Blobs(store)
    rows = store.execute("SELECT host, report, facts FROM visits WHERE run = ? ORDER BY place", (run,))
    return {host: host_report(blobs, body, facts) for host, body, facts in rows.fetchall()}
