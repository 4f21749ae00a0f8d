"""One board's agent, across reboots."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress

from jetprov.board.program import agent_program
from jetprov.board.reader import Reader, addressed, refusal
from jetprov.board.reads import Query
from jetprov.board.session import Answer, Greeting, Request, Session
from jetprov.errors import JetprovError, excerpt
from jetprov.transport.connector import Connector
from jetprov.transport.link import HostKeyRefused, LinkLost, StartFailed, Unreachable
from jetprov.transport.target import Privilege, Target

_RETRY_SECONDS = 1.0
_LOCK_PATIENCE_SECONDS = 5.0
# One stuck unit (a wait for time sync, say) can keep a usable board "starting" for ever.
_BOOT_PATIENCE_SECONDS = 90
_AWAIT_BOOT = (
    "while case $(systemctl is-system-running 2>&1) in initializing|starting|Failed*) ;; *) false;; esac; "
    "do sleep 0.2; done"
)


class NotBack(Unreachable):
    """The board did not return from a reboot."""


class Connection:
    def __init__(
        self,
        connector: Connector,
        target: Target,
        privilege: Privilege,
        on_progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._on_progress = on_progress
        self._connector = connector
        self._target = target
        self._privilege = privilege
        self._lock_holder: str | None = None
        self._session = self._open()

    @property
    def greeting(self) -> Greeting:
        return self._session.greeting

    def exchange(
        self, requests: Sequence[Request], payload: Iterable[bytes] = (), *, stop_at_error: bool = False
    ) -> list[Answer]:
        return self._session.exchange(requests, payload, stop_at_error=stop_at_error)

    def call(self, request: Request) -> None:
        """One request, as the agent's own user."""
        (answer,) = self.exchange([addressed(request, None)])
        if "error" in answer:
            raise refusal(answer)

    def reader(self, user: str | None = None) -> Reader:
        return Reader(self.exchange, user)

    def lock(self, holder: str, patience: float = _LOCK_PATIENCE_SECONDS) -> None:
        if self._lock_holder is None:
            self.call({"verb": "lock", "holder": holder, "patience": patience, "timeout": patience + 60})
            self._lock_holder = holder

    def second(self) -> closing[Session]:
        """Another login, beside this one."""
        return closing(self._open())

    def reconnect(self, lock_patience: float) -> None:
        self._session.close()
        self._session = self._open()
        self._lock_again(lock_patience)

    def reboot(self, trigger: Request, seconds: float) -> None:
        """Run the program that reboots the board, and return once another boot is ready for work."""
        old_boot = self.greeting.boot_id
        said = ""
        # Its exit code means nothing: the shutdown may end it, or the link, at any moment.
        with suppress(LinkLost):
            (answer,) = self.exchange([{**trigger, "check": False}])
            said = str(answer.get("value") or answer)
        self._session.close()
        self._await_new_boot(old_boot, seconds, said)
        self.reader().get(Query(["sh", "-c", _AWAIT_BOOT], timeout=_BOOT_PATIENCE_SECONDS))
        self._lock_again(_LOCK_PATIENCE_SECONDS)

    def _lock_again(self, patience: float) -> None:
        holder, self._lock_holder = self._lock_holder, None
        if holder:
            self.lock(holder, patience)

    def close(self) -> None:
        self._session.close()

    def _open(self) -> Session:
        link = self._connector.start(self._target, agent_program(self._target.timeout), self._privilege)
        return Session(link, self._target.timeout, self._on_progress)

    def _await_new_boot(self, old_boot: str, seconds: float, said: str) -> None:
        deadline = time.monotonic() + seconds
        while True:
            time.sleep(_RETRY_SECONDS)
            try:
                self._session = self._open()
            except HostKeyRefused:
                raise
            except (Unreachable, StartFailed) as error:
                if time.monotonic() > deadline:
                    raise NotBack(
                        f"the board did not come back within {seconds:g} s of its reboot: {error.message}",
                        "Check its power and its console. Raise jetson_reboot_timeout if it is only slow.",
                    ) from None
                continue
            if self.greeting.boot_id != old_boot:
                return
            if time.monotonic() > deadline:
                raise JetprovError(f"the board was told to reboot, but did not: {excerpt(said)}")
            self._session.close()
