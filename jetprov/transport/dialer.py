"""Opens connections along their routes, with one shared connection to each jump host."""

import threading
from concurrent.futures import Future

from jetprov.transport.deadline import settle
from jetprov.transport.host_keys import HostKeyCheck
from jetprov.transport.identities import Keyring
from jetprov.transport.link import Unreachable
from jetprov.transport.login import Login
from jetprov.transport.login_limit import Crowding
from jetprov.transport.sockets import CommandWire, TcpWire, Wire
from jetprov.transport.ssh import Connection
from jetprov.transport.ssh_config import Route
from jetprov.transport.target import Target


class Dialer:
    def __init__(self) -> None:
        self._keyring = Keyring()
        self._crowding = Crowding()
        self._lock = threading.Lock()
        self._jumps: dict[Route, Future[Connection]] = {}
        self._attempts: list[Future[Connection]] = []

    def connect(self, route: Route, target: Target) -> Connection:
        host_keys = HostKeyCheck(route, target.timeout)
        with (
            self._crowding.turn(route),
            self._keyring.identities(route, target.password, target.timeout) as identities,
        ):
            login = Login(route, identities, target.password)
            return Connection(route, self._wire(route, target), host_keys, login, target.timeout)

    def _wire(self, route: Route, target: Target) -> Wire:
        if route.jump is None:
            return CommandWire(route.proxy_command) if route.proxy_command else TcpWire(route, target.timeout)
        jump = self._jump(route.jump, target)
        try:
            return jump.forward(route, target.timeout)
        except Unreachable:
            if jump.answers(target.timeout):
                raise
        # The silent one is left open: boards with more patience may still be using it.
        return self._jump(route.jump, target, silent=jump).forward(route, target.timeout)

    def _jump(self, route: Route, target: Target, silent: Connection | None = None) -> Connection:
        """Boards that ask together share one attempt, so a dead jump host costs one timeout in all."""
        with self._lock:
            attempt = self._jumps.get(route)
            ours = attempt is None or _is_spent(attempt, silent)
            if attempt is None or ours:
                attempt = self._jumps[route] = Future()
                self._attempts.append(attempt)
        if ours:
            settle(attempt, lambda: self.connect(route, target))
        return attempt.result()

    def close(self) -> None:
        with self._lock:
            attempts, self._attempts, self._jumps = self._attempts, [], {}
        for attempt in reversed(attempts):
            attempt.add_done_callback(_hang_up)


def _is_spent(attempt: Future[Connection], silent: Connection | None) -> bool:
    if not attempt.done():
        return False
    return (
        bool(attempt.exception()) or attempt.result() is silent or not attempt.result().transport.is_active()
    )


def _hang_up(attempt: Future[Connection]) -> None:
    if not attempt.exception():
        attempt.result().cut()
