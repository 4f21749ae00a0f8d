"""What the modules that steer a run may do to one board's."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from jetprov.engine.board import Board
from jetprov.engine.project import prompts
from jetprov.engine.project.variables import Variables, facts_as_variables
from jetprov.engine.rollout.halt import Halt
from jetprov.findings import Finding
from jetprov.remote.connection import patiently
from jetprov.templating.scope import NotKnownYet
from jetprov.transport.link import HostKeyRefused

_LOCK_PATIENCE_SECONDS = 60


@dataclass
class RunControls:
    board: Board
    variables: Variables
    halt: Halt
    is_real: bool
    verbosity: int
    # The facts of the machine that the task is delegated to, if it is.
    facts_elsewhere: Callable[[], Mapping[str, object]] | None = None

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.is_real and not self.halt.interrupted and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))

    def ask(self, question: str, echo: bool) -> str:
        if not self.is_real:
            raise NotKnownYet("user_input")
        answer = prompts.ask(question, echo)
        if answer is None:
            self.board.report.note(
                Finding("not-asked", "warning", f"there is no terminal to ask: {question}")
            )
        return answer or ""

    def gather_facts(self) -> Mapping[str, object]:
        if self.facts_elsewhere:
            return self.facts_elsewhere()
        board = self.board
        board.refresh_facts(force=self.is_real)
        self.variables.learn(board.facts, board.connection.greeting)
        return facts_as_variables(board.facts, board.connection.greeting)

    def forget_facts(self) -> None:
        self.variables.found.clear()

    def reconnect(self) -> None:
        if self.is_real:
            self.board.connection.reconnect(_LOCK_PATIENCE_SECONDS)

    def await_return(self) -> None:
        """After a lost link that the playbook expects, as when a command reboots the board."""
        self.board.doing("waiting for it to come back")
        patiently(
            lambda: self.board.connection.reconnect(_LOCK_PATIENCE_SECONDS),
            self.board.writer.reboots.timeout,
            lambda error: isinstance(error, HostKeyRefused) or self.halt.interrupted,
        )
