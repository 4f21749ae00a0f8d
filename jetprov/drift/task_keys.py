"""How a task is recognised from one run to the next."""

from collections import Counter

from jetprov.drift.telling import digest
from jetprov.report.model import HostReport, TaskReport


def tasks_by_key(host: HostReport) -> dict[str, TaskReport]:
    seen: Counter[str] = Counter()
    tasks = {}
    for task in host.tasks:
        seen[task.name] += 1
        tasks[f"task:{task.name}" + (f" ({seen[task.name]})" if seen[task.name] > 1 else "")] = task
    return tasks


def stored_key(key: str) -> str:
    """A task's name is a template, and may hold a secret."""
    return f"{key.partition(':')[0]}:{digest(key)}"


def declaration_of(task: TaskReport) -> str:
    """Empty where that is not known."""
    return digest(*sorted(task.declared))[:8] if task.declared else ""
