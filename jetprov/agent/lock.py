"""One run at a time on a board. The lock ends with its holder, however that ends."""

import contextlib
import fcntl
import os
import signal
import time

from .common import Refusal, Request
from .journal import home


def _open() -> int:
    folder = "/run" if os.getuid() == 0 else home()
    os.makedirs(folder, exist_ok=True)
    return os.open(os.path.join(folder, "jetprov.lock"), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def _try(descriptor: int, holder: str) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    os.ftruncate(descriptor, 0)
    os.pwrite(descriptor, f"{os.getpid()} {holder}".encode(), 0)
    return True


def taken_by(holder: str) -> Refusal:
    return Refusal(
        f"another run is changing this board: {holder}",
        remedy="Run again when it has ended. If that run lost its connection, it keeps the board until its "
        "current task ends or times out.",
    )


def acquire(request: Request) -> None:
    descriptor = _open()
    # The agent of a run that has just ended may need a moment to go.
    deadline = time.monotonic() + request["patience"]
    while not _try(descriptor, request["holder"]):
        if time.monotonic() > deadline:
            holder = os.pread(descriptor, 1000, 0).decode("utf-8", "replace").partition(" ")[2]
            os.close(descriptor)
            raise taken_by(holder)
        time.sleep(0.1)
    # Runs as other users have lock files of their own, but all can open this folder.
    shared = os.open("/run", os.O_RDONLY)
    try:
        fcntl.flock(shared, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(shared)
        os.close(descriptor)
        raise taken_by("it runs as another user") from None


def is_held() -> bool:
    descriptor = _open()
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def seize(run: str, holder: str) -> None:
    """Ends the agent of `run` if it still holds the lock, as it does for a while on a dead link."""
    descriptor = _open()
    while not _try(descriptor, holder):
        pid, _, present = os.pread(descriptor, 1000, 0).decode("utf-8", "replace").partition(" ")
        if run in present:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        time.sleep(0.2)
