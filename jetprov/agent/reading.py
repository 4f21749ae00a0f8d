"""Verbs that look at files. An absent file is an answer (None); an unreadable one is an error."""

import base64
import glob
import hashlib
import os
import stat
from typing import Any, Dict, Iterator, Optional

from . import digests, paths
from .accounts import path_of
from .common import Refusal, Request, portable

_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}
ABSENT = (FileNotFoundError, NotADirectoryError)


def chunks_of(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from iter(lambda: file.read(1 << 20), b"")


def checksum(path: str, algorithm: str = "sha256", length: Optional[int] = None) -> str:
    """Of the first `length` bytes, if the file has grown beyond that."""
    if algorithm == "sha256" and length in (None, os.path.getsize(path)):
        return digests.sha256(path)
    digest, done = hashlib.new(algorithm), 0
    for chunk in chunks_of(path):
        digest.update(chunk if length is None else chunk[: max(length - done, 0)])
        done += len(chunk)
    return digest.hexdigest()


def describe(path: str, follow: bool = False, digest: bool = False) -> Optional[Dict[str, Any]]:
    try:
        status = os.stat(path, follow_symlinks=follow)
    except ABSENT:
        return None
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), "special")
    return {
        "kind": kind,
        "mode": stat.S_IMODE(status.st_mode),
        "uid": status.st_uid,
        "gid": status.st_gid,
        "size": status.st_size,
        "target": portable(os.readlink(path)) if kind == "link" else None,
        "sha256": checksum(path) if digest and kind == "file" else None,
    }


def stat_path(request: Request) -> Optional[Dict[str, Any]]:
    return describe(path_of(request), request["follow"], request["digest"])


def resolve(request: Request) -> str:
    path = path_of(request)
    return portable(paths.real(path) if request.get("to_write") else os.path.realpath(path))


def read(request: Request) -> Optional[str]:
    try:
        with (
            paths.opened(path_of(request)) if request.get("to_write") else open(path_of(request), "rb")
        ) as file:
            content = file.read(request["limit"] + 1)
    except ABSENT:
        return None
    if len(content) > request["limit"]:
        raise Refusal(f"{request['path']} is larger than {request['limit']} bytes")
    return base64.b64encode(content).decode("ascii")


def read_piece(request: Request) -> str:
    with open(path_of(request), "rb") as file:
        file.seek(request["offset"])
        return base64.b64encode(file.read(request["length"])).decode("ascii")


def tree(request: Request) -> Dict[str, Any]:
    """Everything below a folder, by relative name. Links below it are listed, not followed."""
    root = path_of(request)
    found = {}
    folders = [root] if os.path.isdir(root) else []
    while folders:
        folder = folders.pop()
        for name in os.listdir(folder):
            path = os.path.join(folder, name)
            description = describe(path)
            if description:
                found[portable(os.path.relpath(path, root))] = description
                if description["kind"] == "directory":
                    folders.append(path)
    return found


def match(request: Request) -> Any:
    return sorted(portable(path) for path in glob.glob(path_of(request, "pattern")))
