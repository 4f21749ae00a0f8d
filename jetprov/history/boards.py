"""What is remembered of each board for as long as the history exists: above all, its last good state."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from jetprov.history import database
from jetprov.history.blobs import Blobs
from jetprov.history.database import Connection, Location
from jetprov.history.states import State, get_states, put_state

PUT_BOARD = """INSERT INTO boards VALUES (?, ?, ?, ?)
    ON CONFLICT (host) DO UPDATE SET notes = excluded.notes, seen = excluded.seen, good = excluded.good"""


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

    @classmethod
    def parse(cls, text: str) -> "Notes":
        return cls.model_validate(json.loads(text))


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


def load_memories(state: Location, hosts: Collection[str]) -> dict[str, Memory]:
    if database.is_absent(state):
        return {}
    with database.transaction(state, writes=False) as store:
        rows = _rows(store, hosts)
        states = get_states(Blobs(store), (one for _, seen, good in rows.values() for one in (seen, good)))
        return {
            host: Memory(notes, states.get(seen), states.get(good))
            for host, (notes, seen, good) in rows.items()
        }


def update_boards(
    store: Connection, blobs: Blobs, updates: Mapping[str, Update], as_of: str | None = None
) -> dict[str, int]:
    """Returns the ids of the states that the run saw. A board that was seen after `as_of` stays as it is."""
    saw = {host: put_state(blobs, update.seen) for host, update in updates.items() if update.seen}
    rows = []
    for host, (notes, seen, good) in _rows(store, updates).items():
        if as_of and (notes.last_seen or "") > as_of:
            continue
        update = updates[host]
        new = Notes.model_validate(vars(notes) | update.notes)
        is_late = notes.good and "good" in update.notes and new.good and new.good.first_sight
        if is_late or (update.amends and update.amends != notes.good):
            new.good = notes.good
        elif update.good:
            good = put_state(blobs, update.good)
        text = json.dumps(new.model_dump(), separators=(",", ":"))
        rows.append((database.text(host), text, saw.get(host, seen), good))
    store.executemany(PUT_BOARD, rows)
    return saw


def save_notes(state: Location, notes: Mapping[str, dict[str, Any]]) -> None:
    """By host."""
    with database.transaction(state) as store:
        update_boards(store, Blobs(store), {host: Update(own) for host, own in notes.items()})


def blobs_in_use(store: Connection) -> set[int]:
    blobs = Blobs(store)
    states = {state for row in store.execute("SELECT seen, good FROM boards") for state in row} - {None}
    blobs.fetch(states)
    listed: list[Mapping[str, int]] = [blobs.get(state).value()["parts"] for state in states]
    return states.union(*(parts.values() for parts in listed))


def _rows(store: Connection, hosts: Collection[str]) -> dict[str, tuple[Notes, int | None, int | None]]:
    names = {host: database.text(host) for host in hosts}
    query = "SELECT host, notes, seen, good FROM boards WHERE host IN"
    found = {
        host: (Notes.parse(notes), seen, good)
        for host, notes, seen, good in database.select_in(store, query, names.values())
    }
    return {host: found.get(name) or (Notes(), None, None) for host, name in names.items()}
