"""One connected board, with what the parts of the engine share about it."""

import getpass
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from jetprov.checks import boot
from jetprov.engine.record import RECORD, BoardRecord
from jetprov.errors import JetprovError
from jetprov.facts.gather import Facts, gather
from jetprov.findings import Finding
from jetprov.modules.build_context import BuildContext, Turns
from jetprov.remote.connection import Connection
from jetprov.remote.journal import Journal, ReadStatus, Status
from jetprov.remote.reader import Reader
from jetprov.remote.session import Request
from jetprov.remote.writer import Writer
from jetprov.report.model import HostReport
from jetprov.report.progress import Progress

HIDDEN = "the cause is hidden by no_log"


@dataclass
class Board:
    name: str
    report: HostReport
    progress: Progress
    connection: Connection
    writer: Writer
    journal: Journal
    facts: Facts
    # What earlier runs had left when it was connected.
    earlier: Status | None
    record: BoardRecord
    # Its module and L4T release before this run's changes. Canaries of one family go one at a time.
    family: str
    facts_are_stale: bool = False
    # A task with `no_log` has changed it, so a line of its boot files may hold a secret.
    has_hidden_change: bool = False
    # This run's changes are to be measured and rolled back. They neither pass nor take blame.
    is_experiment: bool = False

    def doing(self, activity: str) -> None:
        self.progress.activity(self.name, activity)

    def user_for(self, become: bool, become_user: str | None) -> str | None:
        """Whom the agent must act as. None is the agent's own user, which is root if anything needs root."""
        greeting = self.connection.greeting
        if become:
            return become_user
        return greeting.login if greeting.is_root else None

    def locking_reader(self) -> Reader:
        """Its reads travel with the request for the lock, and are answered once that is held."""
        holder = f"run {self.journal.status.run} of {getpass.getuser()}@{socket.gethostname()}"
        return self.connection.locking_reader(holder)

    def build_context(self, user: str | None, turns: Turns) -> BuildContext:
        return BuildContext(
            self.connection.reader(user),
            lambda steps: self.writer.perform(steps, user).outcomes,
            self.doing,
            turns,
        )

    def save_status(self, also: Sequence[Request] = ()) -> None:
        with self._only_warning():
            self.journal.save_status(also)

    def save_record(self, requests: Sequence[Request]) -> None:
        with self._only_warning():
            for request in requests:
                self.connection.call(request)

    @contextmanager
    def _only_warning(self) -> Iterator[None]:
        """A full disk must stop neither an undo nor the end of a run."""
        try:
            yield
        except JetprovError as error:
            self.report.note(Finding("journal-not-written", "warning", error.message))

    def refresh_facts(self, *, force: bool = False) -> None:
        if self.facts_are_stale or force:
            self.report.findings = [
                found for found in self.report.findings if found not in self.facts.findings
            ]
            self.facts = gather(
                self.connection.overlapping_reader(), self.connection.greeting.is_root, for_templates=True
            )
            self.facts_are_stale = False
            self.publish_facts()

    def publish_facts(self, *, in_full: bool = False) -> None:
        """That only root can read the clocks is no news to someone who runs a playbook without root."""
        self.report.facts = self.facts.as_dict()
        for finding in self.facts.findings:
            if in_full or finding.rule != "needs-root":
                self.report.note(finding)


def open_board(
    name: str,
    connection: Connection,
    report: HostReport,
    progress: Progress,
    run_id: str,
    *,
    checks_boot: bool,
    also_ask: Callable[[Reader], None] = lambda _: None,
) -> Board:
    """Reads all that a run needs to begin, in the round trip of the facts."""

    def rebooting() -> None:
        report.reboots += 1
        progress.activity(name, "rebooting")

    def boot_problem() -> str:
        problems = boot.ask(connection.reader())().problems if checks_boot else []
        why = HIDDEN if board.has_hidden_change else "; ".join(problems)
        return f"the board might not boot again: {why}" if problems else ""

    writer = Writer(connection, partial(progress.transfer, name), rebooting, boot_problem)
    reader = connection.overlapping_reader()
    earlier, record = reader.ask(ReadStatus()), reader.ask(RECORD)
    also_ask(reader)
    facts = gather(reader, connection.greeting.is_root, for_templates=True)
    family = family_of(facts)
    journal = Journal(connection, writer, run_id)
    board = Board(
        name, report, progress, connection, writer, journal, facts, earlier.value, record.value, family
    )
    return board


def family_of(facts: Facts) -> str:
    return f"{facts.jetson.part_number} {facts.jetson.l4t}" if facts.jetson else ""
