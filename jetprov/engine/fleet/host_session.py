"""One board's connection and report. It turns any error into the host's final status."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import partial

from jetprov.engine.board import Board, open_board
from jetprov.engine.fleet.hooks import HostHooks
from jetprov.engine.preflight.checks import Access
from jetprov.engine.record import RECORD
from jetprov.engine.rollout.canaries import Rollout
from jetprov.engine.stop import BoardStops
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.remote.connection import Connection, NotBack
from jetprov.report.model import HostReport
from jetprov.report.progress import Progress
from jetprov.transport.connector import Connector
from jetprov.transport.link import Unreachable


class HostSession:
    def __init__(
        self,
        name: str,
        access: Access,
        connector: Connector,
        progress: Progress,
        rollout: Rollout,
        *,
        checks_boot: bool,
    ) -> None:
        self.name = name
        self.report = HostReport()
        self.ending: BoardStops | None = None
        self.wind_up: Callable[[], None] = lambda: None
        self.hooks = HostHooks()
        self.connecting: Callable[[], AbstractContextManager[None]] = nullcontext
        self._access = access
        self._connector = connector
        self._progress = progress
        self._rollout = rollout
        self._halt = rollout.halt
        self._checks_boot = checks_boot
        self._record_is_known = threading.Event()
        self._is_connecting = False
        self._connection: Connection | None = None
        self._board: Board | None = None

    @property
    def board(self) -> Board:
        """Connects at first use."""
        self._board = self._board or self._connect()
        return self._board

    @property
    def was_changed(self) -> bool:
        return self._board is not None and self._board.journal.has_changes

    @contextmanager
    def visit(self) -> Iterator[None]:
        """A stretch of work on the board. Whatever ends it, by `ending` or an error, gives its status."""
        with self._contained():
            yield
        if self.ending is None:
            self._progress.activity(self.name, "")
            return
        if self._board and self.ending.status != "unreachable":
            with self._contained():
                self.wind_up()
                self.hooks.finish(self._board, self.ending)
        if self._connection:
            self._connection.close()
        report, ending = self.report, self.ending
        report.status, report.message, report.remedy = ending.status, ending.message, ending.remedy
        self._progress.board_finished(self.name, report)

    def _connect(self) -> Board:
        if self._halt.reason:
            raise BoardStops("not_attempted", f"the rollout was halted: {self._halt.reason}")
        doing = partial(self._progress.activity, self.name)
        doing("connecting")
        self._is_connecting = True
        try:
            with self.connecting():
                connection = Connection(self._connector, self._access.target, self._access.privilege, doing)
            self._connection = connection
            board = open_board(
                self.name,
                connection,
                self.report,
                self._progress,
                self._rollout.run_id,
                checks_boot=self._checks_boot,
                also_ask=lambda reader: self.hooks.ask(reader, connection.greeting),
            )
            self._rollout.memory.learn(self.name, board.record, as_root=connection.greeting.is_root)
        finally:
            self._record_is_known.set()
        board.publish_facts()
        self.hooks.connected(board)
        return board

    def read_record(self) -> None:
        """Its turn may not have come yet. A board that does not answer now is tried again then."""
        if self._is_connecting:
            self._record_is_known.wait()
        elif not self._access.target.local:
            access = self._access
            with (
                suppress(JetprovError, Unreachable),
                closing(Connection(self._connector, access.target, access.privilege)) as own,
            ):
                self._rollout.memory.learn(self.name, own.reader().get(RECORD), as_root=own.greeting.is_root)

    @contextmanager
    def _contained(self) -> Iterator[None]:
        try:
            yield
        except BoardStops as stop:
            self._end(stop)
        except Unreachable as error:
            self.hooks.lost(error)
            if isinstance(error, NotBack):
                self._halt.call(f"{self.name} did not come back from a reboot")
            self._end(BoardStops("unreachable", error.message, error.remedy))
        except JetprovError as error:
            self._end(BoardStops("failed", str(error).removesuffix(error.remedy).strip(), error.remedy))
        except Exception as error:
            self._end(
                BoardStops("failed", f"jetprov itself failed: {error!r}", "Please report this as a bug.")
            )

    def _end(self, stop: BoardStops) -> None:
        """Trouble while winding up does not hide the failure that came before it."""
        if self.ending and self.ending.status in ("failed", "rolled_back"):
            self.report.note(Finding("after-the-failure", "error", stop.message, stop.remedy))
        else:
            self.ending = stop


# Runs a function for each of these boards, on a thread of its own.
Each = Callable[[Sequence[HostSession], Callable[[HostSession], None]], None]
