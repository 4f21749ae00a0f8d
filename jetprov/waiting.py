"""`--wait-online`: runs again on the offline boards as they appear.

Each of those runs has its own canaries, and knows from the stored verdicts what the earlier ones rejected.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from jetprov.engine.preflight.checks import Access, preflight
from jetprov.engine.project.loader import Project
from jetprov.engine.rollout.serial import Amount
from jetprov.errors import InputError, JetprovError, Origin
from jetprov.history.verdicts import load_verdicts
from jetprov.parsing.durations import parse_duration
from jetprov.remote.connection import Connection
from jetprov.report.model import HostReport, Report
from jetprov.transport.connector import Connector
from jetprov.transport.link import HostKeyRefused, LoginRefused, Unreachable

_FIRST_PAUSE_SECONDS = 1.0
# The longest pause grows with the number of boards, so that trying them all costs little.
_LONGEST_PAUSE_SECONDS = 30
_PAUSE_SECONDS_A_BOARD = 0.3
# A canary that is lost this often may be cut off by the change itself.
_MOST_LOSSES = 3
_MOST_NAMED = 8


def seconds_in(text: str | None) -> float:
    if (duration := parse_duration(text or "0")) is None:
        remedy = "Give it a unit: 90s, 30m, 12h or 3d."
        raise InputError(f"'{text}' is not a length of time", Origin("--wait-online"), remedy)
    return duration.total_seconds()


def until_online(
    project: Project, run: Callable[[Project], Report], seconds: float, say: Callable[[str], None]
) -> Report:
    """Returns one report, with each board's last result."""
    deadline = time.monotonic() + seconds
    report = run(project)
    if seconds:
        try:
            _Wait(project, report, run, say).until(deadline)
        except KeyboardInterrupt:
            report.halted, report.interrupted = "it was interrupted", True
        except JetprovError as error:
            report.halted, report.interrupted = error.message, True
    return report


class _Wait:
    def __init__(
        self, project: Project, report: Report, run: Callable[[Project], Report], say: Callable[[str], None]
    ) -> None:
        self._project = project
        self._report = report
        self._run = run
        self._say = say
        self._given_up: set[str] = set()
        self._losses = Counter[str]()
        pattern = project.options.canary
        self._canaries = report.hosts.keys() & project.inventory.select(pattern) if pattern else set()

    def until(self, deadline: float) -> None:
        pause, told = _FIRST_PAUSE_SECONDS, list[str]()
        access = preflight(self._narrowed(self._awaited())) if self._awaited() else {}
        while (awaited := self._awaited()) and not self._report.halted and time.monotonic() < deadline:
            if awaited != told:
                more = f" and {len(awaited) - _MOST_NAMED} more" * (len(awaited) > _MOST_NAMED)
                self._say(f"waiting for {', '.join(awaited[:_MOST_NAMED])}{more} to come online")
                told = awaited
            time.sleep(max(min(pause, deadline - time.monotonic()), 0))
            pause = min(2 * pause, max(_LONGEST_PAUSE_SECONDS, _PAUSE_SECONDS_A_BOARD * len(awaited)))
            if new := set(awaited) - access.keys():
                access |= preflight(self._narrowed(new))
            if online := self._online({name: access[name] for name in awaited}):
                self._take(online)

    def _canaries_with(self, *statuses: str) -> set[str]:
        return {name for name in self._canaries if self._report.hosts[name].status in statuses}

    def _awaited(self) -> list[str]:
        # No board may follow such a canary, so none is worth waiting for.
        if (
            self._canaries_with("failed", "rolled_back")
            or self._canaries_with("unreachable") & self._given_up
        ):
            return []
        hosts = self._report.hosts.items()
        return [name for name, host in hosts if host.status == "unreachable" and name not in self._given_up]

    def _online(self, awaited: dict[str, Access]) -> set[str]:
        def answers(name: str) -> bool:
            try:
                Connection(connector, awaited[name].target, awaited[name].privilege).close()
            except (HostKeyRefused, LoginRefused):
                # Waiting does not help, and more tries may lock the account. One last run reports it.
                self._given_up.add(name)
            except Unreachable:
                return False
            except JetprovError:
                pass
            return True

        with Connector() as connector:
            pool = ThreadPoolExecutor(4 * self._project.options.forks)
            try:
                return {
                    name for name, is_up in zip(awaited, pool.map(answers, awaited), strict=True) if is_up
                }
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def _take(self, online: set[str]) -> None:
        report, options = self._report, self._project.options
        unproven = self._canaries_with("unreachable")
        if not unproven <= online:
            return
        marked = {one.host for one in load_verdicts(self._project.state) if one.marks}
        if online & (marked | unproven):
            online |= {name for name, host in report.hosts.items() if host.held == "unproven"}
        project, budget = self._narrowed(online), options.max_failures
        if budget:
            budget = Amount(budget.of(len(report.hosts)) - _failures(report), is_percentage=False)
        canary = options.canary if unproven else None
        later = self._run(
            replace(project, options=replace(project.options, canary=canary, max_failures=budget))
        )
        for name, host in later.hosts.items():
            self._losses[name] += host.status == "unreachable" and host.canary
            self._given_up.update([name] * (self._losses[name] >= _MOST_LOSSES))
            report.hosts[name] = _joined(report.hosts[name], host)
        report.merged_runs = [*(report.merged_runs or [report.run_id]), later.run_id]
        report.halted, report.interrupted = later.halted, later.interrupted

    def _narrowed(self, hosts: Collection[str]) -> Project:
        return replace(self._project, options=replace(self._project.options, only=set(hosts), resume=False))


def _failures(report: Report) -> int:
    return sum(host.status in ("failed", "rolled_back") for host in report.hosts.values())


def _joined(earlier: HostReport, later: HostReport) -> HostReport:
    """What a board got before it went offline stays in its report."""
    if made := [task for task in earlier.tasks if task.status == "changed"]:
        later.tasks[:0] = made
        later.status = "changed" if later.status == "ok" else later.status
    later.canary |= earlier.canary
    later.reboots += earlier.reboots
    return later
