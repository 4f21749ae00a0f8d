"""The canary rule: which board may make which change, and when.

A board asks `admit` before each change, and the answer follows from three things:

- A change that a board has marked, in an earlier run, goes to no other board until it has passed there.
- A change that no board has passed with takes the one canary slot of its module and release.
- Each board that passes with a change makes room for two more at a time.

The board then calls `release` with what it has proven, or `hold` if it has changed and has not passed.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from jetprov.engine.rollout.halt import Halt
from jetprov.engine.rollout.memory import Memory
from jetprov.engine.stop import BoardStops
from jetprov.history.verdicts import Mark

# One canary may fail for reasons of its own. Three in a row point at the change.
_CANARIES_TRIED = 3
_GROWTH = 2
_HALT_POLL_SECONDS = 0.2


class Held(BoardStops):
    """The board may not make its next change."""

    def __init__(self, message: str, remedy: str, *, is_rejected: bool = False) -> None:
        super().__init__("not_attempted", message, remedy)
        self.is_rejected = is_rejected


@dataclass(eq=False)
class Ticket:
    """One board's place in the rollout."""

    host: str
    # Its module and L4T release.
    family: str
    # A delegated change waits only for other delegated changes, since its task already has a turn.
    is_delegated: bool = False
    # It is harmed already, so it would fail as a canary of any change but the cure.
    is_harmed: bool = False
    # Whether the gate that a mark names is still what it was.
    is_judged_by: Callable[[Mark], bool] = lambda _: True
    # The exact content of the changes that it has made, or is going to make, in this run.
    contents: set[str] = field(default_factory=set)

    @property
    def lane(self) -> Hashable:
        return self.family, self.is_delegated


@dataclass(frozen=True)
class Admission:
    is_canary: bool
    has_waited: bool


class Rollout:
    """For a whole run. A converged board never asks, and so never waits."""

    def __init__(
        self,
        run_id: str,
        halt: Halt,
        forks: threading.Semaphore,
        memory: Memory,
        chosen: Collection[str] = (),
        *,
        retry_rejected: bool = False,
    ) -> None:
        self.memory = memory
        self.chosen = frozenset(chosen)
        # False under `serial` and --no-canary, which skip the wait for a canary and nothing else.
        self.gradual = True
        # Makes sure that every selected board's record is in the memory. Returns whether that took time.
        self.read_records: Callable[[], bool] = lambda: False
        # Why no board may change any more.
        self.held_because = ""
        # By a board on which a mere restart has failed: the ids of its changes in earlier plays.
        self.took_effect: dict[str, list[str]] = {}
        self.run_id = run_id
        self.halt = halt
        self.forks = forks
        self._retry = retry_rejected
        self._canary: dict[Hashable, Ticket] = {}
        self._at_work: dict[Hashable, set[Ticket]] = defaultdict(set)
        self._passes = Counter[Hashable]()
        # By a change's id.
        self._proven: set[str] = set()
        self._held: dict[str, str] = {}
        self._failed_on: dict[str, list[str]] = defaultdict(list)
        # The boards of the batch that have not left, and what each is waiting for.
        self._running: set[str] = set()
        self._at_barrier: dict[str, Callable[[], bool]] = {}
        self._waits_for: dict[str, Collection[str]] = {}
        self._harmed: set[str] = set()
        self._stepped_back = Counter[Hashable]()
        # Those that have ended this play with nothing pending.
        self._settled: set[str] = set()
        self._changed = threading.Condition()

    def begin_play(self) -> None:
        self._settled = set()

    def begin_batch(self, hosts: Iterable[str], *, gradual: bool) -> None:
        self._running, self._at_barrier, self.gradual = set(hosts), {}, gradual

    def admit(
        self,
        ticket: Ticket,
        ids: Collection[str],
        keys: Collection[Hashable] = (),
        *,
        finishing: bool = False,
        before_wait: Callable[[], None] = lambda: None,
    ) -> Admission:
        """Waits until the board may make a change, or raises BoardStops.

        `ids` name the change for the marks, and `keys` are what a canary must have proven. Without keys, only
        the marks are asked. A board that is `finishing` a change goes on in spite of a halt.
        """
        with self._changed:
            if not self._blockers(ticket, ids, keys, finishing):
                return self._enter(ticket, keys, has_waited=False)
        before_wait()
        with self.without_fork(), self._changed:
            try:
                while waits := self._blockers(ticket, ids, keys, finishing):
                    if not ticket.is_delegated:
                        self._waits_for[ticket.host] = waits
                    self._changed.wait(_HALT_POLL_SECONDS)
            finally:
                if not ticket.is_delegated:
                    self._waits_for.pop(ticket.host, None)
            return self._enter(ticket, keys, has_waited=True)

    @contextmanager
    def without_fork(self) -> Iterator[None]:
        """Another board can use the fork of one that waits."""
        self.forks.release()
        try:
            yield
        finally:
            self.forks.acquire()

    @property
    def has_company(self) -> bool:
        return len(self._running) > 1

    def release(self, ticket: Ticket, ids: Iterable[str] = (), keys: Iterable[Hashable] = ()) -> None:
        """The board gives up its place. It has passed with these changes."""
        with self._changed:
            self._proven.update(ids)
            self._passes.update(set(keys))
            self._at_work[ticket.lane].discard(ticket)
            self.free_slot(ticket)

    def unproven(self, ids: Iterable[str]) -> list[str]:
        return [key for key in ids if key not in self._proven]

    def note_settled(self, host: str) -> None:
        self._settled.add(host)

    def step_back(self, ticket: Ticket) -> bool:
        """A canary finds a gate failing before its first change. Returns whether another is to go first.

        If that happens to several, the change is probably the cure.
        """
        with self._changed:
            is_free = (
                self.gradual and self.has_company and not (ticket.is_delegated or ticket.host in self.chosen)
            )
            if not is_free or ticket.is_harmed or self._stepped_back[ticket.lane] >= _CANARIES_TRIED:
                return False
            ticket.is_harmed = True
            self._stepped_back[ticket.lane] += 1
            self.release(ticket)
            return True

    def free_slot(self, ticket: Ticket) -> None:
        with self._changed:
            if self._canary.get(ticket.lane) is ticket:
                del self._canary[ticket.lane]
            self._changed.notify_all()

    def hold(self, ticket: Ticket, ids: Iterable[str], reason: str) -> None:
        """The board has these changes and has not passed, so no other board may be their canary."""
        with self._changed:
            for key in ids:
                self._held.setdefault(key, f"the canary {ticket.host} {reason}")
            self.release(ticket)

    def note_failure(self, ticket: Ticket, ids: Iterable[str]) -> None:
        """These changes failed, and the board is healthy without them. The next board may try."""
        with self._changed:
            for key in ids if self.gradual else ():
                (hosts := self._failed_on[key]).append(ticket.host)
                if len(hosts) >= _CANARIES_TRIED:
                    self._held.setdefault(key, f"the canaries {', '.join(hosts)} all failed")

    def chosen_ahead_of(self, host: str) -> list[str]:
        """The boards of --canary that go first. One that waits for other boards lets them catch up."""
        with self._changed:
            return [one for one in self.chosen if host not in self.chosen and self._is_moving(one, {host})]

    def wait_at_barrier(self, host: str, can_go_on: Callable[[], bool]) -> None:
        with self._changed:
            self._at_barrier[host] = can_go_on
            self._changed.notify_all()

    def leave(self, host: str, *, ended_well: bool) -> None:
        """The board is done with this batch."""
        with self._changed:
            self._running.discard(host)
            if host in self.chosen and not ended_well:
                self.held_because = self.held_because or f"the canary {host} did not pass"
            self._changed.notify_all()

    def _enter(self, ticket: Ticket, keys: Collection[Hashable], *, has_waited: bool) -> Admission:
        is_canary = not all(self._passes[key] for key in keys)
        if keys:
            self._at_work[ticket.lane].add(ticket)
        if is_canary and self.gradual:
            self._canary[ticket.lane] = ticket
        return Admission(is_canary, has_waited)

    def _blockers(
        self, ticket: Ticket, ids: Collection[str], keys: Collection[Hashable], finishing: bool
    ) -> Collection[str]:
        """The boards that this one must wait for."""
        if marked := self._markers(ticket, ids):
            return marked
        if self.halt.reason and not finishing:
            raise BoardStops("not_attempted", f"the rollout was halted: {self.halt.reason}")
        passes = min((self._passes[key] for key in keys), default=1)
        canary = self._canary.get(ticket.lane)
        reasons = [
            self._held[key] for key in ids if key in self._held and not passes and canary is not ticket
        ]
        if reason := next(iter(reasons), "" if finishing else self.held_because):
            raise Held(f"held back: {reason}", "Fix the canary, then run again with --resume.")
        if not keys or not self.gradual or canary is ticket:
            return ()
        is_ordinary = not (ticket.is_delegated or ticket.host in self.chosen)
        if is_ordinary and (first := self.chosen_ahead_of(ticket.host)):
            return first
        if not passes:
            if canary:
                return [canary.host]
            return self._healthier(ticket) if is_ordinary and ticket.is_harmed else ()
        at_work = self._at_work[ticket.lane]
        has_room = ticket in at_work or ticket.host in self.chosen or len(at_work) < _GROWTH * passes
        return () if has_room else [one.host for one in at_work]

    def _markers(self, ticket: Ticket, ids: Collection[str]) -> Collection[str]:
        """The boards that have marked these changes, and may yet clear them in this run."""
        waits = []
        marks = self.memory.marks_on(ids)
        # Boards that one run gave a change at the same time would otherwise hold each other for ever.
        shared_runs = {one.run for one in marks if one.host == ticket.host and one.state != "rejected"}
        for mark in marks:
            knows_harm = mark.state == "rejected" or (mark.state == "unmeasured" and mark.reason)
            is_own, is_rejected = mark.host == ticket.host, mark.state == "rejected"
            if mark.run == self.run_id:
                if mark.state == "unmeasured":
                    continue
            elif (
                not ticket.is_judged_by(mark)
                or self.memory.blamed_by(mark).intersection(ids) <= self._proven
                or (self._retry and (is_own or ticket.host in self.chosen or mark.host in self._settled))
                or (mark.run in shared_runs and not knows_harm)
                or (is_own and not (is_rejected and ticket.contents.issuperset(mark.contents)))
            ):
                continue
            elif not ticket.is_delegated:
                able = [mark.host, *(self.chosen if self._retry else ())]
                if moving := [one for one in able if self._is_moving(one, {ticket.host})]:
                    waits += moving
                    continue
            raise Held(*explain(mark), is_rejected=is_rejected)
        return waits

    def _healthier(self, ticket: Ticket) -> Collection[str]:
        """Gives no names, so that a board which waits for the harmed one does not give up on it."""
        self._harmed.add(ticket.host)
        # A board that waits for any harmed one is not going to go first.
        seen = set(self._harmed)
        return [""] * any(self._is_moving(one, seen) for one in self._running - self._harmed)

    def _is_moving(self, host: str, seen: set[str]) -> bool:
        """Whether a board is at work, or will be without the help of those in `seen`."""
        if host in seen or host not in self._running or not self._at_barrier.get(host, lambda: True)():
            return False
        seen.add(host)
        waits = self._waits_for.get(host)
        return not waits or any(not one or self._is_moving(one, seen) for one in waits)


def explain(mark: Mark) -> tuple[str, str]:
    """Why a marked change is not made, and what to do about that."""
    tasks = " or ".join(f"'{name}'" for name in dict.fromkeys(mark.tasks))
    why = f": {mark.reason}" if mark.reason else ""
    elsewhere = "To try it on another board, add --retry-rejected --canary BOARD."
    if mark.state == "rejected":
        remedy = f"Correct the change, or try it on {mark.host} again with --retry-rejected. {elsewhere}"
        return f"{tasks} was rejected on {mark.host} in run {mark.run}{why}", remedy
    message = f"held back: {tasks} has not passed on {mark.host} since run {mark.run}{why}"
    return message, f"Apply to {mark.host} until it passes. {elsewhere}"
