"""Runs a workload beside its real ComputeCache, never in it, and notes what it loads and compiles."""

import contextlib
import glob
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from typing import IO, Any

_PREFIX = "jetprov-cache-"
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LARGEST_LIMIT = str(4 << 30)
_KEPT_OUTPUT = 16 << 10
_POLL_SECONDS, _MAPS_SECONDS, _GRACE_SECONDS = 0.005, 0.1, 5
_STARTED = re.compile(rb"(?:calling init|initialize program): (.+)")
# Not "decode: 223 frames", or "result: 223.5".
_JIT_REFUSED = re.compile(
    r"(?i)(?:error|status|(?<!de)(?<!en)code|err|result|returned)\W{0,4}223\b(?!\.\d)"
    r"|JIT_?Compilation_?Disabled|JIT compilation was disabled"
)


def _deployed_cache(environment: "dict[str, str]") -> "tuple[str, str]":
    """The cache's folder, and why the driver would ignore it, if it would."""
    home = environment.get("HOME")
    root = environment.get("CUDA_CACHE_PATH") or (home and home + "/.nv/ComputeCache")
    if not root:
        return "", "it has neither HOME nor CUDA_CACHE_PATH, so it has no cache"
    if environment.get("CUDA_CACHE_DISABLE") == "1":
        return root, "it has CUDA_CACHE_DISABLE=1"
    index = os.path.join(root, "index")
    if not os.access(index if os.path.exists(index) else root, os.R_OK | os.W_OK):
        return root, f"{index} is missing, or its user cannot write it"
    return root, ""


def _listing(cache: str) -> "dict[str, tuple[int, int]]":
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(cache) for name in names]
    return {
        os.path.relpath(path, cache): (os.stat(path).st_size, os.stat(path).st_mtime_ns)
        for path in paths
        if os.path.isfile(path)
    }


def _copy(root: str, cache: str) -> None:
    for name in _listing(root):
        os.makedirs(os.path.dirname(os.path.join(cache, name)), exist_ok=True)
        # What the user cannot read is a miss in the real cache too.
        with contextlib.suppress(PermissionError, FileNotFoundError):
            shutil.copyfile(os.path.join(root, name), os.path.join(cache, name))
            os.utime(os.path.join(cache, name), (0, 0))


def _mapped_files(session: int) -> "set[bytes]":
    """For programs that drop the loader's variables. Short-lived ones slip through, and the log has them."""
    found: set[bytes] = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.getsid(int(pid)) == session:
                with open(f"/proc/{pid}/maps", "rb") as maps:
                    found.update(re.findall(rb" r-xp .*? (/.*)", maps.read()))
    return found


def _logged_files(logs: str, environment: "dict[str, str]", folder: str) -> "set[str]":
    names: set[str] = set()
    for log in glob.glob(glob.escape(logs) + ".*"):
        with contextlib.suppress(PermissionError), open(log, "rb") as file:
            names.update(map(os.fsdecode, _STARTED.findall(file.read())))
    path = environment.get("PATH", _SYSTEM_PATH)
    return {
        os.path.join(folder, name) if "/" in name else shutil.which(name, path=path) or "" for name in names
    }


def _stop(process: "subprocess.Popen[bytes]") -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)


def _watch(
    process: "subprocess.Popen[bytes]", output: "IO[bytes]", ready: "str | None", timeout: float, trace: bool
) -> "dict[str, Any]":
    began, looked, agent = time.monotonic(), 0.0, os.getppid()
    text, refusal, ending, loaded = "", "", "", set()
    while not ending:
        time.sleep(_POLL_SECONDS)
        exited, seconds = process.poll() is not None, time.monotonic() - began
        if trace and seconds >= looked + _MAPS_SECONDS:
            loaded |= _mapped_files(process.pid)
            looked = seconds
        news = output.read().decode("utf-8", "replace")
        text = text[-_KEPT_OUTPUT:] + news
        refused = news and _JIT_REFUSED.search(text)
        refusal = refusal or (refused.group() if refused else "")
        if ready and news and re.search(ready, text, re.MULTILINE) and not process.returncode:
            ending = "ready"
        elif exited or seconds > timeout or os.getppid() != agent:
            ending = "exited" if exited else "timed_out"
    return {
        "ending": ending,
        "code": process.returncode,
        "seconds": seconds,
        "output": text[-_KEPT_OUTPUT:],
        "jit_refusal": refusal,
        "loaded": set(map(os.fsdecode, loaded)),
    }


def _run(workload: "dict[str, Any]", environment: "dict[str, str]", trace: bool) -> "dict[str, Any]":
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, contextlib.ExitStack() as stack:
        logs = folder + "/loader"
        if trace:
            # The loader then logs every library, dlopen's too, for each process of the family.
            environment = dict(environment, LD_DEBUG="files", LD_DEBUG_OUTPUT=logs)
        with open(folder + "/input", "w", encoding="utf-8") as file:
            file.write(workload["stdin"])
        process = subprocess.Popen(
            workload["argv"],
            stdin=stack.enter_context(open(folder + "/input", "rb")),
            stdout=stack.enter_context(open(folder + "/output", "ab")),
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=True,
        )
        stack.callback(_stop, process)
        output = stack.enter_context(open(folder + "/output", "rb"))
        result = _watch(process, output, workload["ready"], workload["timeout"], trace)
        logged = _logged_files(logs, environment, os.getcwd())
    loaded = {os.path.realpath(path) for path in result["loaded"] | logged if os.path.isfile(path)}
    return dict(result, loaded=sorted(loaded), escaped=_has_driver(loaded) and not _has_driver(logged))


def _has_driver(paths: "set[str]") -> bool:
    return any("/libcuda.so" in path for path in paths)


def run(workload: "dict[str, Any]", cache: str, jit: bool, trace: bool) -> "dict[str, Any]":
    """`cache` is "empty", "deployed" for a copy of the workload's own, or the folder of an earlier run."""
    environment = {"PATH": _SYSTEM_PATH} if workload["is_service"] else dict(os.environ)
    # That one was set for this program, and not for the workload.
    environment.pop("LC_ALL", None)
    environment.update(workload["environment"])
    os.chdir(
        workload["folder"] or (environment["HOME"] if os.path.isdir(environment.get("HOME", "")) else "/")
    )
    root, obstacle = _deployed_cache(environment) if cache == "deployed" else ("", "")
    scratch = cache if os.path.isabs(cache) else tempfile.mkdtemp(prefix=_PREFIX)
    written: dict[str, int] = {}
    try:
        if root and not obstacle:
            _copy(root, scratch)
        before = _listing(scratch)
        # A cache that is there and cannot be written is safe to offer, and the driver is the better judge.
        if not (obstacle and not jit and os.path.exists(root)):
            environment.update(CUDA_CACHE_PATH=scratch, CUDA_CACHE_MAXSIZE=_LARGEST_LIMIT)
            environment.pop("CUDA_CACHE_DISABLE", None)
        if cache == "empty" and not jit:
            # This holds even where a start script names a cache of its own.
            environment["CUDA_CACHE_DISABLE"] = "1"
        environment.pop("CUDA_DISABLE_PTX_JIT", None)
        result = _run(workload, environment if jit else dict(environment, CUDA_DISABLE_PTX_JIT="1"), trace)
        after = _listing(scratch)
        if any(before.get(name) != after[name] for name in after if name != "index"):
            written = {name: after[name][0] for name in after if before.get(name) != after[name]}
        return dict(result, cache=scratch, written=written, obstacle=obstacle)
    finally:
        # What was compiled stays until the controller has fetched it.
        if not written and scratch != cache:
            discard(scratch)


def discard(cache: str) -> None:
    shutil.rmtree(cache, ignore_errors=True)
