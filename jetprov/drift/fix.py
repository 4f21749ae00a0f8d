"""`drift --fix`: an ordinary apply on the boards that it can mend, and a second look to prove it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from jetprov.drift.exit_policy import Policy
from jetprov.drift.recorder import Recorder
from jetprov.drift.unreported import Untold
from jetprov.engine.project.loader import Project
from jetprov.engine.project.options import Command
from jetprov.errors import InputError
from jetprov.history.postgresql import Unavailable
from jetprov.report.model import HostReport, Report

# Runs a project, and stores its report.
Perform = Callable[[Project, Recorder], Report]


def check_fix(fixes: bool, accepts: bool, rollout: Mapping[str, object]) -> None:
    """`rollout` has the options that only a fix uses."""
    if accepts and fixes:
        raise InputError("--accept contradicts --fix", remedy="Fix first, and then accept what is left.")
    if not fixes and (given := [name for name, value in rollout.items() if value]):
        raise InputError(
            f"--{given[0].replace('_', '-')} is for --fix", remedy="drift alone changes nothing."
        )


def fix(project: Project, found: Report, policy: Policy, perform: Perform, untold: Untold | None) -> Report:
    """`found` is the report of a drift run. The result is under the apply's id, which `rollback` takes."""
    hosts = {name for name, host in found.hosts.items() if any(one.fixable for one in host.differences)}
    if not hosts or found.interrupted:
        return found
    applying = _narrowed(project, "apply", hosts)
    # Nobody has agreed to what the fix does not mend.
    applied = perform(applying, Recorder(applying, vouches=False))
    again: dict[str, HostReport] = {}
    if not applied.interrupted and (hosts := {name for name in hosts if applied.hosts[name].tasks}):
        looking = _narrowed(project, "drift", hosts)
        # With no second look, the drift still counts.
        with suppress(Unavailable):
            again = perform(looking, Recorder(looking, policy, untold=untold)).hosts
    joined = {
        name: _joined(host, applied.hosts[name], again.get(name), policy) if name in applied.hosts else host
        for name, host in found.hosts.items()
    }
    return applied.model_copy(update={"command": "drift", "hosts": joined})


def _narrowed(project: Project, command: Command, hosts: set[str]) -> Project:
    gates = project.options.gates and command == "drift"
    return replace(project, options=replace(project.options, command=command, only=hosts, gates=gates))


def _joined(found: HostReport, applied: HostReport, after: HostReport | None, policy: Policy) -> HostReport:
    host = applied.model_copy(update={"differences": found.differences, "news": found.news})
    # A change to a board is news, even where the drift was not.
    host.news |= applied.status not in ("ok", "not_attempted")
    looked = after is not None and after.status in ("ok", "drifted")
    if after and looked:
        left = {one.key: one for one in after.differences}
        for one in found.differences:
            if one.key in left:
                left[one.key].new |= one.new
            elif one.counts:
                one.outcome, one.remedy = "mended", ""
        mended = [one for one in found.differences if one.outcome == "mended"]
        host.differences = [*mended, *left.values()]
        host.findings = list(dict.fromkeys([*applied.findings, *after.findings]))
        host.gates = after.gates or applied.gates
        host.news |= after.news
    if host.status in ("ok", "changed", "not_attempted"):
        if after and not looked:
            host.status, host.message, host.remedy = after.status, after.message, after.remedy
        elif remaining := [one for one in host.differences if one.counts]:
            host.status = "drifted"
            host.tolerated = policy.tolerates(news=any(one.new for one in remaining))
    return host
