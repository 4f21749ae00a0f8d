"""The built-in checks of one board: its state before the first change, and each later verdict."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from jetprov.checks import boot, services
from jetprov.checks.contract import CHECKS, Verdict
from jetprov.engine.board import HIDDEN, Board
from jetprov.facts.systemd import systemctl
from jetprov.findings import Finding
from jetprov.redaction import redact
from jetprov.remote.reader import Reader
from jetprov.report.model import CheckReport


class Checks:
    def __init__(self, board: Board, skipped: Collection[str], login: Callable[[], Verdict]) -> None:
        # The controller is no board, and a playbook may do with it what it likes.
        is_local = board.connection.target.local
        self.names = [name for name in CHECKS if name not in skipped and not is_local]
        # What tasks have stopped on purpose.
        self.stopped: set[str] = set()
        self._board = board
        self._login = login
        self._services = services.State()
        self._boot = boot.State()
        # The report keeps the verdict that stopped the board, whatever comes after it.
        self._final: set[str] = set()

    @property
    def readings(self) -> dict[str, Any]:
        """For the board's record, so that a later run can judge what this one leaves unmeasured."""
        return {"services": self._services.model_dump(), "boot": self._boot.model_dump()}

    def ask(self, reader: Reader) -> Callable[[], None]:
        """Queues the reads that later verdicts compare with. Call the result to take the answers."""
        units = services.ask(reader) if "services" in self.names else services.State
        files = boot.ask(reader) if "boot" in self.names else boot.State

        def take() -> None:
            self._services, self._boot = units(), files()
            for problem in (*self._services.problems, *self._boot.problems):
                self._board.report.note(Finding("found-before", "warning", f"before this run: {problem}"))

        return take

    def recall(self, readings: Mapping[str, Any]) -> None:
        """Compares with what an earlier run read before its changes."""
        if readings:
            self._services = services.State.model_validate(readings["services"])
            self._boot = boot.State.model_validate(readings["boot"])

    def failures(self, names: Collection[str], *, reported: bool = True) -> dict[str, Verdict]:
        verdicts = {name: self._judge(name) for name in self.names if name in names}
        for name, verdict in verdicts.items() if reported else ():
            self.report(name, verdict)
        return {name: verdict for name, verdict in verdicts.items() if verdict.status != "passed"}

    def report(self, name: str, verdict: Verdict, *, is_final: bool = False) -> None:
        if name not in self._final:
            shown = {one.name: one for one in self._board.report.checks}
            shown[name] = CheckReport(name=name, status=verdict.status, message=redact(verdict.message))
            self._board.report.checks = list(shown.values())
        self._final |= {name} if is_final else set()

    @contextmanager
    def reviving(self) -> Iterator[None]:
        """Surrounds an undo. systemd would refuse to start a unit that has started too often."""
        if "services" not in self.names or not self._board.connection.greeting.is_root:
            yield
            return
        before, now = self._services, services.ask(self._board.connection.reader())()
        started = {
            name: one
            for name, one in now.running.items()
            if name not in before.running or one.started != before.running[name].started
        }
        # A unit in a crash loop is running for part of the time.
        crashed = [*now.broken, *(name for name, one in started.items() if one.restarts)]
        self._on_units("reset-failed", [*crashed, *started])
        yield
        self._on_units("reset-failed", crashed)
        self._on_units("restart", [name for name in crashed if name in before.running])

    def _on_units(self, verb: str, names: Collection[str]) -> None:
        """Units that were broken before the run are left as they are."""
        units = {name for name in names if name.endswith(".service") and name not in self._services.broken}
        if units:
            self._board.writer.perform([systemctl(verb, "--", *sorted(units), check=False)])

    def _judge(self, name: str) -> Verdict:
        if name == "login":
            return self._login()
        reader = self._board.connection.reader()
        if name == "boot":
            verdict = boot.judge(reader, self._boot)
            is_hidden = self._board.has_hidden_change and verdict.status != "passed"
            return Verdict(verdict.status, HIDDEN) if is_hidden else verdict
        self._board.doing("checking its services")
        return services.judge(reader, self._services, stopped=self.stopped, sleep=time.sleep)
