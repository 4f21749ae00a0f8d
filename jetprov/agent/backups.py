"""Keeping what a change is about to replace, and putting it back."""

import contextlib
import errno
import os
import shutil
import subprocess
from typing import Any, Dict, Iterator, Optional, Set

from . import paths
from .accounts import acting_as, actor, path_of
from .common import Refusal, Request, native, portable
from .reading import stat_path
from .writing import beside, delete, delete_leftovers, is_folder, sync_folder


def _require_room(source: str, folder: str, shown: str) -> None:
    """A large disk's contents must not fill the small one that the system runs from."""
    files = [os.path.join(parent, name) for parent, _, names in os.walk(source) for name in names]
    size = sum(os.lstat(path).st_size for path in files or [source])
    if size > shutil.disk_usage(folder).free / 2:
        raise Refusal(
            f"{shown} is on another file system, and a copy of its {size >> 20} MiB for the undo would take "
            "over half of the space that is left for it; remove it with a command instead"
        )


@contextlib.contextmanager
def _out_of_reach(path: str) -> Iterator[str]:
    """A name in a private folder, where no user can meddle with what cp builds. It then becomes `path`."""
    room = beside(path)
    os.mkdir(room, 0o700)
    descriptor = os.open(room, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    copy = os.path.join(paths.by_descriptor(descriptor), "copy")
    try:
        # In case another folder was swapped in. Some file systems have neither owners nor modes.
        with contextlib.suppress(PermissionError):
            os.fchown(descriptor, os.geteuid(), -1)
            os.fchmod(descriptor, 0o700)
        if os.listdir(descriptor):
            raise Refusal("a temporary folder was replaced while it was in use")
        yield copy
        os.rename(copy, path)
    finally:
        os.close(descriptor)
        delete(room)


def _cp(option: str, *ends: str) -> "subprocess.CompletedProcess[bytes]":
    held = [int(path.split("/")[4]) for path in ends if path.startswith("/proc/self/fd/")]
    return subprocess.run(["cp", option, "--", *ends], stderr=subprocess.PIPE, pass_fds=held)


def _duplicate(source: str, copy: str, shown: str) -> None:
    """Hard links cost no space, and are safe because changes replace files and never edit them."""
    if not is_folder(source):
        with contextlib.suppress(OSError):
            os.link(source, copy, follow_symlinks=False)
            return
    with _out_of_reach(copy) as private:
        if is_folder(source) and _cp("-al", source, private).returncode == 0:
            return
        delete(private)
        _require_room(source, os.path.dirname(copy), shown)
        done = _cp("-a", source, private)
        if done.returncode:
            raise Refusal(f"cannot copy {shown}: {done.stderr.decode('utf-8', 'replace').strip()}")
    os.sync()


def _real_folder(step: Request) -> str:
    folder = os.path.dirname(path_of(step))
    try:
        return paths.real(folder)
    except paths.UnsafeLink:
        # A change that is made as a user may go wherever that user can write.
        with acting_as(actor(step)):
            folder = existing = paths.real(folder)
            while not os.path.exists(existing):
                existing = os.path.dirname(existing)
            if os.access(existing, os.W_OK, effective_ids=True):
                return folder
        raise


def take(step: Request, keep_as: str) -> Request:
    """Turn "restore this path" into a step that needs nothing but the journal."""
    path = os.path.join(_real_folder(step), os.path.basename(path_of(step)))
    existed = os.path.lexists(path)
    if existed:
        with paths.pinned(path, follow=False) as place:
            _duplicate(place, keep_as, portable(path))
    return {
        "verb": "restore",
        "path": portable(path),
        "from": portable(keep_as) if existed else None,
        "with_contents": step["with_contents"],
        "intended": step["intended"],
    }


def fingerprint(path: str) -> Optional[Dict[str, Any]]:
    found = stat_path({"path": path, "follow": False, "digest": True})
    # A folder's size follows what has been in it.
    return found and dict(found, size=0)


def is_foreign(step: Request) -> bool:
    """Whether a file that a change was about to write holds neither its old content nor its new one."""
    found = fingerprint(step["path"]) if step.get("intended") else None
    saved = fingerprint(step["from"]) if found and step["from"] else None
    return bool(found and found["sha256"] not in (None, step["intended"], saved and saved["sha256"]))


def _put_back(saved: str, place: str, shown: str) -> None:
    aside = beside(place)
    try:
        _duplicate(saved, aside, shown)
        if is_folder(saved) or is_folder(place):
            delete(place)
        os.rename(aside, place)
    finally:
        delete(aside)


def restore(step: Request, swept: Optional[Set[str]] = None) -> Optional[str]:
    """Returns a note when something had to stay. `swept` are the folders that have no leftovers by now."""
    path, swept = native(step["path"]), set() if swept is None else swept
    if not step["from"] and not os.path.isdir(os.path.dirname(path)):
        return None
    with paths.pinned(path, follow=False) as place:
        if os.path.dirname(path) not in swept:
            delete_leftovers(os.path.dirname(place))
            swept.add(os.path.dirname(path))
        if step["from"]:
            _put_back(native(step["from"]), place, step["path"])
        elif is_folder(place) and not step["with_contents"]:
            try:
                os.rmdir(place)
            except OSError as error:
                if error.errno != errno.ENOTEMPTY:
                    raise
                return f"{step['path']} was kept: something else has put files in it"
        else:
            delete(place)
        sync_folder(os.path.dirname(place))
    return None
