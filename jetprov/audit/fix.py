"""`audit --fix`: the repairs of what an audit found, as an ordinary apply, and a second audit as proof."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from jetprov.audit.run import Audit, Repairs
from jetprov.drift.recorder import Recorder
from jetprov.engine.project.loader import Project
from jetprov.engine.project.options import Command
from jetprov.errors import InputError
from jetprov.parsing.values import Seq, merged
from jetprov.playbook.loader import load_playbook
from jetprov.playbook.model import Play, Playbook, Step
from jetprov.registry import Lazy
from jetprov.report.model import HostReport, RepairReport, RepairStatus, Report
from jetprov.rules.contract import Repair

# Runs a project, and stores its report.
Perform = Callable[[Project, Recorder, Audit | None], Report]


def check_fix(fixes: bool, only_for_a_fix: Mapping[str, object]) -> None:
    if not fixes and (given := [name for name, value in only_for_a_fix.items() if value]):
        raise InputError(
            f"--{given[0].replace('_', '-')} is for --fix", remedy="audit alone changes nothing."
        )


def fix(project: Project, fail_on: str, perform: Perform, *, check: bool) -> Report:
    """The result is under the apply's id, which `rollback` takes."""
    audit = Audit(project, fail_on)
    found = perform(project, Recorder(project), audit)
    repairs = {host: own for host in found.hosts if (own := audit.repairs(host, found.hosts[host]))}
    if not repairs or found.interrupted:
        return found
    repairing = _repairing(project, "plan" if check else "apply", repairs)
    # Nobody has agreed to what the repairs leave as it is.
    applied = perform(repairing, Recorder(repairing, vouches=False), None)
    # All boards again, since some rules compare them.
    after = found
    if not check and not applied.interrupted:
        after = perform(project, Recorder(project), Audit(project, fail_on))
    hosts = {
        name: _joined(host, applied.hosts[name], repairs[name], planned=check) if name in repairs else host
        for name, host in after.hosts.items()
    }
    for name, host in hosts.items():
        host.news |= found.hosts[name].news
    ending = {"halted": applied.halted, "interrupted": applied.interrupted or after.interrupted}
    return after.model_copy(update={"hosts": hosts, "run_id": (found if check else applied).run_id, **ending})


def _repairing(project: Project, command: Command, repairs: Mapping[str, Repairs]) -> Project:
    """The owner's plays with the repairs for their tasks, so that their gates and variables hold."""
    groups: dict[tuple[Play, ...], dict[str, Repairs]] = defaultdict(dict)
    for host, own in repairs.items():
        groups[tuple(project.plays_by_host[host])][host] = own
    plays = [_play(plays, _steps(project, own)) for plays, own in groups.items()]
    options = replace(
        project.options,
        command=command,
        only=set(repairs),
        gates=False,
        tags=(),
        skip_tags=(),
        allow_pause=False,
    )
    # The path only names the run in the history, apart from the owner's playbooks.
    return replace(
        project, options=options, playbook=Playbook(project.inventory.path.with_name("(repairs)"), plays)
    )


def _play(plays: Sequence[Play], steps: list[Step]) -> Play:
    lists = [play.gates for play in plays if play.gates]
    gates = lists[-1] if lists else None
    if len(lists) > 1 and all(isinstance(one, list) for one in lists):
        by_name = {
            str(gate["name"] if isinstance(gate, Mapping) else gate): gate
            for one in lists
            if isinstance(one, list)
            for gate in one
        }
        gates = Seq(by_name.values())
    return replace(
        plays[-1],
        name="Repair what the audit found",
        variables=merged(*(play.variables for play in plays)),
        role_defaults=merged(*(play.role_defaults for play in plays)),
        late_files=[file for play in plays for file in play.late_files],
        gates=gates,
        steps=steps,
        handlers=[],
    )


class _Verbatim(dict[str, object]):
    """Arguments come from boards, so they are never templates."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(_Verbatim, lambda dumper, data: dumper.represent_mapping("!unsafe", data))


def _steps(project: Project, repairs: Mapping[str, Repairs]) -> list[Step]:
    distinct: list[Repair] = []
    for repair in (repair for own in repairs.values() for _, repair in own):
        distinct += [repair] * (repair not in distinct)
    tasks = [
        {
            "name": repair.name,
            repair.module: _Verbatim(repair.arguments),
            "vars": {
                "repaired": _Verbatim(
                    {host: True for host, own in repairs.items() if any(one == repair for _, one in own)}
                )
            },
            "when": "inventory_hostname in repaired",
        }
        for repair in sorted(distinct, key=lambda repair: not repair.goes_first)
    ]
    modules = project.modules
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "repairs.yml")
        play = {"hosts": "all", "become": True, "tasks": tasks}
        path.write_text(yaml.dump([play], Dumper=_Dumper, sort_keys=False), "utf-8")
        return load_playbook(path, Lazy(modules, lambda name: modules[name].Arguments)).plays[0].steps


def _joined(audited: HostReport, applied: HostReport, repairs: Repairs, *, planned: bool) -> HostReport:
    """`audited` is from after the repairs, unless they were only planned or were interrupted."""
    left = {(one.rule, one.subject) for one in audited.findings}
    looked = audited.status in ("ok", "drifted")
    host = audited.model_copy(
        update={key: getattr(applied, key) for key in ("canary", "reboots", "remaining")}
    )
    host.tasks = [task for task in applied.tasks if task.status != "skipped"]
    for finding, repair in repairs:
        status: RepairStatus = (
            "repaired" if looked and (finding.rule, finding.subject) not in left else "not_repaired"
        )
        host.repairs = [
            *host.repairs,
            RepairReport(
                rule=finding.rule,
                subject=finding.subject,
                task=repair.name,
                status="planned" if planned else status,
                variables=dict(repair.variables),
            ),
        ]
    host.news |= not planned and applied.status not in ("ok", "not_attempted")
    if applied.status not in ("ok", "changed", "not_attempted"):
        host.status, host.message, host.remedy = applied.status, applied.message, applied.remedy
    if applied.status in ("failed", "rolled_back") and applied.gates:
        host.gates = applied.gates
    return host
