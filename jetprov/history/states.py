"""What a board was like at one time, as named values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from jetprov.history.blobs import Blob, Blobs


@dataclass(frozen=True)
class State:
    # The values stay packed, since a night on which nothing has changed needs only the parts' ids.
    parts: Mapping[str, Blob]
    # The keys that begin with one of these are not known: why, or "" if they were not asked for.
    unknown: Mapping[str, str] = field(default_factory=dict)

    def values(self, part: str) -> dict[str, str]:
        return dict(self.parts[part].value()) if part in self.parts else {}

    def knows(self, key: str) -> bool:
        return not key.startswith(tuple(self.unknown))


def packed(values: Mapping[str, str]) -> Blob:
    return Blob.of(dict(sorted(values.items())))


def put_state(blobs: Blobs, state: State) -> int:
    parts = {name: blobs.put(part) for name, part in sorted(state.parts.items())}
    return blobs.put(Blob.of({"parts": parts, "unknown": dict(state.unknown)}))


def get_states(blobs: Blobs, ids: Iterable[int | None]) -> dict[int | None, State]:
    wanted = {one for one in ids if one is not None}
    blobs.fetch(wanted)
    listed = {one: blobs.get(one).value() for one in wanted}
    blobs.fetch(part for state in listed.values() for part in state["parts"].values())
    return {
        one: State({name: blobs.get(part) for name, part in state["parts"].items()}, state["unknown"])
        for one, state in listed.items()
    }
