"""Where each board of a batch has got to in its play, so that one can wait for others.

A board waits only for boards that are behind it, and gives up its fork and its turn in the rollout meanwhile.
So the board that is furthest behind can always go on, and nothing deadlocks.
"""

import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

# The number of the batch in the run, and then the path to a step through the blocks and includes around it.
Position = tuple[int, ...]


@dataclass
class Meeting:
    """The boards that have reached one `run_once` task."""

    arrived: set[str] = field(default_factory=set)
    leader: str | None = None
    is_over: bool = False
    # None if the leader was stopped.
    outcome: object | None = None


class Barriers:
    def __init__(self, forks: threading.Semaphore) -> None:
        self.round = 0
        self.batch: Sequence[str] = ()
        self.play_hosts: Sequence[str] = ()
        # Those that have failed, or cannot be reached.
        self.lost: set[str] = set()
        # `meta: end_play` has spared the later batches.
        self.play_has_ended = False
        self._forks = forks
        self._at: dict[str, Position] = {}
        self._meetings: dict[Hashable, Meeting] = {}
        self._moved = threading.Condition()

    def begin_play(self, hosts: Sequence[str]) -> None:
        self.play_hosts, self.play_has_ended = hosts, False

    def begin_batch(self, hosts: Sequence[str]) -> None:
        self.round += 1
        self.batch, self._at, self._meetings = hosts, dict.fromkeys(hosts, ()), {}

    def move(self, host: str, position: Position) -> None:
        with self._moved:
            self._at[host] = position
            self._moved.notify_all()

    def leave(self, host: str, *, lost: bool) -> None:
        with self._moved:
            self.lost |= {host} if lost else set()
            del self._at[host]
            self._moved.notify_all()

    def have_reached(self, hosts: Collection[str], position: Position) -> bool:
        return all(self._at.get(host, position) >= position for host in hosts)

    def meeting(self, key: Hashable) -> Meeting:
        return self._meetings.setdefault(key, Meeting())

    def elect(self, meeting: Meeting) -> Meeting:
        with self._moved:
            meeting.leader = meeting.leader or next(host for host in self.batch if host in meeting.arrived)
        return meeting

    def conclude(self, meeting: Meeting, outcome: object) -> None:
        with self._moved:
            meeting.outcome, meeting.is_over = outcome, True
            self._moved.notify_all()

    def wait(self, is_over: Callable[[], bool]) -> None:
        self._forks.release()
        try:
            with self._moved:
                self._moved.wait_for(is_over)
        finally:
            self._forks.acquire()


class BarrierPosition:
    """One board's place in the crowd."""

    def __init__(
        self, barriers: Barriers, host: str, step_aside: Callable[[Callable[[], bool]], None]
    ) -> None:
        self.barriers = barriers
        self.host = host
        self.position: Position = ()
        # Locks that other boards may need in order to catch up.
        self.holding = ExitStack()
        self._step: Position = ()
        self._step_aside = step_aside

    def enter(self, path: Position) -> None:
        """A step of the play. The empty path says that the board's facts are in."""
        self._step = (self.barriers.round, *path)
        self._advance(self._step)

    def enter_handler(self, number: int) -> None:
        self._advance((*self._step, number))

    def await_facts(self, hosts: Collection[str]) -> None:
        """No board needs a turn in the rollout to get that far."""
        if not self.barriers.have_reached(hosts, start := (self.barriers.round,)):
            self.holding.close()
            self.barriers.wait(lambda: self.barriers.have_reached(hosts, start))

    def await_hosts(self, hosts: Collection[str]) -> None:
        """Until they have done all that comes before this board's step, or have left."""
        position = self.position
        self._wait(lambda: self.barriers.have_reached(hosts, position))

    def meet(self, task: Hashable) -> Meeting:
        """Waits for the whole batch. The leader is the first of those that came to this task."""
        barriers = self.barriers
        if len(barriers.batch) > 1:
            # Even if it need not wait. And before it counts as there, since its gates may stop it now.
            self._step_aside(lambda: True)
        meeting = barriers.meeting((self.position, task))
        meeting.arrived.add(self.host)
        self._advance((*self.position, 0))
        self.await_hosts(barriers.batch)
        return barriers.elect(meeting)

    def follow(self, meeting: Meeting) -> None:
        self._wait(lambda: meeting.is_over)

    def _advance(self, position: Position) -> None:
        self.position = max(self.position, position)
        self.barriers.move(self.host, self.position)

    def _wait(self, is_over: Callable[[], bool]) -> None:
        if not is_over():
            self.holding.close()
            self._step_aside(is_over)
            self.barriers.wait(is_over)
