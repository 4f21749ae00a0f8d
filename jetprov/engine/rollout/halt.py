"""The signal that all boards read before each change."""


class Halt:
    def __init__(self) -> None:
        self.reason: str | None = None
        self.interrupted = False

    def interrupt(self) -> None:
        self.interrupted = True
        self.call("it was interrupted")

    def call(self, reason: str) -> None:
        """The first reason stands."""
        self.reason = self.reason or reason
