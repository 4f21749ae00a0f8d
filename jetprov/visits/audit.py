"""`audit`: the engine inspects the declared state and the gates, and the rules judge all that was read."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from jetprov.engine.audit_policy import AuditPolicy, check_policies, policy_of
from jetprov.engine.board import Board, BoardStops
from jetprov.engine.companion import Companion
from jetprov.engine.project import Project
from jetprov.engine.variables import Variables
from jetprov.errors import JetprovError
from jetprov.history.audits import last_audits
from jetprov.report.model import Report
from jetprov.rules import topics
from jetprov.rules.declared import VARIABLES, declaration
from jetprov.rules.judging import judge_fleet, needed_topics
from jetprov.rules.readings import Readings, Site, Topic, read
from jetprov.visits.settling import Standard, is_news


@dataclass
class _Auditor(Companion):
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
        self._state_dir = project.state_dir
        self._auditors = {host: _Auditor(project, host) for host in project.plays_by_host}
        check_policies(project)

    def companion(self, host: str) -> Companion:
        return self._auditors[host]

    def conclude(self, report: Report) -> None:
        readings = {host: one.readings for host, one in self._auditors.items() if one.readings}
        for name, verdict in judge_fleet(readings).items():
            self._standard.settle(report.hosts[name], verdict, self._auditors[name].policy.waivers)
        earlier = {}
        # With a history that cannot be opened all is news, and storing this run tells why.
        with suppress(JetprovError):
            earlier = last_audits(self._state_dir)
        for name, host in report.hosts.items():
            host.news = is_news(host, earlier.get(name))
