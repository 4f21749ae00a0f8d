"""Boards that do not answer would each keep a fork for a whole timeout, and so hold up those that do."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS = 3.0
_WAITING_FOR_EACH_FORK = 4


class Lending:
    def __init__(self, forks: threading.Semaphore, count: int) -> None:
        self._forks = forks
        # With one fork, the boards go strictly in order.
        self._loans = threading.Semaphore(_WAITING_FOR_EACH_FORK * (count - 1))

    @contextmanager
    def while_slow(self) -> Iterator[None]:
        """If the block takes long, another board gets this one's fork until it ends."""
        lent = threading.Event()

        def lend() -> None:
            if self._loans.acquire(blocking=False):
                lent.set()
                self._forks.release()

        timer = threading.Timer(_PATIENCE_SECONDS, lend)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            if lent.is_set():
                self._forks.acquire()
                self._loans.release()
