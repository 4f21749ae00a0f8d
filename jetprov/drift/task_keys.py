"""How a task is recognised from one run to the next, and what it is about."""

from collections.abc import Iterator, Mapping

from jetprov.drift.summarize import digest
from jetprov.report.model import HostReport, TaskReport


def tasks_by_key(host: HostReport) -> dict[str, TaskReport]:
    return {f"task:{name}": task for name, task in host.tasks_by_name().items()}


def stored_key(key: str) -> str:
    """A task's name is a template, and may hold a secret."""
    return f"{key.partition(':')[0]}:{digest(key)}"


def declaration_of(task: TaskReport) -> str:
    """Empty where that is not known."""
    return digest(*sorted(task.declared))[:8] if task.declared else ""


def words_in(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from map(str, value)
        value = list(value.values())
    if isinstance(value, list):
        for one in value:
            yield from words_in(one)
    elif isinstance(value, str):
        yield value
