"""Runs the rules over readings. For pasted text: `judge(Readings({topics.l4t: "34.1.1"})).findings`."""

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from jetprov.errors import JetprovError
from jetprov.findings import Finding, Severity
from jetprov.registry import discover
from jetprov.rules._readings import REPORT_IT, NotApplicable, Readings, Topic, Unread
from jetprov.rules.contract import FleetRule, Rule
from jetprov.rules.util import topics

Outcome = Literal["passed", "fired", "not_applicable", "unreadable"]


@dataclass
class Verdict:
    findings: list[Finding] = field(default_factory=list)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    # Why each rule that is `unreadable` is.
    unread: dict[str, Unread] = field(default_factory=dict)

    def add(self, finding: Finding) -> None:
        if finding.severity not in get_args(Severity):
            raise ValueError(f"a severity is error, warning or info, not {finding.severity!r}")
        # Each process of a service gives the same finding.
        if finding not in self.findings:
            self.findings.append(finding)
        self.outcomes[finding.rule] = "fired"

    @contextmanager
    def trying(self, rule: Rule) -> Iterator[None]:
        self.outcomes[rule.name] = "passed"
        try:
            yield
        except Exception as error:
            self.give_up(rule, error)

    def give_up(self, rule: Rule, error: Exception) -> None:
        """What the rule has found so far stays."""
        if not isinstance(error, NotApplicable):
            self.unread[rule.name] = _as_unread(error, rule)
        if self.outcomes[rule.name] == "passed":
            self.outcomes[rule.name] = "unreadable" if rule.name in self.unread else "not_applicable"


def _as_unread(error: Exception, rule: Rule) -> Unread:
    if isinstance(error, JetprovError):
        return error if isinstance(error, Unread) else Unread(error.message, error.remedy)
    # One rule's bug, perhaps a plug-in's, must not cost the whole fleet its report.
    return Unread(f"the rule {rule.name} itself failed: {error!r}", REPORT_IT)


@functools.cache
def all_rules() -> dict[str, Rule]:
    return {name: kind() for name, kind in sorted(discover("jetprov.rules", Rule).items())}


def needed_topics() -> list[Topic[Any]]:
    return list(dict.fromkeys(topic for rule in all_rules().values() for topic in rule.needs))


def judge(board: Readings) -> Verdict:
    return judge_fleet({"": board})[""]


def judge_fleet(boards: Mapping[str, Readings]) -> dict[str, Verdict]:
    verdicts = {name: Verdict() for name in boards}
    # The rules about what could not be read come last.
    for rule in sorted(all_rules().values(), key=lambda rule: topics.unread in rule.needs):
        if isinstance(rule, FleetRule):
            _compare(rule, boards, verdicts)
            continue
        for name, verdict in verdicts.items():
            with verdict.trying(rule):
                for finding in rule.judge(_needed(rule, boards[name], verdict)):
                    verdict.add(finding)
    return verdicts


def _needed(rule: Rule, board: Readings, verdict: Verdict) -> Readings:
    """No more than it asked for, so that a rule cannot work only by the grace of another."""
    known = board.only(rule.needs)
    if topics.unread in rule.needs:
        known.values[topics.unread] = dict(verdict.unread)
    return known


def _compare(rule: FleetRule, boards: Mapping[str, Readings], verdicts: Mapping[str, Verdict]) -> None:
    comparable: dict[str, Readings] = {}
    for name, board in boards.items():
        with verdicts[name].trying(rule):
            comparable[name] = Readings({topic: board[topic] for topic in rule.needs})
    if len(comparable) < 2:
        for name in comparable:
            verdicts[name].outcomes[rule.name] = "not_applicable"
        return
    try:
        for names, finding in rule.compare(comparable):
            for name in names:
                verdicts[name].add(finding)
    except Exception as error:
        for name in comparable:
            verdicts[name].give_up(rule, error)
