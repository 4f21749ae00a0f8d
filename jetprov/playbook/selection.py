"""Which steps tags select, and how the keywords of a plain include reach the tasks inside.

An include is plain if it has no loop and its name is written out.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache

from jetprov.playbook.model import (
    Attempt,
    FlushHandlers,
    Include,
    OneChange,
    Step,
    Task,
    entries_in,
    tasks_in,
)


def is_selected(step: Step, tags: Collection[str], skip_tags: Collection[str]) -> bool:
    def any_of(steps: Sequence[Step]) -> bool:
        return any(is_selected(one, tags, skip_tags) for one in steps)

    def is_barred(task: Task, written: frozenset[str]) -> bool:
        return "never" in task.tags or not written.isdisjoint(skip_tags)

    match step:
        case Task():
            return step.selected(tags, skip_tags)
        case OneChange():
            return any_of(step.steps)
        case Attempt():
            return any_of([*step.block, *step.always])
        case FlushHandlers():
            # The tasks that were chosen may need the restart that comes between them.
            return not step.task or any_of([step.task]) or not is_barred(step.task, step.own_tags)
    if step.task.selected(tags, skip_tags):
        return True
    if not step.is_plain or is_barred(step.task, step.task.tags):
        return False
    if step.task.when:
        # A flush is not worth a condition that may read the result of a task that was left out.
        return any(task.selected(tags, skip_tags) for task in entries_in(step.steps or ()))
    return any_of(step.steps or ())


def with_tags_of_include(steps: list[Step], tags: frozenset[str]) -> list[Step]:
    """A tag that is also written inside chooses among the tasks, and so is not passed on."""
    passed = tags - {"always", "never"}
    if passed:
        passed -= {tag for task in entries_in(steps) for tag in task.tags}

    def tagged(task: Task) -> Task:
        return task if "never" in task.tags else replace(task, tags=task.tags | passed)

    return _altered(steps, tagged) if passed else steps


@cache
def each_under_condition(include: Include) -> list[Step]:
    """For a condition that names what only the tasks inside have: a role's default, or `item`."""
    return _altered(include.steps or (), lambda task: replace(task, when=include.task.when + task.when))


def _altered(steps: Sequence[Step], alter: Callable[[Task], Task]) -> list[Step]:
    return [_altered_step(step, alter) for step in steps]


def _altered_step(step: Step, alter: Callable[[Task], Task]) -> Step:
    match step:
        case Task():
            return alter(step)
        case FlushHandlers():
            return replace(step, task=step.task and alter(step.task))
        case OneChange():
            body = _altered(step.steps, alter)
            return OneChange(step.name, list(tasks_in(body)), body)
        case Attempt():
            return Attempt(*(_altered(part, alter) for part in (step.block, step.rescue, step.always)))
    read = step.read
    return replace(
        step,
        task=alter(step.task),
        steps=step.steps and _altered(step.steps, alter),
        read=cache(lambda *names: _altered(read(*names), alter)),
    )
