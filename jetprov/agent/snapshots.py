"""Keeping what a change is about to replace, and putting it back."""

import errno
import os
import shutil
import subprocess
from typing import Any, Dict, Optional

from .accounts import path_of
from .common import Refusal, Request, native, portable
from .reading import stat_path
from .writing import delete, delete_leftovers, is_folder, replacing, sync_folder


def _require_room(source: str, folder: str) -> None:
    """A large disk's contents must not fill the small one that the system runs from."""
    files = [os.path.join(parent, name) for parent, _, names in os.walk(source) for name in names]
    size = sum(os.lstat(path).st_size for path in files or [source])
    if size > shutil.disk_usage(folder).free / 2:
        raise Refusal(
            f"{portable(source)} is on another file system, and a copy of its {size >> 20} MiB for the undo "
            f"would take over half of the space left in {portable(folder)}; remove it with a command instead"
        )


def _duplicate(source: str, copy: str) -> None:
    """Hard links cost no space, and are safe because changes replace files and never edit them."""
    if not is_folder(source):
        try:
            os.link(source, copy, follow_symlinks=False)
            return
        except OSError:
            pass
    elif subprocess.call(["cp", "-al", "--", source, copy], stderr=subprocess.DEVNULL) == 0:
        return
    delete(copy)
    _require_room(source, os.path.dirname(copy))
    done = subprocess.run(["cp", "-a", "--", source, copy], stderr=subprocess.PIPE)
    if done.returncode:
        delete(copy)
        raise Refusal(f"cannot copy {portable(source)}: {done.stderr.decode('utf-8', 'replace').strip()}")
    os.sync()


def _pinned(path: str) -> str:
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def take(step: Request, keep_as: str) -> Request:
    """Turn "restore this path" into a step that needs nothing but the journal."""
    path = _pinned(path_of(step))
    existed = os.path.lexists(path)
    if existed:
        _duplicate(path, keep_as)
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


def restore(step: Request) -> Optional[str]:
    """Returns a note when something had to stay."""
    path = native(step["path"])
    if _pinned(path) != path:
        raise Refusal(f"a folder above {step['path']} has been replaced by a link")
    delete_leftovers(os.path.dirname(path))
    if step["from"]:
        saved = native(step["from"])
        with replacing(path) as aside:
            _duplicate(saved, aside)
            if is_folder(saved) or is_folder(path):
                delete(path)
    elif os.path.lexists(path):
        if is_folder(path) and not step["with_contents"]:
            try:
                os.rmdir(path)
            except OSError as error:
                if error.errno != errno.ENOTEMPTY:
                    raise
                return f"{step['path']} was kept: something else has put files in it"
        delete(path)
        sync_folder(os.path.dirname(path))
    return None
