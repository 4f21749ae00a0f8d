"""The exception that ends one board's run."""

from jetprov.report.model import HostStatus


class BoardStops(Exception):
    """The board's run ends here. Not a JetprovError, which would only fail the task in hand."""

    def __init__(self, status: HostStatus, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.remedy = remedy
