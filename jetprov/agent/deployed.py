"""The engines and libraries that jetprov has deployed on this board: their paths and their hashes."""

import glob
import hashlib
import os
from typing import Any, Dict, List

from . import records
from .accounts import actor
from .common import Request, native, portable
from .journal import ROOTS_HOME, USERS_HOME, load
from .reading import checksum

_RECORD = {"name": "deployed"}
_RELEASES = "/opt/jetprov/*/current"
_MOST = 300


def _listed() -> List[str]:
    return list((records.read(_RECORD) or {}).get("paths", []))


def add(request: Request) -> None:
    older = [path for path in _listed() if path not in request["paths"] and os.path.exists(native(path))]
    records.write(dict(_RECORD, record={"paths": (older + request["paths"])[-_MOST:]}))


def _files(path: str) -> List[str]:
    """Of a release folder, or the one file itself."""
    below = (os.path.join(parent, name) for parent, _, names in os.walk(path) for name in names)
    return sorted(filter(os.path.isfile, [path, *below]))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def read(request: Request) -> Dict[str, Any]:
    """`hashes` is left out while `stamp` is the request's. It is empty if the list is for root alone."""
    listed = paths = _listed()
    if os.getuid() and os.path.exists(ROOTS_HOME):
        return {"listed": listed, "stamp": ""}
    if os.environ.get("SUDO_USER"):
        login = actor({"user": os.environ["SUDO_USER"]})
        of_login = load(os.path.join(login.pw_dir, USERS_HOME, "records/deployed.json")) or {}
        paths = listed + of_login.get("paths", [])[:_MOST]
    files = {path: _files(path) for path in sorted({*map(native, paths), *glob.glob(_RELEASES)})}
    statuses = [(name, os.stat(name)) for names in files.values() for name in names]
    stamp = _digest([(name, one.st_ino, one.st_size, one.st_ctime_ns) for name, one in statuses])
    if stamp == request["stamp"]:
        return {"listed": listed, "stamp": stamp}
    hashes = {
        portable(path): checksum(path)[:12]
        if names == [path]
        else _digest([(portable(name[len(path) :]), checksum(name)) for name in names])
        for path, names in files.items()
        if names
    }
    return {"listed": listed, "stamp": stamp, "hashes": hashes}
