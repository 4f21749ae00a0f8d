"""Verbs that change files. Each builds aside, syncs and renames, since boards lose power mid-write."""

import contextlib
import glob
import hashlib
import os
import shutil
import stat
from typing import Callable, Iterable, Iterator

from .accounts import path_of
from .common import Refusal, Request, native
from .paths import O_PATH, by_descriptor, pinned
from .reading import chunks_of


def sync_folder(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def delete(path: str) -> None:
    if is_folder(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def delete_leftovers(folder: str) -> None:
    """What `replacing` was building when the power went."""
    for path in glob.glob(os.path.join(glob.escape(folder), ".jetprov-" + "[0-9a-f]" * 16)):
        delete(path)


def beside(path: str) -> str:
    """A name that nobody can guess."""
    return os.path.join(os.path.dirname(path), ".jetprov-" + os.urandom(8).hex())


@contextlib.contextmanager
def replacing(path: str, sync: bool = True) -> Iterator[str]:
    """A free name beside `path`. Whatever is built there takes the place of `path` in one step."""
    with pinned(path) as place:
        aside = beside(place)
        try:
            yield aside
            os.rename(aside, place)
            if sync:
                sync_folder(os.path.dirname(place))
        finally:
            delete(aside)


def _set_attributes(descriptor: int, request: Request) -> None:
    status, opened = os.fstat(descriptor), by_descriptor(descriptor)
    if stat.S_ISLNK(status.st_mode) != request.get("of_link", False):
        raise Refusal(f"{request['path']} has been replaced by a link, or its link by something else")
    uid, gid = (-1 if request.get(key) is None else request[key] for key in ("uid", "gid"))
    for key, ids, had in (("uid", (uid, -1), status.st_uid), ("gid", (-1, gid), status.st_gid)):
        if request.get(key) not in (None, had):
            try:
                os.chown(opened, *ids)
            except PermissionError:
                if key not in request.get("inherited", ()):
                    raise
    # After the owner, because changing that clears the set-id bits.
    if request.get("mode") is not None:
        os.chmod(opened, request["mode"])


def _inherit_extras(old: str, descriptor: int, request: Request) -> None:
    """The access list and the user's notes, unless the new file is for another owner or for fewer eyes."""
    with contextlib.suppress(OSError):
        status = os.lstat(old)
        if request.get("uid") != status.st_uid or stat.S_IMODE(status.st_mode) & ~(request.get("mode") or 0):
            return
        for name in os.listxattr(old, follow_symlinks=False):
            if name.startswith(("user.", "system.posix_acl_")):
                os.setxattr(descriptor, name, os.getxattr(old, name, follow_symlinks=False))


@contextlib.contextmanager
def _held(request: Request) -> Iterator[int]:
    with pinned(path_of(request)) as place:
        # O_PATH, since really opening a serial port or a watchdog sets it going.
        descriptor = os.open(place, O_PATH | os.O_NOFOLLOW)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def write(request: Request, chunks: Iterable[bytes], on_open: Callable[[int], None] = lambda _: None) -> None:
    path = path_of(request)
    if "source" in request:
        chunks = chunks_of(path_of(request, "source"))
    digest = hashlib.sha256()
    # A file that is to be private must not be readable while it arrives.
    initial_mode = 0o666 if request.get("mode") is None else 0o600
    with replacing(path, sync=not request.get("more_follow")) as aside:
        descriptor = os.open(aside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, initial_mode)
        with open(descriptor, "wb") as file:
            on_open(descriptor)
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
            file.flush()
            if request.get("sha256") not in (None, digest.hexdigest()):
                raise Refusal(f"the source of {request['path']} changed while it was being sent")
            _inherit_extras(os.path.join(os.path.dirname(aside), os.path.basename(path)), descriptor, request)
            _set_attributes(descriptor, request)
            os.fsync(descriptor)


def set_attributes(request: Request) -> None:
    with _held(request) as descriptor:
        _set_attributes(descriptor, request)


def make_folder(request: Request) -> None:
    with pinned(path_of(request)) as place:
        os.mkdir(place, 0o777 if request.get("mode") is None else stat.S_IRWXU)
        set_attributes(request)
        sync_folder(os.path.dirname(place))


def link(request: Request) -> None:
    with replacing(path_of(request)) as aside:
        if request.get("hard"):
            with pinned(path_of(request, "target")) as source:
                os.link(source, aside, follow_symlinks=False)
        else:
            os.symlink(native(request["target"]), aside)


def remove(request: Request) -> None:
    path = path_of(request)
    if os.path.lexists(path):
        with pinned(path) as place:
            delete(place)
            sync_folder(os.path.dirname(place))


def touch(request: Request) -> None:
    times = request.get("times")
    with pinned(path_of(request)) as place:
        os.utime(place, times and tuple(times), follow_symlinks=False)
