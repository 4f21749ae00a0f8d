"""Who may change when: a canary for each kind of board and change, then a growing number at a time."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from enum import Enum, auto

from jetprov.engine.rollout.halt import Halt
from jetprov.engine.stop import BoardStops

# One canary may fail for reasons of its own. Three in a row point at the change.
_CANARIES_TRIED = 3
# Each board that passes makes room for this many more at a time.
_GROWTH = 2
_HALT_POLL_SECONDS = 0.2


class Verdict(Enum):
    """What a board's play says about the changes that it was let through for."""

    PASSED = auto()
    FAILED = auto()
    # It changed nothing after all.
    UNCHANGED = auto()
    # Its change is staged, so its gates have not seen it.
    UNPROVEN = auto()


@dataclass
class _Kind:
    passed: int = 0
    silent: int = 0
    failed: list[str] = field(default_factory=list)
    at_work: set[str] = field(default_factory=set)
    held_because: str = ""


class Rollout:
    """For one play. A converged board never asks, and so never waits."""

    def __init__(
        self, halt: Halt, forks: threading.Semaphore, chosen: Collection[str], gradual: bool
    ) -> None:
        self.gradual = gradual
        self._halt = halt
        self._forks = forks
        self._chosen = frozenset(chosen)
        self._awaited = set(chosen)
        self._can_go_on: dict[str, Callable[[], bool]] = {}
        self.held_because = ""
        self._kinds: dict[Hashable, _Kind] = defaultdict(_Kind)
        self._kind_of: dict[str, _Kind] = {}
        self._changed = threading.Condition()

    def admit(self, host: str, signature: Hashable) -> bool:
        """Waits for the board's turn, without holding one of the forks. Returns whether it is a canary."""
        self._forks.release()
        try:
            with self._changed:
                kind = self._kinds[signature]
                while host not in self._chosen and not self._has_room(host, kind):
                    self._changed.wait(_HALT_POLL_SECONDS)
                kind.at_work.add(host)
                self._kind_of[host] = kind
                return not kind.passed
        finally:
            self._forks.acquire()

    def stand_aside(self, host: str, verdict: Verdict, can_go_on: Callable[[], bool]) -> None:
        """It waits for other boards, and asks for a turn again before its next change."""
        with self._changed:
            self.leave(host, verdict)
            self._awaited |= {host} & self._chosen
            self._can_go_on[host] = can_go_on

    def must_give_way(self, host: str) -> bool:
        """Whether a chosen canary is at work. One that waits for other boards lets them catch up."""
        with self._changed:
            return host not in self._chosen and any(
                one not in self._can_go_on or self._can_go_on[one]() for one in self._awaited
            )

    def hold(self, reason: str) -> None:
        self.gradual, self.held_because = True, reason

    def leave(self, host: str, verdict: Verdict) -> None:
        with self._changed:
            if host in self._chosen and verdict in (Verdict.FAILED, Verdict.UNPROVEN):
                self.held_because = f"the canary {host} did not pass"
            self._awaited.discard(host)
            if kind := self._kind_of.pop(host, None):
                kind.at_work.remove(host)
                kind.passed += verdict is Verdict.PASSED
                kind.silent += verdict is Verdict.UNCHANGED
                kind.failed += [host] if verdict is Verdict.FAILED else []
                if not kind.passed and verdict is Verdict.UNPROVEN:
                    kind.held_because = (
                        f"the canary {host} needs a reboot before its gates can prove the change"
                    )
                elif not kind.passed and len(kind.failed) >= _CANARIES_TRIED:
                    kind.held_because = f"the canaries {', '.join(kind.failed)} all failed"
            self._changed.notify_all()

    def _has_room(self, host: str, kind: _Kind) -> bool:
        if self._halt.reason:
            raise BoardStops("not_attempted", f"the rollout was halted: {self._halt.reason}")
        if reason := self.held_because or kind.held_because:
            raise BoardStops("not_attempted", f"held back: {reason}", "Put that right, then use --resume.")
        # A converged fleet, whose commands only turn out to change nothing, must not go one by one.
        width = max(_GROWTH * kind.passed, kind.silent // _GROWTH, 1)
        return not self.must_give_way(host) and len(kind.at_work) < width
