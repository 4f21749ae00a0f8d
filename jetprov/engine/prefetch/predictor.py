"""Guesses what later tasks will ask a board, by letting them observe up to the first missing answer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from jetprov.engine.board import Board
from jetprov.engine.prefetch.walk import Branches, tasks_ahead
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.task.arguments import Item, bind, items_of, keywords_of
from jetprov.engine.task.bound import BoundTask, situation_of
from jetprov.playbook.model import Attempt, Include, Play, Step, Task
from jetprov.remote.prefetch_cache import PrefetchCache, is_sound, key_of
from jetprov.remote.reader import Reader, addressed
from jetprov.remote.session import Answer, Request
from jetprov.remote.steps import Unless
from jetprov.templating.lookup_context import ONLY_GUESSING
from jetprov.templating.scope import UNKNOWN

# A task's position in its play, and an item's in its loop.
Place = tuple[int, int]
_UNLISTED = -1


class _NotThere(BaseException):
    """Ends an observation. Not an Exception, which a module might take for an answer."""


@contextmanager
def _harmlessly() -> Iterator[None]:
    """Whatever goes wrong here goes wrong again in the task's own turn, and is reported then."""
    token = ONLY_GUESSING.set(True)
    try:
        with suppress(Exception, _NotThere):
            yield
    finally:
        ONLY_GUESSING.reset(token)


@dataclass
class Guess:
    place: Place
    work: BoundTask
    variables: Variables
    # What it could not get past when it last observed.
    wanted: dict[str, Request]
    # It will act on the board or end the run, so nothing that is read for later tasks would be used.
    is_last: bool = False


class Predictor:
    def __init__(self, project: Project, board: Board, variables: Variables) -> None:
        self._project = project
        self._board = board
        self._variables = variables
        self._play: Play | None = None
        self._tasks: list[Task] = []
        self._positions: dict[Task, int] = {}
        self._branches: Mapping[Task, Branches] = {}
        self._loop: tuple[object, list[Item]] = (None, [])

    def allows(self, task: Task) -> bool:
        """False for a task that waits, or that acts in ways which this board's connection does not see."""
        waits = task.until or task.retries or task.run_once or task.pause
        acts_unseen = waits or task.delegate_to or task.connection == "local" or task.async_seconds
        module = self._project.modules.get(task.module)
        return module is not None and module.reads_ahead and not acts_unseen

    def position_of(self, work: BoundTask) -> int:
        if work.unit.play is not self._play:
            self._play = work.unit.play
            self._branches = dict(tasks_ahead(self._project, self._play.steps, _as_written))
            self._tasks = list(self._branches)
            self._positions = {task: position for position, task in enumerate(self._tasks)}
        return self._positions.get(work.task, _UNLISTED)

    def from_item(self, work: BoundTask, first: int) -> Iterator[Guess]:
        """The rest of the task in hand, and the tasks after it up to one that cannot be passed."""
        position, variables = self.position_of(work), self._variables.copy()
        later = self._tasks[position + 1 :] if position != _UNLISTED else []
        for number, task in enumerate([work.task, *later], position):
            if not self.allows(task):
                return
            if not self._will_reach(task, work, variables):
                continue
            start = first if task is work.task else 0
            items = self._items(work, task, variables)
            for index in range(start, len(items)):
                if bound := self._bound(work, task, items[index]):
                    yield Guess((number, index), bound, variables, {})
            if task.register:
                variables.registered[task.register] = UNKNOWN

    def observe(self, guess: Guess, prefetched: PrefetchCache) -> None:
        work, guess.wanted = guess.work, {}
        acts = self._project.options.mode.writes and work.task.check_mode is not True
        with _harmlessly():
            situation = situation_of(work, self._board, self._project)
            for step in work.module.preparation(situation) if acts else ():
                if not isinstance(step, Unless):
                    guess.is_last = True
                    return
                with suppress(_NotThere):
                    _answers(guess, prefetched, set(), [addressed(step.needless.request(), work.user)])
            reader = Reader(partial(_answers, guess, prefetched, set()), work.user)
            change = work.module.diff(work.module.observe(reader, situation), situation)
            guess.is_last = bool(change.steps) and (acts or work.task.check_mode is False)
            guess.variables.take_facts(work.task, change.result.get("ansible_facts"))

    def _will_reach(self, task: Task, work: BoundTask, variables: Variables) -> bool:
        """A task that is not meant for this board must not even look at it."""
        entered = set(map(id, self._branches.get(work.task, ())))
        with _harmlessly():
            return all(
                isinstance(branch, Include)
                and variables.scope(work.unit.play, branch.task).test(branch.task.when)
                for branch in self._branches.get(task, ())
                if id(branch) not in entered
            )
        return False

    def _items(self, work: BoundTask, task: Task, variables: Variables) -> list[Item]:
        # A loop whose every item changes something comes here once for each.
        if task is work.task and self._loop[0] is work.report:
            return self._loop[1]
        items: list[Item] = []
        with _harmlessly():
            items = list(items_of(task, variables.scope(work.unit.play, task)))
        if task is work.task:
            self._loop = (work.report, items)
        return items

    def _bound(self, like: BoundTask, task: Task, item: Item) -> BoundTask | None:
        with _harmlessly():
            if item.scope.test(task.when):
                keywords = keywords_of(task, item.scope, self._project)
                user = self._board.user_for(keywords.become, keywords.become_user)
                module = bind(task, item.scope, self._project)
                return replace(like, task=task, scope=item.scope, module=module, user=user)
        return None


def _as_written(step: Include | Attempt) -> list[Sequence[Step]]:
    return [step.rescue if isinstance(step, Attempt) else step.steps or ()]


def _answers(
    guess: Guess, prefetched: PrefetchCache, asked: set[tuple[str, ...]], reads: Sequence[Request]
) -> list[Answer]:
    keys = tuple(map(key_of, reads))
    if keys in asked or any(read.get("live") for read in reads):
        guess.is_last = True
        raise _NotThere
    asked.add(keys)
    answers = [prefetched.get(key) for key in keys]
    guess.wanted |= {key: read for key, read, answer in zip(keys, reads, answers, strict=True) if not answer}
    if not all(answer and is_sound(answer) for answer in answers):
        raise _NotThere
    return [answer for answer in answers if answer]
