"""After a rejection: which boards still have the change, and the commands that take it off or retry it."""

import shlex
from collections import defaultdict
from collections.abc import Mapping

from jetprov.engine.project.loader import Project
from jetprov.engine.rollout.canaries import Rollout, explain
from jetprov.findings import Finding
from jetprov.report.model import HostReport


def advise(project: Project, rollout: Rollout, reports: Mapping[str, HostReport]) -> None:
    memory = rollout.memory
    for mark in memory.marks:
        if mark.run != rollout.run_id or mark.state != "rejected":
            continue
        message, remedy = explain(mark.model_copy(update={"reason": ""}))
        if mark.host in reports:
            reports[mark.host].note(Finding("change-rejected", "info", message, remedy))
        holders: dict[str, set[str]] = defaultdict(set)
        for key in mark.blamed:
            for host, run in memory.passed_with(key).items():
                holders[run] |= {host} - {mark.host}
        what = "it"
        for key in rollout.took_effect.get(mark.host, ()):
            what = "the changes of an earlier play that it brought into effect"
            holders[mark.run] |= {
                host for host, run in memory.passed_with(key).items() if run == mark.run
            } - {mark.host}
        for run, hosts in holders.items():
            command = [
                "jetprov",
                "rollback",
                str(project.inventory.path),
                "--run",
                run,
                "-l",
                ",".join(sorted(hosts)),
            ]
            told = f"{message}. These boards still have {what}: {', '.join(sorted(hosts))}"
            finding = Finding(
                "holds-rejected-change", "warning", told, f"To take it off: {shlex.join(command)}"
            )
            for host in hosts:
                if report := reports.get(host) or reports.get(mark.host):
                    report.note(finding)
