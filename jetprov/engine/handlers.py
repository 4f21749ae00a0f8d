"""Which handlers are due. The board's journal knows too, so that a run that stops early loses none."""

from collections.abc import Iterable, Iterator

from jetprov.playbook.model import Play, Task


class Notifications:
    def __init__(self) -> None:
        # The names of the tasks that notified each topic.
        self._notifiers: dict[str, list[str]] = {}

    @property
    def topics(self) -> list[str]:
        return list(self._notifiers)

    def add(self, topics: Iterable[str], notifier: str) -> None:
        for topic in topics:
            self._notifiers.setdefault(str(topic), []).append(notifier)

    def withdraw(self, notifiers: Iterable[str]) -> None:
        """These tasks were undone before their handlers ran."""
        gone = set(notifiers)
        left = {
            topic: [name for name in names if name not in gone] for topic, names in self._notifiers.items()
        }
        self._notifiers = {topic: names for topic, names in left.items() if names}

    def drop(self, topics: Iterable[str]) -> None:
        for topic in topics:
            self._notifiers.pop(topic, None)

    def notifiers(self, play: Play) -> list[str]:
        """The tasks that a flush of this play's handlers answers for."""
        topics = {topic for handler in play.handlers for topic in topics_of(handler)}
        return list(
            dict.fromkeys(name for t, names in self._notifiers.items() if t in topics for name in names)
        )

    def due(self, play: Play) -> Iterator[Task]:
        """In the order of their definition. One handler may notify another; each runs once a flush."""
        waiting = list(play.handlers)
        while handler := next(
            (one for one in waiting if not self._notifiers.keys().isdisjoint(topics_of(one))), None
        ):
            waiting.remove(handler)
            yield handler
        self.drop(topic for handler in play.handlers for topic in topics_of(handler))


def topics_of(handler: Task) -> tuple[str, ...]:
    return (handler.name, *handler.listen)
