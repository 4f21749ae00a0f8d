"""Arithmetic on board states."""

from collections.abc import Iterable
from typing import NamedTuple

from jetprov.facts.drift_state import PARTS, TEXT_FILES, Reading, identity
from jetprov.facts.package_digests import bucket_of
from jetprov.history.states import State, packed


class Shift(NamedTuple):
    """One value that differs. None is absent."""

    key: str
    old: str | None
    new: str | None


def part_of(key: str) -> str:
    return next((name for name, beginnings in PARTS.items() if key.startswith(beginnings)), "board")


def state_of(reading: Reading, last: State | None) -> State:
    """`last` is the state whose marks the reading went by."""
    parts = {name: packed(values) for name, values in reading.parts.items()}
    if spared := reading.unchanged_buckets:
        assert last
        old = last.values("packages").items()
        kept = {key: value for key, value in old if bucket_of(key.partition(":")[2]) in spared}
        parts["packages"] = packed(kept | reading.parts["packages"])
    unknown = dict(reading.unknown)
    for name in reading.marks.keys() - parts.keys():
        assert last
        parts[name] = last.parts[name]
        unknown |= {key: why for key, why in last.unknown.items() if part_of(key) == name}
    return State(parts, dict(sorted(unknown.items())))


def shifts(old: State, new: State) -> list[Shift]:
    """Among the values that both know."""
    found = []
    for name in old.parts.keys() & new.parts.keys():
        if old.parts[name].id != new.parts[name].id:
            before, after = old.values(name), new.values(name)
            found += [
                Shift(key, before.get(key), after.get(key))
                for key in {key for key, _ in before.items() ^ after.items()}
                if old.knows(key) and new.knows(key)
            ]
    return sorted(move for move in found if not _only_masks_differ(move))


def _only_masks_differ(move: Shift) -> bool:
    return move.key in TEXT_FILES and identity(move.old or "") == identity(move.new or "")


def shifted(state: State, moves: Iterable[Shift]) -> State:
    changed: dict[str, dict[str, str]] = {}
    for key, _, value in moves:
        name = part_of(key)
        if name not in state.parts:
            # An older release did not read this part, and a few of its values must not pass for all.
            continue
        if name not in changed:
            changed[name] = state.values(name)
        changed[name].pop(key, None)
        changed[name] |= {} if value is None else {key: value}
    return State({**state.parts, **{name: packed(values) for name, values in changed.items()}}, state.unknown)


def filled(state: State, other: State | None) -> State:
    """What `state` does not know is taken from `other`."""
    gaps = tuple(key for key in state.unknown if other and other.knows(key))
    if not other or not gaps:
        return state
    names = set(map(part_of, gaps))
    unknown = {key: why for key, why in state.unknown.items() if key not in gaps}
    unknown |= {key: why for key, why in other.unknown.items() if key.startswith(gaps)}
    parts = {name: state.parts.get(name) or packed({}) for name in (*state.parts, *names)}
    taken = [
        Shift(key, None, value)
        for name in names
        for key, value in other.values(name).items()
        if key.startswith(gaps)
    ]
    return shifted(State(parts, unknown), taken)
