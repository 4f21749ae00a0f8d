"""When a task has to ask the board something, the same round trip asks what later tasks will want to know.

The tasks still run in their turn, with their real variables. One takes an answer only if it asks the very
same question and nothing has been done to the board since, so a wrong guess costs time and nothing else.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from jetprov.engine.board import Board
from jetprov.engine.prefetch.predictor import Guess, Place, Predictor
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.task.bound import BoundTask
from jetprov.engine.task.reads import Reads
from jetprov.playbook.model import Task
from jetprov.remote.connection import Connection
from jetprov.remote.prefetch_cache import is_sound, key_of
from jetprov.remote.reader import Reader
from jetprov.remote.session import Answer, Request
from jetprov.remote.steps import Step, Unless

# In tasks, or items of loops.
_FURTHEST = 500
# After a change more are likely, and each wastes the guesses. Their reach grows back by this much a task.
_REGROWTH = 8
_NEVER = -1


class ReadAhead(Reads):
    def __init__(self, project: Project, board: Board, variables: Variables) -> None:
        self._connection = board.connection
        self._prefetched = board.connection.prefetched
        self._predictor = Predictor(project, board, variables)
        self._work: BoundTask | None = None
        self._place: Place = (_NEVER, 0)
        self._changed = False
        self._first_reads: Sequence[Request] = ()
        self._reach = _FURTHEST
        self._last_guessed = self._place
        self._unfinished: list[Guess] = []
        # Generations of the foreseen answers: that of the guesses, and that of the work's last observation.
        self._guessed_in = self._looked_in = _NEVER

    def begin(self, task: Task) -> None:
        if not self._predictor.allows(task):
            self._prefetched.clear()

    def reader(self, work: BoundTask, connection: Connection) -> Reader:
        if not self._arrive(work, connection):
            return super().reader(work, connection)
        # To look again is to want news.
        if self._looked_in == self._prefetched.generation:
            self._prefetched.clear()
        self._looked_in = self._prefetched.generation
        return Reader(partial(self._exchange, work, True, set()), work.user)

    def needed(self, work: BoundTask, connection: Connection, preparation: Sequence[Step]) -> Sequence[Step]:
        optional = [step for step in preparation if isinstance(step, Unless)]
        if not optional or len(optional) < len(preparation) or not self._arrive(work, connection):
            return preparation
        reader = Reader(partial(self._exchange, work, False, set()), work.user)
        replies = [reader.ask(step.needless) for step in optional]
        return [step for step, reply in zip(optional, replies, strict=True) if not reply.value.ok]

    def proof_reads(self, work: BoundTask, *, was_a_surprise: bool) -> Sequence[Request]:
        if was_a_surprise:
            self._changed, self._reach = True, 1
        return self._first_reads if work is self._work else ()

    def next_reads(self, work: BoundTask) -> Sequence[Request]:
        if work is not self._work:
            return ()
        self._prefetched.clear()
        guesses = self._guesses(work, self._place[1] + 1)
        # The exchange that takes them along begins another generation.
        self._guessed_in += 1
        return list(guesses.values())

    def _arrive(self, work: BoundTask, connection: Connection) -> bool:
        """Drops the answers that are not for this work, and says whether it may use any."""
        last, self._work = self._work, work
        self._prefetched.expire()
        if connection is not self._connection or not self._predictor.allows(work.task):
            self._work = None
            self._prefetched.clear()
            return False
        if work is not last:
            position, is_next_item = self._predictor.position_of(work), last and last.report is work.report
            goes_on = last and last.unit.play is work.unit.play and _NEVER < self._place[0] < position
            if not (is_next_item or goes_on):
                self._prefetched.clear()
            if not self._changed:
                self._reach = min(self._reach + _REGROWTH, _FURTHEST)
            self._place = (position, self._place[1] + 1 if is_next_item else 0)
            self._changed, self._looked_in, self._first_reads = False, _NEVER, ()
        return True

    def _exchange(
        self, work: BoundTask, is_observing: bool, asked: set[tuple[str, ...]], reads: Sequence[Request]
    ) -> list[Answer]:
        keys = tuple(map(key_of, reads))
        # The same reads twice in one observation are polling.
        if keys in asked or work is not self._work or any(read.get("live") for read in reads):
            return self._connection.exchange(reads)
        if is_observing and not asked:
            self._first_reads = reads
        asked.add(keys)
        known = {key: answer for key in keys if (answer := self._prefetched.get(key)) and is_sound(answer)}
        if missing := {key: read for key, read in zip(keys, reads, strict=True) if key not in known}:
            guesses = self._guesses(work, self._place[1] + is_observing)
            extra = [guess for key, guess in guesses.items() if key not in missing]
            known |= zip(missing, self._connection.read_with(list(missing.values()), extra), strict=True)
        return [known[key] for key in keys]

    def _guesses(self, work: BoundTask, first_item: int) -> dict[str, Request]:
        """Guesses that wanted more go on from there. Once the run has passed them all, new ones are made."""
        start = (self._place[0], first_item)
        guesses: Iterator[Guess]
        if self._guessed_in == self._prefetched.generation and self._last_guessed >= start:
            guesses = (guess for guess in self._unfinished if guess.place >= start)
        else:
            guesses = islice(self._predictor.from_item(work, first_item), self._reach)
            self._guessed_in, self._last_guessed = self._prefetched.generation, self._place
        unfinished = []
        for guess in guesses:
            self._last_guessed = max(self._last_guessed, guess.place)
            self._predictor.observe(guess, self._prefetched)
            if guess.wanted:
                unfinished.append(guess)
            if guess.is_last:
                break
        self._unfinished = unfinished
        return {key: read for guess in unfinished for key, read in guess.wanted.items()}
