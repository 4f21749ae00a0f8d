"""With a board's facts at hand, finds what it will reach and jetprov cannot run, before its first change."""

from jetprov.engine.preflight.offline_walk import Seen, rehearse
from jetprov.engine.project.variables import Variables
from jetprov.errors import InputErrors
from jetprov.playbook.model import reads_late


def check_reachable(variables: Variables) -> None:
    project = variables.project
    plays = project.plays_by_host.get(variables.host, [])
    doubtful = {
        task
        for play in plays
        for task in play.tasks()
        if task.unsupported or task.bridged or task in project.playbook.unreached
    }
    if doubtful or any(reads_late(play.steps) for play in plays):
        rehearse(variables.copy(), plays, seen := Seen(has_facts=True))
        doubtful |= {task for task in seen.late_tasks if task.unsupported or task.bridged or task.fault}
        if errors := [*seen.unreadable, *(seen.failing[task] for task in seen.failing if task in doubtful)]:
            raise InputErrors(errors)
