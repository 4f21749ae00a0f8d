"""Finds what uses the GPU: engines and libraries on the disk, and the services that have loaded CUDA."""

import base64
import collections
import contextlib
import glob
import json
import os
import pwd
import re
import time
from collections.abc import Iterator
from typing import Any

from jetprov.survey.gpu_probes.files import gpu_code

_ENGINE = re.compile(r".*\.(engine|plan|trt)$")
_LIBRARY = re.compile(r".*\.so(\.[0-9.]+)?$")
# NVIDIA builds these for the board, and they are most of the bytes.
_JETPACKS = re.compile(r"/usr/local/cuda|/usr/lib/[^/]+-linux-gnu/(tegra/|nvidia/|lib(cudnn|cublas|nvinfer))")
# The last holds the releases that a rollback returns to; `current` is searched by itself.
_PASSED_OVER = re.compile(
    r".*/(\.git|\.cache|node_modules|__pycache__)$|/opt/nvidia/nsight|/opt/jetprov/[^/]+/releases$"
)
_SEARCH_SECONDS = 30
_HEADER_BYTES, _KEY_AT, _KEY_BYTES, _INDEX_BYTES = 48, 28, 64, 1 << 20
# The rest of an environment may hold secrets.
_VARIABLES = re.compile(r"HOME|LD_LIBRARY_PATH|CUDA_CACHE_\w+|CUDA_FORCE_PTX_JIT")


def _start(path: str, size: int = -1) -> bytes:
    with open(path, "rb") as file:
        return file.read(size)


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


def _files(tops: "list[str]", gaps: "list[str]") -> "Iterator[str]":
    """It stays on each top's file system, since a network mount can hang."""
    deadline = time.monotonic() + _SEARCH_SECONDS
    for top in filter(os.path.isdir, tops):
        device = os.stat(top).st_dev
        for folder, folders, names in os.walk(top):
            if time.monotonic() > deadline:
                gaps.append(f"the search of {top} was given up after {_SEARCH_SECONDS} s")
                break
            folders[:] = [name for name in folders if _is_searched(os.path.join(folder, name), device)]
            yield from (os.path.join(folder, name) for name in names)


def _is_searched(folder: str, device: int) -> bool:
    try:
        return not _PASSED_OVER.match(folder) and os.lstat(folder).st_dev == device
    except OSError:
        return False


def _process(pid: str) -> "dict[str, Any] | None":
    """None unless it belongs to a service and has loaded the driver."""
    unit = re.search(rb"/system\.slice/(?:.*/)?([^/\n]+\.service)", _start(f"/proc/{pid}/cgroup"))
    if not unit or unit.group(1) in (b"docker.service", b"containerd.service"):
        return None
    loaded = set(map(os.fsdecode, re.findall(rb" r-xp .*? (/.*)", _start(f"/proc/{pid}/maps"))))
    if not any("/libcuda.so" in path for path in loaded):
        return None
    pairs = (os.fsdecode(pair).partition("=") for pair in _start(f"/proc/{pid}/environ").split(b"\0"))
    environment = {name: value for name, _, value in pairs if _VARIABLES.fullmatch(name)}
    status = dict(re.findall(rb"^(Uid|Gid|Groups):(.*)", _start(f"/proc/{pid}/status"), re.MULTILINE))
    uid, gid = (int(status[name].split()[1]) for name in (b"Uid", b"Gid"))
    home = environment.get("HOME")
    root = environment.get("CUDA_CACHE_PATH") or (home and home + "/.nv/ComputeCache")
    root = root and os.path.join(os.readlink(f"/proc/{pid}/cwd"), root)
    groups = [int(group) for group in status[b"Groups"].split()]
    user = str(uid)
    with contextlib.suppress(KeyError):
        user = pwd.getpwuid(uid).pw_name
    return {
        "unit": os.fsdecode(unit.group(1)),
        "user": user,
        "environment": environment,
        "loaded": sorted(loaded),
        "cache": _as_seen_by(pid, uid, gid, groups, root) if root else None,
    }


def _as_seen_by(pid: str, uid: int, gid: int, groups: "list[int]", root: str) -> Any:
    """A child takes the process's user and mounts, so that ProtectHome= and its like count."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.chroot(f"/proc/{pid}/root")
            os.setgroups(groups)
            os.setgid(gid)
            os.setuid(uid)
            with open(writing, "wb") as pipe:
                pipe.write(json.dumps(_cache(root)).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as answer:
        said = answer.read()
    os.waitpid(child, 0)
    if not said:
        # Raises for a process that has merely ended.
        os.stat(f"/proc/{pid}/root")
        raise ValueError(f"{root} could not be looked at as user {uid}")
    return json.loads(said.decode())


def _cache(root: str) -> "dict[str, Any]":
    nearest = index = root + "/index"
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    usable = os.access(nearest, os.R_OK | os.W_OK if nearest == index else os.W_OK | os.X_OK)
    starts = []
    for path in filter(os.path.isfile, glob.glob(glob.escape(root) + "/[0-9a-f]/[0-9a-f]/*")):
        with contextlib.suppress(OSError):
            starts.append(_encoded(_start(path, _KEY_AT + _KEY_BYTES)[_KEY_AT:]))
    return {
        "root": root,
        "unwritable": None if usable else nearest,
        "index": _encoded(_start(index, _INDEX_BYTES) if usable and os.path.isfile(index) else b""),
        "keys": collections.Counter(starts),
    }


def _services() -> "list[dict[str, Any]]":
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found.append(_process(pid))
    return [process for process in found if process]


def take(folders: "list[str]") -> "dict[str, Any]":
    gaps: list[str] = []
    services = _services() if os.getuid() == 0 else []
    libraries = {path for service in services for path in service["loaded"]}
    engines = {}
    for path in _files([*glob.glob("/opt/jetprov/*/current/"), *folders], gaps):
        if _ENGINE.match(path) and os.path.isfile(path) and os.access(path, os.R_OK):
            header = _encoded(_start(path, _HEADER_BYTES))
            engines[os.path.realpath(path)] = [header, os.path.getsize(path)]
        # Of NVIDIA's SDKs, only what a service has loaded is the board's business.
        elif _LIBRARY.match(path) and not path.startswith("/opt/nvidia/") and os.path.isfile(path):
            libraries.add(os.path.realpath(path))
    code = gpu_code([path for path in libraries if not _JETPACKS.match(path)])
    return {"engines": engines, "code": code, "services": services, "gaps": gaps}
