"""Large files that go on from where a lost link left them.

While one arrives it has a second name, its hash, in a folder of the agent's. That name outlasts a cut and
the undo of the half-made change, and goes when a batch of writes has come to its end.
"""

import contextlib
import fcntl
import os
from typing import Any, BinaryIO, Dict, Iterable, Iterator, List

from . import deltas, digests, writing
from .common import Refusal, Request
from .journal import home
from .paths import O_PATH, by_descriptor

# Python names it from 3.10 on.
_SET_PIPE_SIZE = 1031
_PIPE_BYTES = 1 << 20
_BYTES_BETWEEN_WRITE_OUTS = 8 << 20

# The files of the batch in hand.
_arrivals: List[int] = []


def _folder() -> str:
    """The number is the format's: each file is the start of the content whose SHA-256 is its name."""
    return os.path.join(home(), "incoming-1")


@contextlib.contextmanager
def _as_the_agent() -> Iterator[None]:
    actor = os.geteuid()
    os.seteuid(os.getuid())
    try:
        yield
    finally:
        os.seteuid(actor)


def held(request: Request) -> Dict[str, Any]:
    """The size and hash of what has arrived of each wanted file, and the pieces of the old files.

    Parts of other files are thrown away.
    """
    found = {}
    for name in os.listdir(_folder()) if os.path.isdir(_folder()) else []:
        path = os.path.join(_folder(), name)
        if name in request["wanted"]:
            found[name] = [os.path.getsize(path), digests.sha256(path)]
        else:
            os.unlink(path)
    return {"arrived": found, "bases": [deltas.describe(basis) for basis in request["bases"]]}


def _resumed(start: BinaryIO, size: int, rest: Iterable[bytes]) -> Iterator[bytes]:
    with start:
        yield from iter(lambda: start.read(min(1 << 18, size - start.tell())), b"")
    yield from rest


def _written_out_meanwhile(chunks: Iterable[bytes], opened: List[int]) -> Iterator[bytes]:
    """The disk works while the link does, so that the sync at the end has little left to wait for."""
    start = end = 0
    for chunk in chunks:
        yield chunk
        end += len(chunk)
        if end - start >= _BYTES_BETWEEN_WRITE_OUTS:
            # For pages that are still dirty, this only starts their writing.
            os.posix_fadvise(opened[0], start, end - start, os.POSIX_FADV_DONTNEED)
            start = end


def write(request: Request, chunks: Iterable[bytes]) -> None:
    name = os.path.join(_folder(), request["sha256"])
    opened: List[int] = []

    def give_second_name(descriptor: int) -> None:
        opened.append(descriptor)
        # On another file system there can be none, and a cut transfer starts again.
        with _as_the_agent():
            _arrivals.append(os.open(by_descriptor(descriptor), O_PATH))
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                os.makedirs(_folder(), mode=0o700, exist_ok=True)
                writing.delete(name)
                # Python follows the link in /proc only when it is given a folder's descriptor.
                folder = os.open(_folder(), O_PATH)
                stack.callback(os.close, folder)
                os.link(by_descriptor(descriptor), request["sha256"], dst_dir_fd=folder)

    if "parts" in request:
        chunks = deltas.rebuilt(request, chunks)
    if request["resume_at"]:
        with _as_the_agent():
            chunks = _resumed(open(name, "rb"), request["resume_at"], chunks)  # noqa: SIM115
    # Fewer and larger reads, if the channel is a pipe.
    with contextlib.suppress(OSError):
        fcntl.fcntl(0, _SET_PIPE_SIZE, _PIPE_BYTES)
    try:
        writing.write(request, _written_out_meanwhile(chunks, opened), give_second_name)
    except Refusal as refusal:
        refusal.details["basis_changed"] = "parts" in request
        raise
    digests.remember(_arrivals[-1], request["sha256"])


def release() -> None:
    if _arrivals:
        # Losing a name moves a file's ctime.
        known = [digests.recall(descriptor) for descriptor in _arrivals]
        with contextlib.suppress(OSError):
            writing.delete(_folder())
        for digest in reversed(known):
            descriptor = _arrivals.pop()
            if digest:
                digests.remember(descriptor, digest)
            os.close(descriptor)
