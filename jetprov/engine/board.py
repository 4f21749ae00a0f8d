"""One connected board, with what the parts of the engine share about it."""

import getpass
import socket
from dataclasses import dataclass

from jetprov.errors import JetprovError
from jetprov.facts.gather import Facts, gather
from jetprov.findings import Finding
from jetprov.remote.connection import Connection
from jetprov.remote.journal import Journal
from jetprov.remote.writer import Writer
from jetprov.report.model import HostReport
from jetprov.report.progress import Progress
from jetprov.transport.link import Unreachable


@dataclass
class Board:
    name: str
    report: HostReport
    progress: Progress
    connection: Connection
    writer: Writer
    journal: Journal
    facts: Facts
    facts_are_stale: bool = False

    def doing(self, activity: str) -> None:
        self.progress.activity(self.name, activity)

    def user_for(self, become: bool, become_user: str | None) -> str | None:
        """Whom the agent must act as. None is the agent's own user, which is root if anything needs root."""
        greeting = self.connection.greeting
        if become:
            return become_user
        return greeting.login if greeting.is_root else None

    def take_lock(self) -> None:
        """Before any change."""
        self.connection.lock(f"run {self.journal.status.run} of {getpass.getuser()}@{socket.gethostname()}")
        self.facts_are_stale = True

    def save_status(self) -> None:
        """A full disk must stop neither an undo nor the end of a run."""
        try:
            self.journal.save_status()
        except Unreachable:
            raise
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
