"""Verbs that tell all about one path in one answer."""

import base64
import contextlib
import grp
import os
import pwd
import re
import stat
from typing import Any, Callable, Dict, List, Optional

from . import paths
from .accounts import path_of
from .common import Refusal, Request, native, portable
from .editing import edited
from .reading import ABSENT, checksum, describe

_LARGEST_EDITED = 32 << 20
# Only `register` wants the SHA-1, which is not worth a second reading of a large file.
_LARGEST_WITH_SHA1 = 16 << 20


def _name(look_up: Callable[[int], Any], number: int) -> Optional[str]:
    try:
        return portable(look_up(number)[0])
    except KeyError:
        return None


def _owners(uid: int, gid: int) -> Dict[str, Optional[str]]:
    return {"owner": _name(pwd.getpwuid, uid), "group": _name(grp.getgrgid, gid)}


def identity(_: Request) -> Dict[str, int]:
    umask = os.umask(0o077)
    os.umask(umask)
    return {"uid": os.geteuid(), "gid": os.getegid(), "umask": umask}


def status(request: Request) -> Optional[Dict[str, Any]]:
    path = path_of(request)
    try:
        found = os.stat(path, follow_symlinks=request["follow"])
    except ABSENT:
        return None
    rights = {"readable": os.R_OK, "writeable": os.W_OK, "executable": os.X_OK}
    may = {name: os.access(path, right, effective_ids=True) for name, right in rights.items()}
    numbers = ("mode", "uid", "gid", "size", "ino", "dev", "nlink", "atime", "mtime", "ctime", "blocks")
    answer = {name: getattr(found, "st_" + name) for name in (*numbers, "blksize", "rdev")}
    answer.update(_owners(found.st_uid, found.st_gid), path=portable(path), **may)
    if stat.S_ISLNK(found.st_mode):
        answer.update(target=portable(os.readlink(path)), real_path=portable(os.path.realpath(path)))
    if request.get("algorithm") and stat.S_ISREG(found.st_mode) and may["readable"]:
        # It must fit the size, also of a log that is growing. Files in /proc and /sys have no blocks.
        answer["checksum"] = checksum(path, request["algorithm"], found.st_size if found.st_blocks else None)
    return answer


def listing(request: Request) -> Optional[List[Optional[Dict[str, Any]]]]:
    """The status of everything in a folder, as deep as asked. Unreadable folders in it are passed over."""
    root, found = path_of(request), []
    if not os.path.isdir(root):
        return None
    os.listdir(root)
    for parent, folders, files in os.walk(root):
        for name in sorted(folders + files):
            found.append(status({"path": portable(os.path.join(parent, name)), "follow": False}))
        level = 1 if parent == root else os.path.relpath(parent, root).count("/") + 2
        folders[:] = [] if level == request["depth"] else sorted(folders)
    return [one for one in found if one]


def _missing_folders(path: str) -> List[str]:
    folder = os.path.dirname(path)
    return [] if os.path.exists(folder) else [*_missing_folders(folder), portable(folder)]


def _edit(place: Optional[str], request: Request) -> Dict[str, Any]:
    content = b""
    if place:
        with open(os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            content = file.read(_LARGEST_EDITED + 1)
    if len(content) > _LARGEST_EDITED:
        raise Refusal(f"{request['path']} is too large to edit: the limit is {_LARGEST_EDITED >> 20} MiB")
    try:
        new, count = edited(content, request["edit"])
    except (re.error, IndexError, UnicodeError) as error:
        raise Refusal(f"cannot edit {request['path']}: {error}") from None
    return {"edited": None if new == content else base64.b64encode(new).decode("ascii"), "matches": count}


def locate(request: Request) -> Dict[str, Any]:
    """Where a write to the path would land, what is there, and what an edit would make of that."""
    path = path_of(request)
    if request.get("inside") and os.path.isdir(path):
        path = os.path.join(path, native(request["inside"]))
    if request.get("follow") and os.path.islink(path):
        path = paths.real(path)
    answer: Dict[str, Any] = {"path": portable(path)}
    with contextlib.suppress(FileNotFoundError), paths.pinned(path) as place:
        found = describe(place, digest=request.get("digest", False))
        if found:
            answer["found"] = dict(found, **_owners(found["uid"], found["gid"]))
        if found and found["sha256"] and found["size"] <= _LARGEST_WITH_SHA1 and "edit" not in request:
            answer["found"]["sha1"] = checksum(place, "sha1")
        if found and found["kind"] == "file" and "edit" in request:
            answer.update(_edit(place, request))
    if "found" not in answer:
        answer.update(_edit(None, request) if "edit" in request else {}, missing=_missing_folders(path))
    return answer
