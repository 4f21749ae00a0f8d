"""What is new, and when it stops being so: not before someone has been told."""

from collections.abc import Mapping, Sequence
from typing import Any

from jetprov.drift.summarize import digest
from jetprov.history.boards import Known, save_notes
from jetprov.history.database import Location
from jetprov.report.model import Difference

# Ends the key under which it is known that something could not be read.
UNREAD = " (unread)"
_OF_WHAT_IS_TOLD = ("known", "known_declared", "reported")


class Untold:
    """The notes that make a board's news known. A run that dies before `told` leaves it news."""

    def __init__(self) -> None:
        self._notes: dict[str, dict[str, Any]] = {}

    def take(self, host: str, notes: dict[str, Any], *, has_news: bool) -> None:
        """Out of the notes that are about to be stored. Those of a later look replace the earlier."""
        own = self._notes.setdefault(host, {})
        for name in notes.keys() & _OF_WHAT_IS_TOLD:
            own.pop(name, None)
            if has_news:
                own[name] = notes.pop(name)

    def told(self, state: Location) -> None:
        if waiting := {host: notes for host, notes in self._notes.items() if notes}:
            save_notes(state, waiting)


def recognise(
    differences: Sequence[Difference], earlier: Mapping[str, Known], keys: Sequence[str], at: str
) -> dict[str, Known]:
    """Marks each as new or known. Returns what is known from now on."""
    known = {}
    for key, one in zip(keys, differences, strict=True):
        # A night on which it cannot be compared does not make its drift news again.
        if one.status != "drifted" and key in earlier:
            known[key] = earlier[key]
        if one.status == "not_checkable":
            one.new = False
            continue
        key += UNREAD * (one.status == "unreadable")
        last = earlier.get(key)
        one.new = is_new(one, last)
        one.first_seen = last.first_seen if last and not one.new else at
        one.caused_by = one.caused_by or (last.caused_by if last and not one.new else "")
        known[key] = Known(fingerprint=_fingerprint(one), first_seen=one.first_seen, caused_by=one.caused_by)
    return known


def is_new(difference: Difference, last: Known | None) -> bool:
    return last is None or last.fingerprint != _fingerprint(difference)


def _fingerprint(one: Difference) -> str:
    """A figure or an error's wording may vary from night to night."""
    only_told = one.status == "drifted" and one.expected is None and one.found is None
    return digest(one.status, one.expected, one.found, one.message if only_told else "")[:8]
