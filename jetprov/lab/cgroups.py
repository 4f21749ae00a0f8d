"""Every process of a lab lives in its cgroup, so the lab can be ended without a list of process ids."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from jetprov.lab.errors import LabError, LabUnavailable

_REMOVAL_SECONDS = 30


def hierarchy() -> Path:
    """Where cgroup2 is mounted, on pure and on hybrid hosts."""
    for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines():
        _, target, kind, options, *_ = line.split()
        if kind == "cgroup2" and "rw" in options.split(",") and Path(target, "cgroup.procs").exists():
            return Path(target)
    raise LabUnavailable(
        "the lab needs a writable cgroup2 file system, and none is mounted",
        "Mount one (mount -t cgroup2 none FOLDER). In a container, start it privileged.",
    )


def create(cgroup: Path) -> None:
    try:
        cgroup.mkdir()
    except OSError as error:
        raise LabUnavailable(
            f"the lab cannot make the cgroup {cgroup}: {error.strerror}",
            "In a container, start it privileged.",
        ) from error


def members(cgroup: Path) -> list[int]:
    """The processes directly in a cgroup; none if it is gone."""
    try:
        return [int(pid) for pid in (cgroup / "cgroup.procs").read_text().split()]
    except OSError:
        return []


def freeze(cgroup: Path) -> None:
    """No process in or below a cgroup runs another instruction of its own. It can still be killed."""
    (cgroup / "cgroup.freeze").write_text("1")


def remove(cgroup: Path) -> None:
    """Kill everything in and below a cgroup, and remove it."""
    deadline = time.monotonic() + _REMOVAL_SECONDS
    while cgroup.exists():
        if time.monotonic() > deadline:
            raise LabError(f"the processes in {cgroup} do not end", "Run `jetprov lab down` again.")
        # Parents first, so that no supervisor outlives its board and boots it again.
        groups = [Path(folder) for folder, _, _ in os.walk(cgroup)]
        # A process outside our pid namespace is listed as 0, which kill reads as our own group.
        for pid in (pid for group in groups for pid in members(group) if pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for group in reversed(groups):
            with suppress(OSError):
                group.rmdir()
        time.sleep(0.01)
