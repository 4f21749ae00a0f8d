"""The handle that modules observe through. It cannot write."""

import errno
from collections.abc import Sequence
from typing import Any, Generic, Protocol, TypeVar

from jetprov.errors import JetprovError, Unreadable, UnreadableOutput
from jetprov.remote.hide_secrets import discreet
from jetprov.remote.reads import QUICK_SECONDS, Read
from jetprov.remote.session import Answer, Request

T = TypeVar("T")


class Exchange(Protocol):
    def __call__(self, requests: Sequence[Request], /) -> list[Answer]: ...


def addressed(request: Request, user: str | None) -> Request:
    """The request with its deadline and its user filled in."""
    return {"timeout": QUICK_SECONDS, **discreet(request), "user": request.get("user") or user}


def refusal(answer: Answer) -> JetprovError:
    denied = answer.get("errno") in (errno.EACCES, errno.EPERM)
    remedy = "If this needs root, add 'become: true'." if denied else str(answer.get("remedy", ""))
    return Unreadable(str(answer["error"]), remedy)


class Reply(Generic[T]):
    """The answer to a read. Looking at it sends every read asked so far, in one batch."""

    def __init__(self, reader: "Reader", read: Read[T]) -> None:
        self.read = read
        self.answer: Answer | None = None
        self._reader = reader

    @property
    def value(self) -> T:
        if self.answer is None:
            self._reader.flush()
        assert self.answer is not None
        if "error" in self.answer:
            raise refusal(self.answer)
        try:
            return self.read.parse(self.answer["value"])
        except (KeyError, TypeError, ValueError):
            raise UnreadableOutput(f"the board's answer to {self.read}", str(self.answer)) from None


class Reader:
    def __init__(self, exchange: Exchange, user: str | None) -> None:
        self._exchange = exchange
        self._user = user
        self._unsent: list[Reply[Any]] = []

    def ask(self, read: Read[T]) -> Reply[T]:
        reply = Reply(self, read)
        self._unsent.append(reply)
        return reply

    def get(self, read: Read[T]) -> T:
        return self.ask(read).value

    def flush(self) -> None:
        replies, self._unsent = self._unsent, []
        answers = self._exchange([addressed(reply.read.request(), self._user) for reply in replies])
        for reply, answer in zip(replies, answers, strict=True):
            reply.answer = answer
