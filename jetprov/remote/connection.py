"""One board's agent, across reboots."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from typing import TypeVar

from jetprov.errors import JetprovError, excerpt
from jetprov.remote.agent_bundle import agent_program
from jetprov.remote.answers import require_sound
from jetprov.remote.prefetch_cache import PrefetchCache
from jetprov.remote.reader import Reader, addressed, refusal
from jetprov.remote.reads import Query
from jetprov.remote.session import Answer, Greeting, Request, Session
from jetprov.transport.connector import Connector
from jetprov.transport.link import HostKeyRefused, LinkLost, StartFailed, Unreachable
from jetprov.transport.target import Privilege, Target

T = TypeVar("T")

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
        self.prefetched = PrefetchCache()
        self._on_progress = on_progress
        self._connector = connector
        self.target = target
        self._privilege = privilege
        self.is_closed = False
        self._lock_holder: str | None = None
        self._session = self._open()

    @property
    def greeting(self) -> Greeting:
        return self._session.greeting

    def exchange(
        self,
        requests: Sequence[Request],
        payload: Iterable[bytes] = (),
        *,
        stop_at_error: bool = False,
        then_read: Sequence[Request] = (),
    ) -> list[Answer]:
        """Anything may change the board, so all that was foreseen is dropped. `then_read` takes its place."""
        self.prefetched.clear()
        guesses = [{**request, "guess": True} for request in then_read]
        answers = self._session.exchange([*requests, *guesses], payload, stop_at_error=stop_at_error)
        for request, answer in zip(requests, answers, strict=False):
            require_sound(request, answer)
        self.prefetched.keep(then_read, answers[len(requests) :])
        return answers[: len(requests)]

    def read_with(self, reads: Sequence[Request], guesses: Sequence[Request]) -> list[Answer]:
        """The answers to `reads`. They and those to the guesses are added to what is foreseen."""
        answers = self._session.exchange(
            [
                *({**read, "overlap": True} for read in reads),
                *({**guess, "overlap": True, "guess": True} for guess in guesses),
            ]
        )
        self.prefetched.keep([*reads, *guesses], answers)
        return answers[: len(reads)]

    def call(self, request: Request) -> None:
        """One request, as the agent's own user."""
        (answer,) = self.exchange([addressed(request, None)])
        if "error" in answer:
            raise refusal(answer)

    def reader(self, user: str | None = None) -> Reader:
        return Reader(self.exchange, user)

    def overlapping_reader(self) -> Reader:
        """For reads that do not depend on each other's timing. The board runs a few programs at once."""
        return Reader(lambda reads: self.exchange([{**read, "overlap": True} for read in reads]), None)

    def lock(self, holder: str, patience: float = _LOCK_PATIENCE_SECONDS) -> None:
        if self._lock_holder is None:
            self.call(_lock_request(holder, patience))
            self._lock_holder = holder

    def locking_reader(self, holder: str) -> Reader:
        def exchange(reads: Sequence[Request]) -> list[Answer]:
            lock = [addressed(_lock_request(holder, _LOCK_PATIENCE_SECONDS), None)] * (not self.holds_lock)
            answers = self.exchange([*lock, *({**read, "overlap": True} for read in reads)])
            if lock and "error" in answers[0]:
                raise refusal(answers[0])
            self._lock_holder = holder
            return answers[len(lock) :]

        return Reader(exchange, None)

    @property
    def holds_lock(self) -> bool:
        return self._lock_holder is not None

    def second(self, target: Target | None = None) -> closing[Session]:
        """Another login, beside this one."""
        return closing(self._open(target))

    def reconnect(self, lock_patience: float) -> None:
        self._session.close()
        self._session = self._open()
        self._lock_again(lock_patience)

    def reboot(self, trigger: Request, seconds: float) -> None:
        """Run the program that reboots the board, and return once another boot is ready for work."""
        old_boot = self.greeting.boot_id
        deadline = time.monotonic() + seconds
        said = self._pull(trigger)
        while self._await_return(deadline, seconds) == old_boot:
            if time.monotonic() > deadline:
                raise JetprovError(f"the board was told to reboot, but did not: {excerpt(said)}")
            # With no answer, the link may have been lost before the request had arrived.
            said = said or self._pull(trigger, lock_first=True)
        self._await_boot()

    def log_in_again(self, delay: float, seconds: float) -> None:
        """For when something else than `reboot` may have taken the board away."""
        self._session.close()
        time.sleep(delay)
        self._await_return(time.monotonic() + seconds, seconds)
        self._await_boot()

    def _await_boot(self) -> None:
        # The lock comes first, since it tells the board's revert timer that the run is back.
        self._lock_again(_LOCK_PATIENCE_SECONDS)
        self.reader().get(Query(["sh", "-c", _AWAIT_BOOT], timeout=_BOOT_PATIENCE_SECONDS))

    def _lock_again(self, patience: float) -> None:
        holder, self._lock_holder = self._lock_holder, None
        if holder:
            self.lock(holder, patience)

    def close(self) -> None:
        # The next run must find the lock free.
        self._session.close(wait=self.holds_lock)
        self.is_closed = True

    def _open(self, target: Target | None = None) -> Session:
        self.prefetched.clear()
        target = target or self.target
        link = self._connector.start(target, agent_program(target.timeout), self._privilege)
        return Session(link, target.timeout, self._on_progress, target.bandwidth)

    def _pull(self, trigger: Request, lock_first: bool = False) -> str:
        """What the program said, if the board answered. The shutdown may end it or the link at any moment."""
        requests = [{**trigger, "check": False}]
        if lock_first and self._lock_holder:
            requests.insert(0, addressed(_lock_request(self._lock_holder, _LOCK_PATIENCE_SECONDS), None))
        with suppress(LinkLost):
            answers = self.exchange(requests, stop_at_error=True)
            # The agent that lost its link may still have the lock.
            if len(answers) == len(requests):
                return str(answers[-1].get("value") or answers[-1])
        return ""

    def _await_return(self, deadline: float, seconds: float) -> str:
        """Log in again, and give the boot's id."""
        self._session.close()
        time.sleep(_RETRY_SECONDS)
        try:
            self._session = patiently(self._open, deadline - time.monotonic())
        except HostKeyRefused:
            raise
        except (Unreachable, StartFailed) as error:
            raise NotBack(
                f"the board did not come back within {seconds:g} s of its reboot: {error.message}",
                "Check its power and its console. Raise jetson_reboot_timeout if it is only slow.",
            ) from None
        return self.greeting.boot_id


def patiently(
    log_in: Callable[[], T],
    seconds: float,
    is_final: Callable[[Exception], bool] = lambda error: isinstance(error, HostKeyRefused),
) -> T:
    """Tries to log in until that works, the time is over, or an error says that waiting will not help."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return log_in()
        except (Unreachable, StartFailed) as error:
            if is_final(error) or time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)


def _lock_request(holder: str, patience: float) -> Request:
    return {"verb": "lock", "holder": holder, "patience": patience, "timeout": patience + 60}
