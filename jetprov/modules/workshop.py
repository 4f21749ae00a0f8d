"""What a module may use to get a change's ingredients ready: downloads and builds."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from jetprov.board.reader import Reader
from jetprov.board.reads import Outcome
from jetprov.board.steps import Step


class Turns:
    """Lets one board of the fleet do a piece of work while the others that need it wait."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()

    @contextmanager
    def take(self, work: Hashable) -> Iterator[None]:
        with self._guard:
            lock = self._locks[work]
        with lock:
            yield


@dataclass(frozen=True)
class Workshop:
    """Nothing done here is journalled, so it must stay in scratch folders and caches."""

    reader: Reader
    perform: Callable[[Sequence[Step]], Sequence[Outcome]]
    doing: Callable[[str], None]
    turns: Turns
