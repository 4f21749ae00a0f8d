"""The way in: starts programs on targets, for the length of one run."""

import threading
from typing import TYPE_CHECKING

from jetprov.transport.launch import launch
from jetprov.transport.link import Link
from jetprov.transport.local import LocalMachine
from jetprov.transport.process import Machine
from jetprov.transport.ssh_config import resolve
from jetprov.transport.target import Privilege, Target

if TYPE_CHECKING:
    from jetprov.transport.dialer import Dialer


class Connector:
    """Safe to share between threads. Leaving it cuts every link that is still open."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._dialer: Dialer | None = None
        self._machines: set[Machine] = set()

    def __enter__(self) -> "Connector":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            machines, self._machines = self._machines, set()
        for machine in machines:
            machine.cut()
        if self._dialer:
            self._dialer.close()

    def start(self, target: Target, program: bytes, privilege: Privilege) -> Link:
        """Run Python source as `__main__` on the target; the link is its file descriptors 0 and 1."""
        # First, so that the other boards' `ssh -G` runs while one thread imports Fabric.
        route = None if target.local else resolve(target)
        machine: Machine = self._shared_dialer().connect(route, target) if route else LocalMachine()
        with self._lock:
            self._machines.add(machine)
        try:
            return launch(machine, target, program, privilege)
        except BaseException:
            machine.cut()
            raise

    def _shared_dialer(self) -> "Dialer":
        with self._lock:
            if self._dialer is None:
                from jetprov.transport.dialer import Dialer  # Fabric takes a quarter of a second to import

                self._dialer = Dialer()
            return self._dialer
