"""A deadline for calls that have none of their own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], object]) -> threading.Thread:
    # A daemon, unlike an executor's worker, cannot hold up the exit while it waits on a dead link.
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def within(seconds: float, work: Callable[[], T]) -> T:
    """The result of `work`, or TimeoutError. Late work runs on until the caller closes what it waits for."""
    future: Future[T] = Future()
    in_background(lambda: settle(future, work))
    if not wait([future], seconds).done:
        raise TimeoutError
    return future.result()
