"""Keeping what a change is about to replace, and putting it back."""

import contextlib
import errno
import os
import shutil
import stat
import subprocess
from typing import Any, Dict, Iterator, List, Optional, Set

from . import paths
from .accounts import acting_as, actor, path_of
from .common import Refusal, Request, native, portable
from .reading import checksum, stat_path
from .writing import beside, delete, delete_leftovers, is_folder, sync_folder

_LARGEST_HASHED = 1 << 20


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
    """Hard links cost no space. jetprov replaces files, and `stamp` shows if someone else edits one."""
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
    taken: Request = {key: step[key] for key in ("with_contents", "intended", "regenerated") if key in step}
    return {
        **taken,
        "verb": "restore",
        "path": portable(path),
        "from": portable(keep_as) if existed else None,
    }


def path_in(step: Request) -> str:
    return portable(path_of(step))


def fingerprint(path: Optional[str]) -> Optional[Dict[str, Any]]:
    found = stat_path({"path": path, "follow": False, "digest": True}) if path else None
    # A folder's size follows what has been in it.
    return found and dict(found, size=0)


def inode(path: str) -> int:
    """Without the device's number, which may differ after a reboot."""
    return os.lstat(native(path)).st_ino


def stamp(path: str) -> List[Any]:
    """Changes when a file is edited. A large file is not read for that."""
    if os.path.islink(native(path)) or not os.path.isfile(native(path)):
        return []
    status = os.lstat(native(path))
    is_small = status.st_size <= _LARGEST_HASHED and os.access(native(path), os.R_OK)
    return [status.st_size, checksum(native(path)) if is_small else status.st_mtime_ns]


def listing(folder: str) -> Dict[str, List[int]]:
    """The size and time of each regular file below a folder. Python's byte code is nobody's work."""
    found = {}
    for parent, folders, names in os.walk(native(folder)) if is_folder(native(folder)) else ():
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(path)
                if stat.S_ISREG(status.st_mode):
                    found[portable(path)[len(folder) :]] = [status.st_size, status.st_mtime_ns]
    return found


def set_aside(path: str, keep_as: str) -> bool:
    """Keeps someone else's version before it is overwritten. Returns whether there was one."""
    if not os.path.lexists(native(path)):
        return False
    os.makedirs(os.path.dirname(os.path.dirname(keep_as)), mode=0o700, exist_ok=True)
    os.makedirs(os.path.dirname(keep_as), mode=0o700)
    with paths.pinned(native(path), follow=False) as place:
        _duplicate(place, keep_as, path)
    sync_folder(os.path.dirname(keep_as))
    return True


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
