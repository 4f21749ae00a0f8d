"""The services that use CUDA, each with its ComputeCache as it sees it. Only root can look."""

import base64
import collections
import contextlib
import glob
import json
import os
import pwd
import re
import subprocess
from collections.abc import Iterator
from typing import Any

_KEY_AT, _KEY_BYTES, _INDEX_BYTES = 28, 64, 1 << 20
# The rest of an environment may hold secrets.
_VARIABLES = re.compile(r"HOME|LD_LIBRARY_PATH|CUDA_CACHE_\w+|CUDA_FORCE_PTX_JIT")
_ASSIGNMENT = re.compile(r"""^\s*(\w+)\s*=\s*(["']?)(.*?)\2\s*$""", re.MULTILINE)
# Not shlex: one apostrophe that an old systemd leaves unquoted would cost the whole search.
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|(\S+)')
_PROPERTIES = "Id,ActiveState,UnitFileState,User,Environment,EnvironmentFiles"


def start_of(path: str, size: int = -1) -> bytes:
    with open(path, "rb") as file:
        return file.read(size)


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


def _cache_root(environment: "dict[str, str]") -> str:
    home = environment.get("HOME", "")
    return environment.get("CUDA_CACHE_PATH") or (home and home + "/.nv/ComputeCache")


def _service(unit: str, user: str, environment: "dict[str, str]", loaded: "set[str]", cache: Any) -> Any:
    shown = {name: value for name, value in environment.items() if _VARIABLES.fullmatch(name)}
    return {"unit": unit, "user": user, "environment": shown, "loaded": sorted(loaded), "cache": cache}


def _running(pid: str) -> Any:
    """None unless the process belongs to a service and has loaded the driver."""
    unit = re.search(rb"/system\.slice/(?:.*/)?([^/\n]+\.service)", start_of(f"/proc/{pid}/cgroup"))
    # A container's paths mean other files here, and its LD_LIBRARY_PATH must never be followed on the host.
    if not unit or not os.path.samefile(f"/proc/{pid}/root/usr", "/usr"):
        return None
    loaded = set(map(os.fsdecode, re.findall(rb" r-xp .*? (/.*)", start_of(f"/proc/{pid}/maps"))))
    if not any("/libcuda.so" in path for path in loaded):
        return None
    environment = dict(
        os.fsdecode(pair).partition("=")[::2] for pair in start_of(f"/proc/{pid}/environ").split(b"\0")
    )
    status = dict(re.findall(rb"^(Uid|Gid|Groups):(.*)", start_of(f"/proc/{pid}/status"), re.MULTILINE))
    uid, gid = (int(status[name].split()[1]) for name in (b"Uid", b"Gid"))
    user, root, cache = str(uid), _cache_root(environment), None
    with contextlib.suppress(KeyError):
        user = pwd.getpwuid(uid).pw_name
    if root:
        groups = [int(group) for group in status[b"Groups"].split()]
        cache = _as_seen_by(pid, uid, gid, groups, os.path.join(os.readlink(f"/proc/{pid}/cwd"), root))
    return _service(os.fsdecode(unit.group(1)), user, environment, loaded, cache)


def _local_units() -> "Iterator[list[tuple[str, str]]]":
    """The properties of the services that were installed or configured on this board."""
    paths = glob.glob("/etc/systemd/system/*[!@].service") + glob.glob("/etc/systemd/system/*[!@].service.d")
    names = sorted({re.sub(r"\.d$", "", os.path.basename(path)) for path in paths})
    if names:
        command = ["systemctl", "show", "--property=" + _PROPERTIES, "--", *names]
        for block in os.fsdecode(subprocess.check_output(command)).split("\n\n"):
            yield [line.partition("=")[::2] for line in block.splitlines()]


def _idle(properties: "list[tuple[str, str]]") -> Any:
    """A service that has not loaded the driver just now is known by its cache, or not at all."""
    shown, environment = dict(properties), {}
    if shown.get("ActiveState") == "inactive" and shown.get("UnitFileState") in ("disabled", "masked"):
        return None
    user = shown.get("User", "")
    try:
        account = pwd.getpwuid(int(user or 0)) if (user or "0").isdigit() else pwd.getpwnam(user)
    except KeyError:
        return None
    if user:
        environment["HOME"] = account.pw_dir
    words = (quoted or bare for quoted, bare in _WORD.findall(shown.get("Environment", "")))
    environment.update(word.partition("=")[::2] for word in words)
    files = [value.rpartition(" (")[0] for name, value in properties if name.startswith("EnvironmentFile")]
    for path in filter(os.path.isfile, files):
        environment.update(match[::2] for match in _ASSIGNMENT.findall(os.fsdecode(start_of(path))))
    root = _cache_root(environment)
    if not os.path.isabs(root) or not os.path.isdir(root):
        return None
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    cache = _as_seen_by("self", account.pw_uid, account.pw_gid, groups, root)
    return _service(shown["Id"], account.pw_name, environment, set(), cache)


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
            starts.append(encoded(start_of(path, _KEY_AT + _KEY_BYTES)[_KEY_AT:]))
    return {
        "root": root,
        "unwritable": None if usable else nearest,
        "index": encoded(start_of(index, _INDEX_BYTES) if usable and os.path.isfile(index) else b""),
        "keys": collections.Counter(starts),
    }


def services() -> "list[Any]":
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found.append(_running(pid))
    running = {service["unit"] for service in found if service}
    found += [_idle(unit) for unit in _local_units() if dict(unit).get("Id") not in running]
    return [service for service in found if service]
