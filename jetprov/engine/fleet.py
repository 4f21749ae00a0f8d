"""Runs a project on all its boards: in parallel within a play, with a barrier at the end of each."""

import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timezone
from functools import partial

from jetprov.board.connection import Connection
from jetprov.board.writer import Writer
from jetprov.engine.board import Board, BoardStops
from jetprov.engine.board_run import BoardRun
from jetprov.engine.halt import Halt
from jetprov.engine.preflight import Access, preflight
from jetprov.engine.project import Project
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.playbook.model import Play, tasks_in
from jetprov.report.model import HostReport, Report
from jetprov.report.progress import Progress
from jetprov.survey.facts import gather
from jetprov.transport.connector import Connector
from jetprov.transport.link import Unreachable


class Fleet:
    def __init__(self, project: Project) -> None:
        """Raises InputError for any mistake that can be found without a board."""
        self.project = project
        self.halt = Halt()
        # Sorting run ids sorts runs by time, which the journal relies on.
        self.run_id = f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        self._access = preflight(project)

    def run(self, progress: Progress | None = None) -> Report:
        project, progress = self.project, progress or Progress()
        progress.run_started(
            {
                host: sum(project.runs(task) for play in plays for task in tasks_in(play.steps))
                for host, plays in project.plays_by_host.items()
            }
        )
        with Connector() as connector, ThreadPoolExecutor(project.options.forks) as pool:
            members = [
                _Member(self, host, access, connector, progress) for host, access in self._access.items()
            ]
            plays: list[Play | None] = [*project.playbook.plays] or [None]
            for play in plays:
                list(pool.map(partial(_Member.take_part, play=play), members))
        return Report(
            command=project.options.command,
            run_id=self.run_id,
            hosts={member.name: member.report for member in members},
            skipped_gates=list(project.options.skip_gates),
            accepted_regression=project.options.accept_regression,
            halted=self.halt.reason,
        )


class _Member:
    """One board of the fleet, from its connection to its status. Its trouble never leaves this class."""

    def __init__(
        self, fleet: Fleet, name: str, access: Access, connector: Connector, progress: Progress
    ) -> None:
        self.name = name
        self.report = HostReport()
        self._fleet = fleet
        self._access = access
        self._connector = connector
        self._progress = progress
        self._plays = fleet.project.plays_by_host[name]
        self._connection: Connection | None = None
        self._run: BoardRun | None = None
        self._ending: BoardStops | None = None

    def take_part(self, play: Play | None) -> None:
        """With no play, only the facts are read."""
        if self._ending or (play and play not in self._plays):
            return
        with self._contained():
            run = self._run = self._run or self._connect()
            if play:
                run.play(play, is_last=play is self._plays[-1])
            if play is None or play is self._plays[-1]:
                self._ending = run.outcome() if play else self._facts_outcome()
        if self._ending:
            self._leave()
        else:
            self._progress.activity(self.name, "")

    def _connect(self) -> BoardRun:
        fleet = self._fleet
        if fleet.halt.reason:
            raise BoardStops("not_attempted", f"the rollout was halted: {fleet.halt.reason}")
        self._progress.activity(self.name, "connecting")
        access, doing = self._access, partial(self._progress.activity, self.name)
        connection = self._connection = Connection(self._connector, access.target, access.privilege, doing)
        writer = Writer(
            connection, fleet.run_id, partial(self._progress.transfer, self.name), self._rebooting
        )
        facts = gather(connection.reader(), connection.greeting.is_root)
        board = Board(self.name, self.report, self._progress, connection, writer, facts)
        return BoardRun(fleet.project, board, fleet.halt)

    def _rebooting(self) -> None:
        self.report.reboots += 1
        self._progress.activity(self.name, "rebooting")

    def _facts_outcome(self) -> BoardStops:
        error = next((finding for finding in self.report.findings if finding.severity == "error"), None)
        return BoardStops("failed", error.message, error.remedy) if error else BoardStops("ok", "")

    def _leave(self) -> None:
        assert self._ending
        if self._run and self._ending.status != "unreachable":
            with self._contained():
                self._run.wind_up()
        if self._connection:
            self._connection.close()
        ending = self._ending
        self.report.status, self.report.message, self.report.remedy = (
            ending.status,
            ending.message,
            ending.remedy,
        )
        self._progress.board_finished(self.name, self.report)

    @contextmanager
    def _contained(self) -> Iterator[None]:
        try:
            yield
        except BoardStops as stop:
            self._end(stop)
        except Unreachable as error:
            self._end(BoardStops("unreachable", error.message, error.remedy))
        except JetprovError as error:
            self._end(BoardStops("failed", str(error).removesuffix(error.remedy).strip(), error.remedy))
        except Exception as error:
            self._end(
                BoardStops("failed", f"jetprov itself failed: {error!r}", "Please report this as a bug.")
            )

    def _end(self, stop: BoardStops) -> None:
        """Trouble while winding up does not hide the failure that came before it."""
        if self._ending and self._ending.status in ("failed", "rolled_back"):
            self.report.note(Finding("after-the-failure", "error", stop.message, stop.remedy))
        else:
            self._ending = stop
