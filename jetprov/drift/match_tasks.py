"""A value that has left the last good state may be the very thing that a task has found."""

from collections.abc import Sequence

from jetprov.drift.task_keys import tasks_by_key, words_in
from jetprov.jetson import pins
from jetprov.modules.jetson.power import _clock_units
from jetprov.report.format_values import changed_values
from jetprov.report.model import Difference, HostReport, TaskReport

_POWER = {"power_mode": "mode", "clocks": "clocks", "fan": "fan"}
_KEEPER = (*_clock_units.FILES, _clock_units.SERVICE, _clock_units.WATCHER)


def link(host: HostReport, declared: Sequence[Difference], undeclared: Sequence[Difference]) -> None:
    tasks = tasks_by_key(host)
    for difference in declared:
        task = tasks.get(difference.key)
        if task is None or difference.status != "drifted":
            continue
        words = {*words_in(task.before), *words_in(task.after)}
        for other in undeclared:
            if other.status == "drifted" and not other.declared_by and _covers(task, words, other):
                other.declared_by, other.fixable, other.remedy = difference.key, difference.fixable, ""
                difference.moved = "board"
                difference.caused_by = difference.caused_by or other.caused_by


def _covers(task: TaskReport, words: set[str], other: Difference) -> bool:
    kind, _, subject = other.key.partition(":")
    if task.module == "jetson_power":
        differing = {name.split()[0] for name, _, _ in changed_values(task.before, task.after)}
        return ("locked_at_boot" if subject in _KEEPER else _POWER.get(kind)) in differing
    if task.module == "jetson_bsp":
        lifted = kind == "holds" and not other.found
        return lifted or (subject or kind) in words or subject in map(pins.path_of, task.after)
    if kind in ("service", "running"):
        return not words.isdisjoint((subject, subject.removesuffix(".service")))
    return bool(subject) and subject in words
