"""One board's reboots: those that two tasks share, and those that are withheld."""

from collections.abc import Callable

from jetprov.engine.board import Board
from jetprov.engine.task.converge import Prove
from jetprov.modules.contract import Change
from jetprov.remote.steps import REBOOT


class RebootCoordinator:
    def __init__(self, board: Board, note: Callable[[Change], None]) -> None:
        """`note` is told of each change that awaits a reboot."""
        self.withheld: list[Change] = []
        self._board = board
        self._note = note
        self._owed: tuple[Prove, str] | None = None

    @property
    def is_owed(self) -> bool:
        return self._owed is not None

    def can_share(self, change: Change) -> bool:
        """Whether the change could leave its reboot to the next task."""
        return change.steps[-1] == REBOOT and change.converges and not self.is_owed

    def owe(self, prove: Prove) -> None:
        self._owed = prove, self._board.connection.greeting.boot_id

    def pay(self) -> None:
        """Proves the change that left its reboot to the next task, and reboots now if that task did not."""
        if self._owed:
            (prove, boot_id), self._owed = self._owed, None
            same_boot = self._board.connection.greeting.boot_id == boot_id
            with self._board.writer.keeping_to_window():
                is_withheld = same_boot and self._board.writer.perform([REBOOT]).reboot_withheld
            self.observe(prove(is_withheld))

    def observe(self, change: Change) -> None:
        if change.awaits_reboot:
            self.withheld.append(change)
            self._note(change)

    def messages(self) -> list[str]:
        objection = self._board.writer.reboots.objection
        again = f"not applied, run again {'when the board is free' if objection else 'with --allow-reboot'}"
        told = [
            f"{change.awaits_reboot}: {'staged, any reboot completes it' if change.staged else again}"
            for change in self.withheld
        ]
        return list(dict.fromkeys(filter(None, [*told, objection if told else ""])))
