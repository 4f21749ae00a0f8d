"""Which handlers are due. The board's journal knows too, so that a run that stops early loses none."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from jetprov.engine.change import ChangeSet
from jetprov.errors import InputError, did_you_mean
from jetprov.parsing.values import origin_of
from jetprov.playbook.model import Play, Task
from jetprov.templating.scope import Scope, is_template


@dataclass(frozen=True)
class _Notice:
    topic: str
    # The task to blame for what the handler does, and the change that it is part of.
    notifier: str
    unit: ChangeSet | None


class Notifications:
    def __init__(self) -> None:
        # Handlers that wanted a reboot and did not get one. Any reboot does their work.
        self.awaiting_reboot: list[str] = []
        # The topics that an earlier run owed.
        self.inherited: list[str] = []
        self._notices: list[_Notice] = []

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(notice.topic for notice in self._notices))

    def add(self, topics: Iterable[str], notifier: str, unit: ChangeSet | None = None) -> None:
        self._notices += [_Notice(str(topic), notifier, unit) for topic in topics]

    def withdraw(self, unit: ChangeSet) -> None:
        """It was undone before its handlers ran."""
        self._notices = [notice for notice in self._notices if notice.unit is not unit]

    def notifiers(self, play: Play) -> list[str]:
        """The tasks that a flush of this play's handlers answers for."""
        heard = topics_in(play)
        return list(dict.fromkeys(notice.notifier for notice in self._notices if notice.topic in heard))

    def due(self, play: Play) -> Iterator[Task]:
        """In the order of their definition. One handler may notify another; each runs once a flush."""
        waiting = list(play.handlers)
        while handler := next((one for one in waiting if {one.name, *one.listen} & set(self.topics)), None):
            waiting.remove(handler)
            yield handler
        heard = topics_in(play)
        self._notices = [notice for notice in self._notices if notice.topic not in heard]


def topics_in(play: Play) -> set[str]:
    return {topic for handler in play.handlers for topic in (handler.name, *handler.listen)}


def topics_of(task: Task, scope: Scope, play: Play) -> list[str]:
    """What a task notifies. A handler whose name is a template goes by that, as it was written."""
    topics = []
    for written in task.notify:
        rendered, heard = scope.render(written), topics_in(play)
        for name in map(str, rendered if isinstance(rendered, list) else [rendered]):
            matches = [name] if name in heard else []
            for topic in filter(is_template, heard):
                with suppress(InputError):
                    matches += [str(topic)] if scope.render(topic) == name else []
            if not matches:
                raise InputError(
                    f"no handler is called '{name}'", origin_of(written), did_you_mean(name, heard)
                )
            topics += matches
    return topics
