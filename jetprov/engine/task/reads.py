"""How a task gets to look at its board. This way asks every question in its turn; `read_ahead` is quicker."""

from collections.abc import Sequence

from jetprov.engine.task.bound import BoundTask
from jetprov.playbook.model import Task
from jetprov.remote.connection import Connection
from jetprov.remote.reader import Reader
from jetprov.remote.session import Request
from jetprov.remote.steps import Step


class Reads:
    def begin(self, task: Task) -> None:
        """Told of every task, also of those that never look at the board."""

    def reader(self, work: BoundTask, connection: Connection) -> Reader:
        """For one observation."""
        return connection.reader(work.user)

    def needed(self, work: BoundTask, connection: Connection, preparation: Sequence[Step]) -> Sequence[Step]:
        """The steps of a preparation that have to be run."""
        return preparation

    def proof_reads(self, work: BoundTask, *, was_a_surprise: bool) -> Sequence[Request]:
        """What to read right after the steps of a change, in their round trip."""
        return ()

    def next_reads(self, work: BoundTask) -> Sequence[Request]:
        """What to read in the last round trip of a change."""
        return ()
