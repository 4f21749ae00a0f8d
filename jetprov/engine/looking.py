"""How a task gets to look at its board. This way asks every question in its turn; `read_ahead` is quicker."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from jetprov.board.connection import Connection
from jetprov.board.reader import Reader
from jetprov.board.session import Request
from jetprov.board.steps import Step
from jetprov.playbook.model import Task

if TYPE_CHECKING:
    from jetprov.engine.applying import Work


class Looking:
    def begin(self, task: Task) -> None:
        """Told of every task, also of those that never look at the board."""

    def reader(self, work: "Work", connection: Connection) -> Reader:
        """For one observation."""
        return connection.reader(work.user)

    def needed(self, work: "Work", connection: Connection, preparation: Sequence[Step]) -> Sequence[Step]:
        """The steps of a preparation that have to be run."""
        return preparation

    def proof_reads(self, work: "Work", *, was_a_surprise: bool) -> Sequence[Request]:
        """What to read right after the steps of a change, in their round trip."""
        return ()

    def next_reads(self, work: "Work") -> Sequence[Request]:
        """What to read in the last round trip of a change."""
        return ()
