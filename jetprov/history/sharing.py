"""A run's use of a server: it must be there at the start, and its loss halts the run."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jetprov.errors import JetprovError
from jetprov.history import outbox
from jetprov.history.baselines import NewBaseline
from jetprov.history.database import Location, locate
from jetprov.history.postgresql import Server
from jetprov.history.resume_state import ApplyNote
from jetprov.history.runs import PackedRun
from jetprov.history.verdicts import NewVerdicts

_RESULTS: tuple[type[outbox.Result], ...] = (ApplyNote, NewBaseline, NewVerdicts, PackedRun)
_SECONDS_BETWEEN_PINGS = 1


def open_state(folder: Path, url: str | None) -> Location:
    if isinstance(state := locate(folder, url), Server):
        connect(state)
    return state


def connect(server: Server) -> None:
    """Also stores what earlier runs could not. Raises Unavailable."""
    server.failure = None
    _ping(server)
    outbox.deliver(server, {one.kind: one for one in _RESULTS})


@contextmanager
def watching(server: Server, on_loss: Callable[[], None]) -> Iterator[None]:
    has_ended = threading.Event()

    def watch() -> None:
        with suppress(JetprovError):
            while not has_ended.wait(_SECONDS_BETWEEN_PINGS):
                _ping(server)

    server.on_failure = on_loss
    (thread := threading.Thread(target=watch, name="shared state", daemon=True)).start()
    try:
        yield
    finally:
        server.on_failure = lambda: None
        has_ended.set()
        thread.join()


def _ping(server: Server) -> None:
    with server.transaction(writes=False):
        pass
