"""The signal that all boards read before each change."""


class Halt:
    def __init__(self) -> None:
        self.reason: str | None = None

    def call(self, reason: str) -> None:
        """The first reason stands."""
        self.reason = self.reason or reason
