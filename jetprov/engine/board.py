"""One connected board, with what the parts of the engine share about it."""

from dataclasses import dataclass

from jetprov.board.connection import Connection
from jetprov.board.writer import Writer
from jetprov.report.model import HostReport, HostStatus
from jetprov.report.progress import Progress
from jetprov.survey.facts import Facts


class BoardStops(Exception):
    """The board's run ends here. Not a JetprovError, which would only fail the task in hand."""

    def __init__(self, status: HostStatus, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.remedy = remedy


@dataclass
class Board:
    name: str
    report: HostReport
    progress: Progress
    connection: Connection
    writer: Writer
    facts: Facts

    def doing(self, activity: str) -> None:
        self.progress.activity(self.name, activity)

    def user_for(self, become: bool, become_user: str | None) -> str | None:
        """Whom the agent must act as. None is the agent's own user, which is root if anything needs root."""
        greeting = self.connection.greeting
        if become:
            return become_user
        return greeting.login if greeting.is_root else None
