"""Reaching a path so that no user can steer root's write elsewhere.

Folders are opened one by one and held by descriptor, so a link that is swapped in later leads nowhere.
"""

import contextlib
import errno
import os
import shlex
import stat
from typing import BinaryIO, Iterator, Optional, Tuple

from .common import Refusal, portable

# Some builds of Python 3.6 lack os.O_PATH. Linux has this value on Arm and x86 alike.
O_PATH = 0o10000000
_MOST_LINKS = 40

# A descriptor, or None for what does not exist, and the path without links.
_Place = Tuple[Optional[int], str]


class UnsafeLink(Refusal):
    pass


class _Walk(contextlib.ExitStack):
    def __init__(self, follow: bool) -> None:
        super().__init__()
        self._follow = follow
        self._links = 0

    def to(self, path: str, start: _Place = (None, "/")) -> _Place:
        place = (self._open("/", None), "/") if path.startswith("/") else start
        for name in filter(None, path.split("/")):
            place = self._step(place, name)
        return place

    def _open(self, name: str, folder: Optional[int]) -> Optional[int]:
        try:
            descriptor = os.open(name, O_PATH | os.O_NOFOLLOW, dir_fd=folder)
        except (FileNotFoundError, NotADirectoryError):
            return None
        self.callback(os.close, descriptor)
        return descriptor

    def _step(self, folder: _Place, name: str) -> _Place:
        path = os.path.normpath(os.path.join(folder[1], name))
        descriptor = None if folder[0] is None else self._open(name, folder[0])
        if descriptor is None or not stat.S_ISLNK(os.fstat(descriptor).st_mode):
            return descriptor, path
        if not self._follow:
            raise UnsafeLink(f"the folder {portable(path)} has been replaced by a link")
        self._links += 1
        if self._links > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        end = self.to(os.readlink("", dir_fd=descriptor), folder)
        owner = os.fstat(descriptor).st_uid
        if owner and os.geteuid() == 0 and (end[0] is None or os.fstat(end[0]).st_uid != owner):
            raise UnsafeLink(
                f"{portable(path)} is a user's link to {portable(end[1])}, which that user does not own, "
                "so root does not follow it; name the real path, or trust the link with: "
                f"sudo chown -h root {shlex.quote(portable(path))}"
            )
        return end


def _walked(walk: _Walk, path: str) -> _Place:
    try:
        return walk.to(path)
    except OSError as error:
        error.filename = path
        raise


def real(path: str) -> str:
    """Like realpath, but root follows a user's link only to what that user owns."""
    with _Walk(follow=True) as walk:
        return _walked(walk, path)[1]


def opened(path: str) -> BinaryIO:
    """For a file that is read to be written again: no user can have root copy another in its place."""
    with pinned(real(path), follow=False) as place:
        return open(os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def by_descriptor(descriptor: int) -> str:
    return f"/proc/self/fd/{descriptor}"


@contextlib.contextmanager
def pinned(path: str, follow: bool = True) -> Iterator[str]:
    """A name for `path` that stays in the same folder, whatever happens to the folders above it."""
    folder, name = os.path.split(path)
    with _Walk(follow) as walk:
        descriptor, _ = _walked(walk, folder)
        if descriptor is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        try:
            yield os.path.join(by_descriptor(descriptor), name or ".")
        except OSError as error:
            if error.filename is None or str(error.filename).startswith("/proc/self/fd/"):
                error.filename = path
            raise
