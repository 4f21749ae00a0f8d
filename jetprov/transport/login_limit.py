"""Keeps the logins that are under way at one sshd below the ten at which it starts to drop them."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from jetprov.transport.ssh_config import Route

_AT_ONCE = 8
# A login that takes longer is waiting for a dead board, and must not hold up the others.
_LONGEST_TURN_SECONDS = 3.0


class Crowding:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._doors: dict[Hashable, threading.Semaphore] = {}

    @contextmanager
    def turn(self, route: Route) -> Iterator[None]:
        # Where a ProxyCommand leads is unknown, and is often one gateway for all boards.
        server = None if route.proxy_command else (route.host, route.port, route.jump)
        with self._lock:
            door = self._doors.setdefault(server, threading.Semaphore(_AT_ONCE))
        door.acquire()
        ended = threading.Lock()

        def end() -> None:
            if ended.acquire(blocking=False):
                door.release()

        timer = threading.Timer(_LONGEST_TURN_SECONDS, end)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            end()
