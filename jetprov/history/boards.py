"""What is remembered of each board for as long as the history exists: above all, its last good state."""

import json
import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from jetprov.history import database
from jetprov.history.blobs import Blobs
from jetprov.history.states import State, get_state, put_state


class Known(BaseModel, frozen=True):
    """A difference that has been reported."""

    # Of what was expected and found. With another, the difference is new again.
    fingerprint: str
    first_seen: str
    caused_by: str = ""


class Taken(BaseModel, frozen=True):
    """Where a last good state comes from."""

    at: str
    run_id: str
    # Nobody has vouched for it: it is what `drift` first saw.
    first_sight: bool = False


class Notes(BaseModel):
    last_seen: str | None = None
    # Since when it has not answered, and the status with which that or a failure has been reported.
    silent_since: str | None = None
    reported: str | None = None
    good: Taken | None = None
    # The one that drift last went by. Only a whole apply of it vouches for the whole board.
    playbook: str | None = None
    # The boot in which an apply left it `reboot_pending`.
    pending_boot: str | None = None
    # What spares the board from sending a part of its state again: a stamp and a digest for each.
    marks: dict[str, tuple[str, str]] = {}
    # Differences from the last good state.
    known: dict[str, Known] = {}
    # By playbook: differences from it, and a digest of what each task asked for when it was last met.
    known_declared: dict[str, dict[str, Known]] = {}
    met: dict[str, dict[str, str]] = {}


@dataclass(frozen=True)
class Memory:
    notes: Notes = field(default_factory=Notes)
    seen: State | None = None
    good: State | None = None


@dataclass
class Update:
    """Only what a run has learnt, so that it undoes nothing that another has stored meanwhile."""

    # By the names of Notes.
    notes: dict[str, Any] = field(default_factory=dict)
    seen: State | None = None
    good: State | None = None
    # `good` is an amendment of the one with this origin, and is dropped if that has been replaced.
    amends: Taken | None = None


def load_memories(state_dir: Path, hosts: Collection[str]) -> dict[str, Memory]:
    if database.is_absent(state_dir):
        return {}
    with database.transaction(state_dir) as store:
        blobs = Blobs(store)
        rows = {host: _row(store, host) for host in hosts}
        return {
            host: Memory(notes, *(None if state is None else get_state(blobs, state) for state in states))
            for host, (notes, *states) in rows.items()
        }


def update_board(store: sqlite3.Connection, blobs: Blobs, run: int, host: str, update: Update) -> int | None:
    """Returns the id of the state that the run saw."""
    notes, seen, good = _row(store, host)
    changes = dict(update.notes)
    is_late = notes.good and "good" in changes and changes["good"].first_sight
    if is_late or (update.amends and update.amends != notes.good):
        changes.pop("good", None)
    elif update.good:
        good = put_state(blobs, update.good, run)
    seen_now = put_state(blobs, update.seen, run) if update.seen else None
    text = json.dumps(notes.model_copy(update=changes).model_dump(), separators=(",", ":"))
    row = (database.text(host), text, seen if seen_now is None else seen_now, good)
    store.execute("INSERT OR REPLACE INTO boards VALUES (?, ?, ?, ?)", row)
    return seen_now


def save_notes(state_dir: Path, notes: Mapping[str, dict[str, Any]]) -> None:
    """By host."""
    with database.transaction(state_dir) as store:
        for host, own in notes.items():
            update_board(store, Blobs(store), 0, host, Update(own))


def blobs_in_use(store: sqlite3.Connection) -> set[int]:
    blobs = Blobs(store)
    states = {state for row in store.execute("SELECT seen, good FROM boards") for state in row} - {None}
    listed: list[Mapping[str, int]] = [blobs.get(state).value()["parts"] for state in states]
    return states.union(*(parts.values() for parts in listed))


def _row(store: sqlite3.Connection, host: str) -> tuple[Notes, int | None, int | None]:
    query = "SELECT notes, seen, good FROM boards WHERE host = ?"
    notes, seen, good = store.execute(query, (database.text(host),)).fetchone() or ("{}", None, None)
    return Notes.model_validate(json.loads(notes)), seen, good
