"""From a board's findings to its status: waivers, the severity that fails, and what is news."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from jetprov.errors import InputError
from jetprov.findings import Finding
from jetprov.report.model import HostReport
from jetprov.rules._readings import Readings
from jetprov.rules.general.needs_root import NeedsRoot
from jetprov.rules.general.waiver_expired import WaiverExpired
from jetprov.rules.util import topics
from jetprov.rules.util.evaluate import Verdict
from jetprov.rules.util.waivers import Waiver, lapsed, waive

_WORST_FIRST = ("error", "warning", "info")


@dataclass(frozen=True)
class Standard:
    # A severity, or "never".
    fail_on: str
    today: date

    def __post_init__(self) -> None:
        if self.fail_on not in (*_WORST_FIRST, "never"):
            raise InputError(f"fail_on is error, warning, info or never, not '{self.fail_on}'")

    def settle(self, host: HostReport, verdict: Verdict, waivers: Sequence[Waiver]) -> None:
        findings = [*verdict.findings, *(one for one in host.findings if not _is_restated(one, verdict))]
        findings += WaiverExpired().judge(
            Readings({topics.lapsed_waivers: lapsed(findings, waivers, self.today)})
        )
        host.rules = dict(verdict.outcomes)
        if waivers:
            host.rules[WaiverExpired.name] = "passed"
        host.rules |= {one.rule: "fired" for one in findings if one.rule in host.rules}
        host.findings = sorted(
            waive(findings, waivers, self.today),
            key=lambda one: (bool(one.waived), _WORST_FIRST.index(one.severity), one.rule),
        )
        if host.status in ("ok", "drifted"):
            host.status = "drifted" if any(map(self._fails, host.findings)) else "ok"

    def _fails(self, finding: Finding) -> bool:
        if finding.waived or self.fail_on == "never":
            return False
        return _WORST_FIRST.index(finding.severity) <= _WORST_FIRST.index(self.fail_on)


def is_news(host: HostReport, last: HostReport | None) -> bool:
    """A warning or an error that the board's last audit did not have, or the end of its being audited."""
    last = last or HostReport()
    if host.status in ("failed", "unreachable"):
        return host.status != last.status
    return bool(_troubles(host) - _troubles(last))


def _troubles(host: HostReport) -> set[tuple[str, str, str]]:
    serious = (one for one in host.findings if one.severity != "info" and not one.waived)
    return {(one.rule, one.subject, one.severity) for one in serious}


def _is_restated(noted: Finding, verdict: Verdict) -> bool:
    """The facts and the modules make some of the rules' judgements too, without evidence or subject."""
    return any(
        one.rule == noted.rule
        and (one.rule == NeedsRoot.name or one.message in noted.message or noted.message in one.message)
        for one in verdict.findings
    )
