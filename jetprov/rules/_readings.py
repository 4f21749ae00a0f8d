"""What is known of one board, by topic. It may come from the board, or from text that someone pasted."""

from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from jetprov.errors import JetprovError
from jetprov.findings import Severity
from jetprov.jetson.facts import JetsonFacts
from jetprov.remote.reader import Reader
from jetprov.transport.link import Unreachable

REPORT_IT = "Please report this as a bug."

T = TypeVar("T")
# Asks, yields, and returns what the answers say. All topics share the round trip of each yield.
Steps = Generator[None, None, T]


class NotApplicable(Exception):
    """The board has no such thing, or nothing is told of it."""


class Unread(JetprovError):
    """The board has it, and it could not be read."""

    def __init__(self, message: str, remedy: str = "", severity: Severity = "error") -> None:
        super().__init__(message, remedy)
        self.severity = severity


class OnlyRoot(Unread):
    pass


@dataclass
class Site:
    """A board that is being read."""

    reader: Reader
    is_root: bool
    facts: JetsonFacts | None
    # Where to look for engines and libraries.
    folders: Sequence[str] = ()
    _surveys: dict[object, Any] = field(default_factory=dict)

    @property
    def jetson(self) -> JetsonFacts:
        if self.facts is None:
            raise NotApplicable
        return self.facts

    def survey(self, kind: Callable[..., T], *arguments: object) -> T:
        """Of a Jetson. It asks once, however many topics use it."""
        if self.facts is None:
            raise NotApplicable
        if kind not in self._surveys:
            self._surveys[kind] = kind(self.reader, *arguments)
        return cast(T, self._surveys[kind])


@dataclass(frozen=True, eq=False)
class Topic(Generic[T]):
    # Completes "cannot read ...".
    what: str
    # None for what the run knows without asking the board.
    read: Callable[[Site], Steps[T]] | None = field(default=None, repr=False)


def topic(what: str) -> Callable[[Callable[[Site], Steps[T]]], Topic[T]]:
    return lambda read: Topic(what, read)


class Readings:
    """A topic's value may be an `Unread`. Looking at that raises it, and at a missing one `NotApplicable`."""

    def __init__(self, values: Mapping[Topic[Any], object]) -> None:
        self.values = dict(values)
        self._worked_out: dict[Hashable, Any] = {}

    def only(self, topics: Iterable[Topic[Any]]) -> "Readings":
        part = Readings({topic: self.values[topic] for topic in topics if topic in self.values})
        part._worked_out = self._worked_out
        return part

    def once(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """For a judgement that several rules each take their part of."""
        if key not in self._worked_out:
            self._worked_out[key] = work_out()
        return cast(T, self._worked_out[key])

    def __getitem__(self, topic: Topic[T]) -> T:
        if topic not in self.values:
            raise NotApplicable
        if isinstance(value := self.values[topic], Unread):
            raise value
        return cast(T, value)

    def require(self, *topics: Topic[Any]) -> None:
        """For what a rule has done without: if that could not be read, finding nothing is no pass."""
        for topic in topics:
            if isinstance(value := self.values.get(topic), Unread):
                raise value

    def get(self, topic: Topic[T]) -> T | None:
        """For what a rule can do without."""
        return None if isinstance(self.values.get(topic), Unread | None) else self[topic]


def _why_unread(topic: Topic[Any], error: Exception, is_root: bool) -> Unread:
    if isinstance(error, Unread):
        return error
    if not isinstance(error, JetprovError):
        # One topic's bug, perhaps a plug-in's, must not cost the board its other rules.
        return Unread(f"the reading of {topic.what} itself failed: {error!r}", REPORT_IT)
    if not is_root and "Permission denied" in error.message:
        return OnlyRoot(topic.what)
    return Unread(f"cannot read {topic.what}: {error.message}", error.remedy)


def read(site: Site, topics: Iterable[Topic[Any]]) -> Readings:
    values: dict[Topic[Any], object] = {}
    unfinished = {topic: topic.read(site) for topic in topics if topic.read}
    while unfinished:
        for topic, steps in list(unfinished.items()):
            try:
                next(steps)
                continue
            except StopIteration as done:
                values[topic] = done.value
            except NotApplicable:
                pass
            except Unreachable:
                raise
            except Exception as error:
                values[topic] = _why_unread(topic, error, site.is_root)
            del unfinished[topic]
        if unfinished:
            site.reader.flush()
    return Readings(values)
