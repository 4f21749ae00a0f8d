"""The errors that reach users as a message and a remedy, never as a traceback."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from jetprov.redaction import redact

_QUOTE_LIMIT = 600


class ReportedError(Exception):
    """Users see its message and its remedy."""

    def __init__(self, message: str, remedy: str = "") -> None:
        self.message = redact(message)
        self.remedy = redact(remedy)
        super().__init__(self.message)

    def __str__(self) -> str:
        return f"{self.message}\n{self.remedy}" if self.remedy else self.message


class JetprovError(ReportedError):
    """It fails the task, gate or command in hand. A lost board is not one of these."""


@dataclass(frozen=True)
class Origin:
    """Where a user wrote something. Lines and columns count from 1; 0 means that there is none."""

    source: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join([self.source, *(str(number) for number in (self.line, self.column) if number)])


class InputError(JetprovError):
    """A mistake in an inventory, a playbook or a flag."""

    def __init__(self, message: str, origin: Origin | None = None, remedy: str = "") -> None:
        super().__init__(message, remedy)
        self.origin = origin

    def __str__(self) -> str:
        return f"{self.origin}: {super().__str__()}" if self.origin else super().__str__()


class InputErrors(InputError):
    """Several mistakes at once, so that one run shows them all. It reads as the first of them."""

    def __init__(self, errors: Iterable[InputError]) -> None:
        self.errors = list({str(one): one for error in errors for one in each_error(error)}.values())
        first = self.errors[0]
        super().__init__(first.message, first.origin, first.remedy)

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class NotInstalled(JetprovError):
    """What a gate measures is not on the board, or not yet."""


class Unreadable(JetprovError):
    """A board did not give what was asked of it, so nothing is known about that."""


class UnreadableOutput(Unreadable):
    """A board said something that a parser does not understand."""

    def __init__(self, what: str, output: str) -> None:
        super().__init__(f"cannot understand {what}: {excerpt(output)!r}")


def each_error(error: InputError) -> list[InputError]:
    return error.errors if isinstance(error, InputErrors) else [error]


def excerpt(text: str) -> str:
    """Both ends of a long text, since programs put their verdict at either."""
    # Before the cut, which could leave half of a secret.
    text = redact(text).strip()
    if len(text) <= _QUOTE_LIMIT:
        return text
    return f"{text[: _QUOTE_LIMIT // 2]} [...] {text[-_QUOTE_LIMIT // 2 :]}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A remedy that names the closest choice, or lists them all when none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.7)
    # Two swapped letters are too much of a short word for difflib.
    close = close or [choice for choice in by_folded if sorted(choice) == sorted(word.casefold())]
    if close:
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {', '.join(sorted(by_folded.values()))}." if by_folded else ""
