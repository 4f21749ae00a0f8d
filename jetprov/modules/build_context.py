"""What a module may use to get a change's ingredients ready: downloads and builds."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome
from jetprov.remote.steps import Step


class Turns:
    """Lets one board of the fleet do a piece of work while the others that need it wait."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()
        # What one board has found out for all, such as the digest of a tag. It is `Sources.resolved`.
        self.resolved: dict[str, dict[Any, Any]] = {}

    @contextmanager
    def take(self, work: Hashable) -> Iterator[None]:
        with self._guard:
            lock = self._locks[work]
        with lock:
            yield


@dataclass(frozen=True)
class BuildContext:
    """Nothing done here is journalled, so it must stay in scratch folders and caches."""

    reader: Reader
    perform: Callable[[Sequence[Step]], Sequence[Outcome]]
    doing: Callable[[str], None]
    turns: Turns
