"""The tasks that lie ahead in a play, in their order."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from jetprov.engine.project.loader import Project
from jetprov.playbook.model import Attempt, Include, OneChange, Step, Task

# The includes that a task is in, and the blocks whose rescue it is in. A board may never enter these.
Branches = tuple[Include | Attempt, ...]


def tasks_ahead(
    project: Project,
    steps: Sequence[Step],
    enter: Callable[[Include | Attempt], Iterable[Sequence[Step]]],
    branches: Branches = (),
) -> Iterator[tuple[Task, Branches]]:
    """`enter` gives the steps of an include or a rescue, once for each time that they are to be walked."""

    def walk(inside: Sequence[Step], *more: Include | Attempt) -> Iterator[tuple[Task, Branches]]:
        return tasks_ahead(project, inside, enter, (*branches, *more))

    for step in steps:
        match step:
            case Task() if project.runs(step):
                yield step, branches
            case OneChange():
                yield from walk(step.steps)
            case Attempt():
                yield from walk(step.block)
                for rescue in enter(step):
                    yield from walk(rescue, step)
                yield from walk(step.always)
            case Include() if project.runs(step):
                for inside in enter(step):
                    yield from walk(inside, step)
