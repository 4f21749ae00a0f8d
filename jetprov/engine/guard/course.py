"""What the guard needs to know of the play around a change."""

from collections.abc import Hashable, Iterable, Sequence

from jetprov.engine.change import ChangeSet
from jetprov.engine.task.identity import Identity
from jetprov.engine.undo.change_log import ChangeLog, Undoing
from jetprov.remote.journal import Overwrite
from jetprov.transport.target import Target


class Course:
    """This one is for a change that stands alone, as a delegated one does. A board's run overrides it."""

    @property
    def position(self) -> tuple[Hashable, ...]:
        """The play, and the place of the current step in it. It is the same on every board."""
        return ()

    @property
    def is_mending(self) -> bool:
        """Whether a `rescue` or an `always` is seeing to a failure. They are measured as one change."""
        return False

    @property
    def must_finish(self) -> bool:
        """Whether the current step belongs to a block that has begun, and so runs in spite of a halt."""
        return False

    @property
    def owed_handlers(self) -> list[str]:
        return []

    def await_batch(self) -> bool:
        """Waits for the boards that may yet fail a task with `any_errors_fatal`. Returns whether it did."""
        return False

    def stand_aside(self) -> None:
        """Has the board's changes so far judged, and gives up its turn."""

    def coming_changes(self) -> Iterable[Identity]:
        return ()

    def next_task_reboots(self) -> bool:
        return False

    def later_task_mends_stale(self) -> bool:
        return False

    def declared_logins(self) -> Iterable[Target]:
        """The other ports and users that the playbook says the board is going to have."""
        return ()

    def learn_facts(self) -> None:
        """Reads the facts again, after a reboot or a new driver."""

    def flush_handlers(self) -> None:
        """Runs the handlers that are due."""

    def take_back(
        self, log: ChangeLog, units: Sequence[ChangeSet], overwrite: Overwrite = "nothing"
    ) -> Undoing:
        """Undoes changes, and runs the handlers that they had notified."""
        return log.undo(units, overwrite=overwrite)
