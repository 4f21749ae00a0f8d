"""Finds what uses the GPU: engines and libraries on the disk, and the services that use CUDA."""

import contextlib
import glob
import os
import re
import time
from collections.abc import Iterator
from typing import Any

from jetprov.facts.onboard.files import gpu_code
from jetprov.facts.onboard.services import encoded, services, start_of

USUAL_FOLDERS = ("/opt", "/usr/local/lib", "/srv", "/home")

_ENGINE = re.compile(r".*[^/]\.(engine|plan|trt)$")
_LIBRARY = re.compile(r".*\.so(\.[0-9.]+)?$")
# NVIDIA builds these for the board, and they are most of the bytes.
_JETPACKS = re.compile(r"/usr/local/cuda|/usr/lib/[^/]+-linux-gnu/(tegra/|nvidia/|lib(cudnn|cublas|nvinfer))")
# The last holds the releases that a rollback returns to; `current` is searched by itself.
_PASSED_OVER = re.compile(
    r".*/(\.git|\.cache|node_modules|__pycache__)$|/opt/nvidia/nsight|/opt/jetprov/[^/]+/releases$"
)
_SEARCH_SECONDS = 30
_HEADER_BYTES = 48


def _files(tops: "list[str]", gaps: "list[str]") -> "Iterator[str]":
    """It stays on each top's file system, since a network mount can hang."""
    deadline = time.monotonic() + _SEARCH_SECONDS

    def note(error: OSError) -> None:
        # The controller knows that a search without root is incomplete.
        if not isinstance(error, (FileNotFoundError, PermissionError)):
            gaps.append(f"cannot search {error.filename}: {error.strerror}")

    for top in tops:
        if not os.path.isdir(top):
            gaps += [] if top in USUAL_FOLDERS else [f"there is no folder {top} to search"]
            continue
        device = os.stat(top).st_dev
        for folder, folders, names in os.walk(top, onerror=note):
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


def take(folders: "list[str]") -> "dict[str, Any]":
    # The workload comes first, on the processor and on the disk.
    os.nice(10)
    gaps: list[str] = []
    users = services() if os.getuid() == 0 else []
    libraries = {path for service in users for path in service["loaded"]}
    engines = {}
    for path in _files([*glob.glob("/opt/jetprov/*/current/"), *folders], gaps):
        if _ENGINE.match(path) and os.path.isfile(path) and os.access(path, os.R_OK):
            with contextlib.suppress(FileNotFoundError):
                header = encoded(start_of(path, _HEADER_BYTES))
                engines[os.path.realpath(path)] = [header, os.path.getsize(path)]
        # Of NVIDIA's SDKs, only what a service has loaded is the board's business.
        elif _LIBRARY.match(path) and not path.startswith("/opt/nvidia/") and os.path.isfile(path):
            libraries.add(os.path.realpath(path))
    code = gpu_code([path for path in libraries if not _JETPACKS.match(path)])
    return {"engines": engines, "code": code, "services": users, "gaps": gaps}
