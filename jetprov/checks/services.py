"""The `services` check: what ran before a change still runs, and so does what the change started."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from jetprov.checks.contract import Verdict
from jetprov.errors import Unreadable
from jetprov.facts.running import ContainersSurvey, Status, UnitsSurvey
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Moment

# How long a service must stay up after it has been started.
WATCH_SECONDS = 6.0
_LONGEST_WATCH_SECONDS = 60.0
# After a boot, services often fail a few times until a camera or the network is ready.
_BOOT_GRACE_SECONDS = 20.0
# By default, systemd gives up on a start after 90 seconds.
_PATIENCE_SECONDS = 120.0
_LOOK_EVERY_SECONDS = 3.0
# A service that has been up for this long is neither a boot script nor between two crashes.
_ESTABLISHED_SECONDS = 300.0


class Earlier(BaseModel):
    started: str
    age: float
    restarts: int = 0


class State(BaseModel):
    version: Literal[1] = 1
    boot_id: str = ""
    monotonic: float = 0
    running: dict[str, Earlier] = {}
    # Those that had failed, were restarting in a loop, or were stuck. They are never blamed on a change.
    broken: list[str] = []
    problems: list[str] = []
    # False if the board did not list everything. Then only what has been started since is blamed.
    is_complete: bool = True


@dataclass(frozen=True)
class Reading:
    now: Moment
    statuses: Sequence[Status]
    unreadable: str = ""
    has_systemd: bool = True
    reaches_docker: bool = True


def _read(reader: Reader, names: Sequence[str] = ()) -> Callable[[], Reading]:
    units, containers = UnitsSurvey(reader, names), ContainersSurvey(reader)

    def attempt(read: Callable[[], list[Status] | None]) -> tuple[list[Status] | None, str]:
        try:
            return read(), ""
        except Unreadable as error:
            return [], error.message

    def reading() -> Reading:
        (services, no_units), (boxes, no_containers) = attempt(units.units), attempt(containers.containers)
        statuses = [one for one in (*(services or ()), *(boxes or ())) if one.kind != "job"]
        unreadable = "; ".join(filter(None, (no_units, no_containers)))
        return Reading(units.clock.value, statuses, unreadable, services is not None, boxes is not None)

    return reading


def ask(reader: Reader) -> Callable[[], State]:
    reading = _read(reader)
    return lambda: state_of(reading())


def state_of(reading: Reading) -> State:
    down = [one for one in reading.statuses if one.phase in ("failed", "restarting")]
    stuck = [one for one in reading.statuses if one.phase == "starting" and one.age > _PATIENCE_SECONDS]
    return State(
        boot_id=reading.now.boot_id,
        monotonic=reading.now.monotonic,
        running={
            one.name: Earlier(started=one.started, age=round(one.age, 1), restarts=one.restarts)
            for one in reading.statuses
            if one.phase in ("running", "starting")
        },
        broken=[one.name for one in (*down, *stuck)],
        problems=[one.describe() for one in down if one.is_problem],
        is_complete=reading.reaches_docker and not reading.unreadable,
    )


def judge(
    reader: Reader, before: State, *, stopped: Collection[str], sleep: Callable[[float], None]
) -> Verdict:
    return watch(lambda: _read(reader, ["*.service"])(), before, stopped, sleep)


def watch(
    look: Callable[[], Reading], before: State, stopped: Collection[str], sleep: Callable[[float], None]
) -> Verdict:
    first = reading = look()
    while True:
        comparison = _Comparison(before, first, reading, stopped)
        waits = [(one, comparison.seconds_to_wait(one)) for one in comparison.covered()]
        if harmed := [one for one, seconds in waits if seconds is None]:
            return _failure(harmed)
        pending = [(one, seconds) for one, seconds in waits if seconds]
        if not pending:
            return _without_failure(reading)
        if comparison.watched >= _PATIENCE_SECONDS:
            if down := [one for one, _ in pending if one.phase == "restarting"]:
                return _failure(down)
            message = "; ".join(replace(one, phase="starting").describe() for one, _ in pending)
            return Verdict("not_measured", message, f"See '{pending[0][0].log_command}' on the board.")
        sleep(min(max(seconds for _, seconds in pending), _LOOK_EVERY_SECONDS))
        reading = look()


@dataclass(frozen=True)
class _Comparison:
    before: State
    first: Reading
    latest: Reading
    stopped: Collection[str]

    @property
    def rebooted(self) -> bool:
        return self.latest.now.boot_id != self.before.boot_id

    @property
    def elapsed(self) -> float:
        return self.latest.now.monotonic - self.before.monotonic

    @property
    def watched(self) -> float:
        return self.latest.now.monotonic - self.first.now.monotonic

    def covered(self) -> list[Status]:
        return [
            one
            for one in self.latest.statuses
            if one.name not in self.before.broken
            and (one.kind == "service" or one.name in self.before.running)
            and (self.before.is_complete or one.name in self.before.running or self._is_new(one))
            and not self._was_looping(one)
            and not (one.name in self.stopped and one.phase in ("failed", "ended", "unstarted"))
        ]

    def _is_new(self, one: Status) -> bool:
        return one.age < (self.latest.now.monotonic if self.rebooted else self.elapsed)

    def seconds_to_wait(self, one: Status) -> float | None:
        """0 for a service that is well, and None for one that is harmed."""
        earlier = self.before.running.get(one.name)
        is_same_start = earlier is not None and earlier.started == one.started
        if one.phase == "stopped":
            return 0
        if one.phase == "failed":
            # No container outlives a reboot, unless it has a restart policy.
            return 0 if self.rebooted and is_same_start and one.is_container and not one.enabled else None
        if one.phase in ("ended", "unstarted"):
            return None if earlier and self._should_run(one, earlier) else 0
        may_crash = self.rebooted and self.watched < _BOOT_GRACE_SECONDS
        if not may_crash and (
            self._crashed_while_watched(one) or (one.phase == "restarting" and not is_same_start)
        ):
            return None
        if one.phase != "running":
            return 1
        if is_same_start:
            return 0
        return max(self._time_to_prove(one, earlier) - self._time_up(one), 0)

    def _should_run(self, one: Status, earlier: Earlier) -> bool:
        """Boot scripts end by themselves, and some of NVIDIA's are ordinary services to systemd."""
        if one.kind == "on demand":
            return False
        if one.phase == "unstarted":
            return self.rebooted
        started_again = one.started != earlier.started and not self.rebooted
        return started_again or earlier.age >= _ESTABLISHED_SECONDS

    def _at_first(self, one: Status) -> Status | None:
        return next((other for other in self.first.statuses if other.name == one.name), None)

    def _crashed_while_watched(self, one: Status) -> bool:
        first = self._at_first(one)
        if first is None or one.restarts == 0:
            return False
        if self.rebooted:
            return self.watched - one.age > _BOOT_GRACE_SECONDS
        # A restart that was already due at the first look is not a further one.
        return one.restarts > first.restarts + (first.phase == "restarting" and not one.is_container)

    def _time_up(self, one: Status) -> float:
        """A container's age comes from the wall clock, which may be set while it is watched."""
        first = self._at_first(one)
        return max(one.age, self.watched if first and first.started == one.started else 0)

    def _time_to_prove(self, one: Status, earlier: Earlier | None) -> float:
        """One that was restarted automatically must outlive the runs that ended."""
        old = earlier.restarts if earlier and not self.rebooted else 0
        if one.restarts in (0, old):
            return WATCH_SECONDS
        if self.rebooted:
            return 2 * WATCH_SECONDS
        crashes = one.restarts - old if one.restarts > old else one.restarts
        return min(WATCH_SECONDS + max(self.elapsed - one.age, 0) / crashes, _LONGEST_WATCH_SECONDS)

    def _was_looping(self, one: Status) -> bool:
        """It was between two crashes at the earlier reading, and crashes no faster now."""
        earlier = self.before.running.get(one.name)
        if not earlier or not earlier.restarts or earlier.age >= _LONGEST_WATCH_SECONDS or self.rebooted:
            return False
        if one.started == earlier.started:
            return True
        first = self._at_first(one) or one
        # The count begins anew when the run restarts it.
        counts_on = first.started == earlier.started or first.restarts > earlier.restarts
        crashes = one.restarts - earlier.restarts
        return counts_on and self.elapsed >= (crashes - 1) * earlier.age / 2


def _failure(harmed: Sequence[Status]) -> Verdict:
    looping = [
        replace(one, phase="restarting") if one.phase in ("running", "starting") else one for one in harmed
    ]
    message = "; ".join(one.describe() for one in looping)
    return Verdict("failed", message, f"See '{harmed[0].log_command}' on the board.")


def _without_failure(reading: Reading) -> Verdict:
    if reading.unreadable:
        return Verdict("not_measured", reading.unreadable)
    count = sum(one.phase == "running" for one in reading.statuses)
    notes = [f"{count} running"] if reading.has_systemd or count else []
    if not reading.has_systemd:
        notes.append("systemd does not run this host, so no unit was checked")
    if not reading.reaches_docker:
        notes.append("Docker is stopped or closed to this user, so no container was checked")
    return Verdict("passed", "; ".join(notes))
