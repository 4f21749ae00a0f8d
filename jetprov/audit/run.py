"""`audit`: the engine inspects the declared state and the gates, and the rules judge all that was read."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from jetprov.audit.policy import AuditPolicy, check_policies, policy_of
from jetprov.audit.status import Standard, is_news
from jetprov.engine.board import Board
from jetprov.engine.fleet.hooks import HostHooks
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.stop import BoardStops
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.history.audits import last_audits
from jetprov.report.model import HostReport, Report
from jetprov.rules._readings import NotApplicable, Readings, Site, Topic, Unread, read
from jetprov.rules.contract import Repair
from jetprov.rules.util import topics
from jetprov.rules.util.evaluate import all_rules, judge_fleet, needed_topics
from jetprov.rules.util.exemptions import VARIABLES, declaration

Repairs = list[tuple[Finding, Repair]]


@dataclass
class _Auditor(HostHooks):
    project: Project
    host: str
    policy: AuditPolicy = field(default_factory=AuditPolicy)
    readings: Readings | None = None

    def finish(self, board: Board, ending: BoardStops) -> None:
        greeting, variables = board.connection.greeting, Variables(self.project, self.host)
        variables.learn(board.facts, greeting)
        self.policy = policy_of(variables, self.project.plays_by_host[self.host])
        board.doing("auditing")
        site = Site(board.connection.reader(), greeting.is_root, board.facts.jetson, self.policy.folders)
        found = read(site, needed_topics())
        known: dict[Topic[Any], object] = {
            topics.boot_id: greeting.boot_id,
            topics.declared: declaration(self._declared(variables), board.report.tasks),
            topics.tasks: board.report.tasks,
            topics.gates: board.report.gates,
            topics.noted: list(board.report.findings),
        }
        self.readings = Readings(found.values | topics.of_facts(board.facts.jetson) | known)

    def _declared(self, variables: Variables) -> Iterator[tuple[str, object]]:
        """These count even where a tag leaves their task out. Their mistakes are the tasks' to report."""
        for play in self.project.plays_by_host[self.host]:
            scope = variables.scope(play)
            for name in VARIABLES:
                with suppress(JetprovError):
                    if (value := scope.render(scope.raw(name))) not in (None, ""):
                        yield name, value


class Audit:
    def __init__(self, project: Project, fail_on: str = "warning") -> None:
        """Raises InputError for a mistake in any board's waivers."""
        self._standard = Standard(fail_on, datetime.now(timezone.utc).date())
        self._state = project.state
        self._auditors = {host: _Auditor(project, host) for host in project.plays_by_host}
        check_policies(project)

    def hooks(self, host: str) -> HostHooks:
        return self._auditors[host]

    def repairs(self, host: str, report: HostReport) -> Repairs:
        """After `conclude`. A repair that would also end a waived finding is left out."""
        readings, rules = self._auditors[host].readings, all_rules()
        if readings is None or report.status not in ("ok", "drifted"):
            return []
        possible: Repairs = []
        for finding in report.findings:
            with suppress(NotApplicable, Unread):
                if finding.rule in rules and (repair := rules[finding.rule].repair(readings, finding)):
                    possible.append((finding, repair))
        waived = [repair for finding, repair in possible if finding.waived]
        return [
            (finding, repair)
            for finding, repair in possible
            if not any(
                one.module == repair.module and one.arguments.items() <= repair.arguments.items()
                for one in waived
            )
        ]

    def conclude(self, report: Report) -> None:
        readings = {host: one.readings for host, one in self._auditors.items() if one.readings}
        for name, verdict in judge_fleet(readings).items():
            self._standard.settle(report.hosts[name], verdict, self._auditors[name].policy.waivers)
        earlier = {}
        # With a history that cannot be opened all is news, and storing this run tells why.
        with suppress(JetprovError):
            earlier = last_audits(self._state)
        for name, host in report.hosts.items():
            host.news = is_news(host, earlier.get(name))
