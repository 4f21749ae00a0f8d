"""What a run knows of earlier verdicts, from the controller's state and from the boards that it reaches."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from jetprov.engine.record import BoardRecord
from jetprov.history.verdicts import Mark, Verdicts


class Memory:
    def __init__(self, stored: Iterable[Verdicts], store: Callable[[Verdicts], None]) -> None:
        self._store = store
        self._known = {one.host: one for one in stored}
        self._lifted = {key for one in self._known.values() for key in one.lifted}
        # By a change's id: the boards that have passed with it, each with the run that brought it.
        self._passed: dict[str, dict[str, str]] = defaultdict(dict)
        self._lock = threading.Lock()

    def learn(self, host: str, record: BoardRecord, *, as_root: bool) -> None:
        """The board's own record decides what is unmeasured there. A rejection outlives a reflash."""
        new = record.verdicts(host, as_root=as_root)
        with self._lock:
            old = self._known.get(host) or Verdicts(host=host)
            self._lifted.update(new.lifted)
            on_board = [(mark.run, mark.blamed) for mark in new.marks if mark.state != "unmeasured"]
            new.marks[:0] = [
                mark
                for mark in old.marks
                if self.blamed_by(mark)
                and (mark.run, mark.blamed) not in on_board
                and (mark.state != "unmeasured" or mark.as_root != as_root)
            ]
            new.lifted = list(dict.fromkeys([*old.lifted, *new.lifted]))
            for key, run in record.passed.items():
                self._passed[key][host] = run
            if new == old:
                return
            self._known = self._known | {host: new}
        self._store(new)

    def blamed_by(self, mark: Mark) -> set[str]:
        """Those of its changes that have not passed since."""
        return {key for key in mark.blamed if f"{mark.run}:{key}" not in self._lifted}

    @property
    def marks(self) -> list[Mark]:
        return [mark for one in self._known.values() for mark in one.marks if self.blamed_by(mark)]

    def marks_on(self, ids: Collection[str]) -> list[Mark]:
        """Rejections come first."""
        found = [mark for mark in self.marks if not self.blamed_by(mark).isdisjoint(ids)]
        return sorted(found, key=lambda mark: mark.state != "rejected")

    def passed_with(self, key: str) -> dict[str, str]:
        with self._lock:
            return dict(self._passed.get(key, {}))
