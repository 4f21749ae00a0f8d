"""How systemd's services and Docker's containers are doing, in terms that fit both."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import Literal

from jetprov.errors import Unreadable, UnreadableOutput
from jetprov.remote.reader import Reader
from jetprov.remote.reads import NOT_FOUND, Clock, Moment, Query

# `restarting` waits for an automatic restart. `ended` exited with 0 by itself, and `stopped` was told to.
# `unstarted` is enabled, and has not been started since the board booted.
Phase = Literal["running", "starting", "restarting", "failed", "ended", "stopped", "unstarted"]
# A `job` ends by design, or belongs to a login. systemd itself starts and stops an `on demand` service.
Kind = Literal["service", "on demand", "job"]

_PROPERTIES = (
    "Id,LoadState,ActiveState,SubState,Result,Type,RemainAfterExit,UnitFileState,FragmentPath,TriggeredBy,"
    "Job,NRestarts,RestartUSec,ExecMainCode,ExecMainStatus,ConditionTimestampMonotonic,"
    "InactiveExitTimestampMonotonic,ActiveEnterTimestampMonotonic,ActiveExitTimestampMonotonic,"
    "ExecMainStartTimestampMonotonic,ExecMainExitTimestampMonotonic"
)
_NOT_INACTIVE = "--state=active,activating,deactivating,reloading,failed"
# Logins, consoles, single connections of a socket, waits for a network, and jetprov's own helpers.
_JOBS = re.compile(r"(user|user-runtime-dir|(\w+-)?getty)@.*|.*@\d+-.*|.*-wait-online[.@].*|jetprov-.*")
_UNDER_TEN_SECONDS = re.compile(r"0|[\d.]+[um]s|\d(\.\d+)?s( .*)?")
_ENDS_OF_A_STOP = ("exit-code", "signal", "core-dump", "timeout")
_EXITED = "1"

# Asking Docker would start a daemon that somebody has stopped, if its socket is still open.
_INSPECT = """
command -v docker >/dev/null || exit 0
case $(systemctl is-active docker.socket docker.service 2>/dev/null | tr '\\n' ' ') in
('active active ') ;;
('active '*) echo 'Is the docker daemon running?' >&2; exit 1 ;;
esac
format=$1; shift
[ $# != 0 ] || { all=$(docker ps --all --quiet) || exit; set -- $all; }
[ $# = 0 ] || docker inspect --type container --format "$format" -- "$@"
"""
_FORMAT = (
    "{{.Name}} {{.State.Status}} {{.State.ExitCode}} {{.State.OOMKilled}} {{.RestartCount}} "
    "{{.State.StartedAt}} {{.HostConfig.AutoRemove}} ={{.HostConfig.RestartPolicy.Name}} "
    "{{json .State.Error}}"
)
_CONTAINER = re.compile(
    r"/?(\S+) (created|running|paused|restarting|removing|exited|dead) (-?\d+) (true|false) (\d+) "
    r'(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?Z (true|false) =(\S*) "(.*)"'
)
_OUT_OF_REACH = re.compile(r"permission denied|docker daemon (is )?running|daemon is running", re.IGNORECASE)
# A program that ends well, or on the signals that `docker stop` sends.
_EXITS_OF_A_STOP = (0, 130, 137, 143)

# A service that systemd or Docker has restarted shows within this long whether it will crash again.
SETTLED_SECONDS = 10.0


@dataclass(frozen=True)
class Status:
    name: str
    phase: Phase
    kind: Kind = "service"
    # Of its latest start: a mark that differs for each, and the seconds since.
    started: str = ""
    age: float = 0
    # The automatic ones. A restart by hand usually sets this back to 0.
    restarts: int = 0
    # How it last ended, such as "exit code 1".
    ending: str = ""
    is_container: bool = False
    # Something starts it at every boot.
    enabled: bool = True
    # A container's.
    restart_policy: str = ""

    @property
    def title(self) -> str:
        return f"the container {self.name}" if self.is_container else self.name

    @property
    def log_command(self) -> str:
        return f"docker logs {self.name}" if self.is_container else f"journalctl -u {self.name}"

    @property
    def is_problem(self) -> bool:
        """Not a container or a job that ended badly long ago: those lie about on many boards."""
        if self.phase == "failed":
            return self.enabled or (self.kind != "job" and not self.is_container)
        return self.phase == "restarting" and self.kind != "job"

    def describe(self) -> str:
        count = f"{self.restarts} restart{'s' * (self.restarts != 1)}" if self.restarts else ""
        details = ", ".join(filter(None, (self.ending, count)))
        return f"{self.title} {_WORDS[self.phase]}" + (f" ({details})" if details else "")


_WORDS: Mapping[Phase, str] = {
    "running": "is running",
    "starting": "has not finished starting",
    "restarting": "is restarting in a loop",
    "failed": "has failed",
    "ended": "has ended by itself",
    "stopped": "is stopped",
    "unstarted": "has not started since the board booted",
}


def parse_units(text: str, now: Moment) -> list[Status]:
    """From `systemctl show`. Units that do not exist are left out."""
    blocks = [block.splitlines() for block in text.strip().split("\n\n") if block]
    units = [dict(line.partition("=")[::2] for line in block) for block in blocks]
    try:
        return [
            unit_status(shown, now)
            for shown in units
            if shown["LoadState"] != "not-found" or shown["ActiveState"] not in ("inactive", "failed")
        ]
    except (KeyError, ValueError):
        raise UnreadableOutput("systemctl show", text) from None


def _time(shown: Mapping[str, str], event: str) -> int:
    return int(shown.get(f"{event}TimestampMonotonic", 0))


def unit_status(shown: Mapping[str, str], now: Moment) -> Status:
    started = max(_time(shown, event) for event in ("InactiveExit", "ExecMainStart", "ActiveEnter"))
    phase, result = _phase(shown), shown.get("Result", "success")
    ending = "" if result == "success" else result
    if result in ("exit-code", "signal", "core-dump") and shown.get("ExecMainStatus", "0") != "0":
        ending = f"{'exit code' if shown['ExecMainCode'] == _EXITED else 'signal'} {shown['ExecMainStatus']}"
    return Status(
        shown["Id"],
        phase,
        _kind(shown),
        str(_time(shown, "ExecMainStart") or _time(shown, "InactiveExit")),
        now.monotonic - started / 1e6,
        int(shown.get("NRestarts", 0)),
        ending,
        enabled=shown.get("UnitFileState") == "enabled",
    )


def _kind(shown: Mapping[str, str]) -> Kind:
    triggers = {name.rpartition(".")[2] for name in shown.get("TriggeredBy", "").split()}
    file_state = shown.get("UnitFileState")
    ends = shown.get("Type") == "oneshot" and shown.get("RemainAfterExit") != "yes"
    scheduled = triggers & {"timer", "path"}
    if ends or scheduled or file_state == "transient" or _JOBS.fullmatch(shown["Id"]):
        return "job"
    packaged = shown.get("FragmentPath", "").startswith(("/lib/", "/usr/lib/", "/run/"))
    return "on demand" if packaged and (file_state == "static" or shown.get("Type") == "dbus") else "service"


def _phase(shown: Mapping[str, str]) -> Phase:
    state, result = shown["ActiveState"], shown.get("Result", "success")
    if shown["SubState"].startswith("auto-restart"):
        # Restart=always with a long pause is a common way to repeat a job.
        repeats = result == "success" and not _UNDER_TEN_SECONDS.fullmatch(shown["RestartUSec"])
        return "stopped" if repeats else "restarting"
    if state in ("active", "reloading", "refreshing"):
        return "running"
    if state in ("activating", "deactivating", "maintenance") or shown.get("Job", "") not in ("", "0"):
        return "starting"
    if state not in ("inactive", "failed"):
        raise ValueError(state)
    # A unit that is told to stop leaves the active state before its program exits. One that ends by itself
    # does so after. A program may well answer the signal with an exit code that systemd calls a failure.
    came_up = _time(shown, "ActiveEnter") >= _time(shown, "InactiveExit") > 0
    left, exited = _time(shown, "ActiveExit"), _time(shown, "ExecMainExit")
    if state == "failed":
        return "stopped" if came_up and left < exited and result in _ENDS_OF_A_STOP else "failed"
    if not _time(shown, "InactiveExit"):
        is_due = shown.get("UnitFileState") == "enabled" and not shown.get("TriggeredBy")
        # A script may have a condition that holds only at some boots, such as the first.
        passed_over = shown.get("Type") == "oneshot" and _time(shown, "Condition") > 0
        return "unstarted" if is_due and not passed_over else "stopped"
    by_itself = shown.get("ExecMainCode") == _EXITED and 0 < exited <= left
    return "ended" if came_up and by_itself and shown.get("Type") != "oneshot" else "stopped"


def parse_containers(text: str, now: Moment) -> list[Status]:
    """From `docker inspect`, in `_FORMAT`."""
    rows = [_CONTAINER.fullmatch(line) for line in text.splitlines() if line]
    try:
        if all(rows):
            return [_container(row.groups(""), now) for row in rows if row]
    except ValueError:
        pass
    raise UnreadableOutput("docker inspect", text)


def _container(fields: Sequence[str], now: Moment) -> Status:
    name, state, code, out_of_memory, restarts, second, fraction, temporary, policy, error = fields
    began = datetime.fromisoformat(second).replace(tzinfo=timezone.utc).timestamp() + float(f"0{fraction}")
    enabled = policy in ("always", "unless-stopped")
    ending = "out of memory" if out_of_memory == "true" else error or f"exit code {code}"
    phase: Phase = "stopped"
    if state == "running":
        phase, ending = "running", ""
    elif state == "restarting":
        phase = "restarting"
    elif state in ("exited", "dead", "created"):
        # Docker would have started an enabled one again, had it not been told to stop.
        crashed = not enabled and (out_of_memory == "true" or int(code) not in _EXITS_OF_A_STOP)
        phase = "failed" if error or crashed else "stopped"
    kind: Kind = "job" if temporary == "true" else "service"
    age = max(now.wall - began, 0)
    return Status(name, phase, kind, second + fraction, age, int(restarts), ending, True, enabled, policy)


class UnitsSurvey:
    """By default, every service that is not inactive. `names` may be patterns, and include inactive ones."""

    def __init__(self, reader: Reader, names: Sequence[str] = ()) -> None:
        chosen = ["--all", "--", *names] if names else [_NOT_INACTIVE, "--", "*.service"]
        self._shown = reader.ask(
            Query(["systemctl", "show", f"--property={_PROPERTIES}", *chosen], live=True)
        )
        self.clock = reader.ask(Clock())

    def units(self) -> list[Status] | None:
        """None on a host that systemd does not run."""
        outcome = self._shown.value
        if outcome.code == NOT_FOUND or "not been booted with systemd" in outcome.stderr:
            return None
        return parse_units(outcome.answer("systemctl show"), self.clock.value)


class ContainersSurvey:
    """By default, every container. Those that do not exist are left out."""

    def __init__(self, reader: Reader, names: Sequence[str] = ()) -> None:
        self._listed = reader.ask(Query(["sh", "-c", _INSPECT, "sh", _FORMAT, *names], timeout=60, live=True))
        self.clock = reader.ask(Clock())

    @property
    def is_forbidden(self) -> bool:
        return "permission denied" in self._listed.value.stderr.lower()

    def containers(self) -> list[Status] | None:
        """None if Docker is stopped, or closed to this user."""
        outcome = self._listed.value
        if not outcome.ok:
            if _OUT_OF_REACH.search(outcome.stderr):
                return None
            if outcome.timed_out or "no such" not in outcome.stderr.lower():
                raise Unreadable(outcome.summary("docker"))
        return parse_containers(outcome.stdout, self.clock.value)


def look_at(reader: Reader, statuses: Sequence[Status]) -> list[Status]:
    """The same units and containers, as they are now."""
    names = [[one.name for one in statuses if one.is_container == kind] for kind in (False, True)]
    units = UnitsSurvey(reader, names[0]) if names[0] else None
    containers = ContainersSurvey(reader, names[1]) if names[1] else None
    return [*((units and units.units()) or ()), *((containers and containers.containers()) or ())]


def settled(reader: Reader, statuses: Sequence[Status], *, suspect: bool = False) -> list[Status]:
    """One look cannot tell a service between two crashes from one that has just been repaired.

    So it is watched, and comes back as `restarting` if it crashes again. A `suspect` is watched after a start
    by hand too.
    """

    def is_doubtful(one: Status) -> bool:
        return (
            one.phase in ("running", "starting")
            and one.age < SETTLED_SECONDS
            and (suspect or one.restarts > 0)
        )

    known = {one.name: one for one in statuses}
    doubtful = list(filter(is_doubtful, statuses))
    for _ in range(int(SETTLED_SECONDS)):
        if not doubtful:
            break
        time.sleep(1)
        latest, doubtful = look_at(reader, doubtful), []
        for one in latest:
            earlier = known.get(one.name, one)
            if one.restarts > earlier.restarts and one.phase in ("running", "starting"):
                one = replace(one, phase="restarting")
            known[one.name] = one
            doubtful += [one] * is_doubtful(one)
    return list(known.values())


class ProblemSurvey:
    """It takes further round trips only for a service that was restarted automatically a moment ago."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._units, self._containers = UnitsSurvey(reader), ContainersSurvey(reader)

    def problems(self) -> list[Status]:
        statuses = [*(self._units.units() or ()), *(self._containers.containers() or ())]
        watched = [one for one in statuses if one.kind != "job" or one.is_problem]
        return sorted(
            (one for one in settled(self._reader, watched) if one.is_problem), key=lambda one: one.name
        )
