"""Restarts Docker, and moves its data. What is left behind in a move stays where it is."""

import contextlib
import os
import subprocess
import time
from typing import List

from jetprov.facts.onboard.docker_api import Docker, require_running
from jetprov.modules.onboard.docker_changes import UNFINISHED_COPY


def _run(*argv: str) -> None:
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise ValueError(" ".join(done.stdout.decode("utf-8", "replace").split()))


def _stop(names: List[str]) -> List[str]:
    """Returns the containers to start again: those named, and those that run now."""
    with contextlib.suppress(OSError):
        require_running()
        listed = Docker().call("GET", "/containers/json")
        names = names + [one["Id"] for one in reversed(listed)]
    _run("systemctl", "stop", "docker.socket", "docker.service")
    return names


def _start(names: List[str]) -> None:
    """Docker starts only those containers by itself that have a restart policy."""
    # systemd refuses a fourth start within a minute.
    subprocess.call(["systemctl", "reset-failed", "docker.socket", "docker.service"])
    try:
        _run("systemctl", "start", "docker.socket", "docker.service")
    except ValueError:
        said = subprocess.getoutput("journalctl -o cat -n 50 -t dockerd").splitlines()[-1:]
        raise ValueError("Docker does not start with these settings: " + "".join(said)) from None
    docker = Docker()
    for name in names:
        docker.call_unless((404,), "POST", f"/containers/{name}/start")


def restart(names: List[str], old_root: str = "", new_root: str = "") -> None:
    names = _stop(names)
    if new_root:
        marker = os.path.join(new_root, UNFINISHED_COPY)
        os.makedirs(new_root, exist_ok=True)
        if os.path.exists(marker):
            # What an earlier try has copied is out of date.
            stale = (set(os.listdir(new_root)) & set(os.listdir(old_root))) - {"lost+found"}
            _run("rm", "-rf", "--", *(os.path.join(new_root, name) for name in stale))
        open(marker, "wb").close()
        _run("cp", "-ax", "--", os.path.join(old_root, "."), new_root)
        _run("sync", "-f", new_root)
        os.remove(marker)
    _start(names)


def move_back(names: List[str], old_root: str, new_root: str) -> None:
    """Volumes come back as they are now. The old root keeps them as they were, under another name."""
    names = _stop(names)
    volumes, newer = os.path.join(old_root, "volumes"), os.path.join(new_root, "volumes")
    if os.path.isdir(newer) and not os.path.exists(os.path.join(new_root, UNFINISHED_COPY)):
        arriving = volumes + ".arriving"
        _run("rm", "-rf", "--", arriving)
        _run("cp", "-ax", "--", newer, arriving)
        _run("sync", "-f", arriving)
        with contextlib.suppress(FileNotFoundError):
            os.rename(volumes, f"{volumes}.before-{int(time.time() * 1000)}")
        os.rename(arriving, volumes)
    _start(names)
