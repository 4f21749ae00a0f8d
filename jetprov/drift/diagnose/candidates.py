"""The task that gives the slow board the good one's value for a difference, where that is safe to try."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from jetprov.drift.diagnose.visit import Copy
from jetprov.redaction import texts_in
from jetprov.report.diagnosis_model import Cause

Task = dict[str, Any]

# The handler that makes the loader read its settings again, also after the undo.
HANDLERS = [{"name": "ldconfig", "command": "/sbin/ldconfig"}]
_POWER = {"power_mode": "mode", "clocks": "clocks", "fan": "fan_profile"}
_FILES = (
    *("/etc/nvpmodel*", "/etc/nvfancontrol.conf", "/etc/nvpower/*", "/etc/nvidia-container-runtime/*"),
    *("/usr/local/cuda", "/etc/alternatives/cuda", "/etc/ld.so.*", "/etc/environment"),
    *("/etc/modules*", "/etc/modprobe.d/*", "/etc/sysctl.*"),
)
# A name or a text that may be about the network, an account or the board's identity.
_PERSONAL = re.compile(
    r"\bnet\b|network|netplan|proxy|ssh|sudo|passw|\bpam\b|libpam|login|token|secret|_key|host|serial|vpn|wire|wg-"
    r"|tailscale|zerotier|tunnel|modem|ppp|wpa|wifi|wlan|dhc|dns|resolv|firewall|tables|ufw|\d+\.\d+\.\d+\.\d+/?|://",
    re.IGNORECASE,
)
_OF_THE_BSP = re.compile(
    r"nvidia|cuda|nvinfer|cudnn|tensorrt|deepstream|^linux-|^systemd|^libc6|^python3|^jetprov"
)
_RELEASE = re.compile(r"/opt/jetprov/([\w.+-]+)/current")


class CannotTry(Exception):
    """Its text says why."""


def file_of(cause: Cause) -> str | None:
    """The path whose contents `task_for` needs."""
    kind, _, path = cause.key.partition(":")
    is_setting = kind == "file" and any(fnmatchcase(path, pattern) for pattern in _FILES)
    return path if is_setting or kind in ("engine", "library") else None


def task_for(cause: Cause, slow: Mapping[str, Copy], good: Mapping[str, Copy]) -> Task:
    """`slow` and `good` have the boards' files by path. The task is named after the cause."""
    task = {"name": cause.key, **_action(cause, slow, good)}
    if any(mark in text for text in texts_in(task) for mark in ("{{", "{%", "{#")):
        raise CannotTry("its name would be taken for a template")
    return task


def _action(cause: Cause, slow: Mapping[str, Copy], good: Mapping[str, Copy]) -> Task:
    kind, _, name = cause.key.partition(":")
    if kind in _POWER and cause.variables:
        return {"jetson_power": dict(zip([_POWER[kind]], cause.variables.values(), strict=True))}
    if kind in ("l4t", "kernel", "kernel_build", "firmware") or (
        kind == "package" and _OF_THE_BSP.search(name)
    ):
        raise CannotTry("an experiment never moves the BSP or the system's core")
    if kind in ("running", "package", "file") and _PERSONAL.search(name):
        raise CannotTry("it may be about the network, an account or the board's identity")
    if kind == "running" and cause.slow == "running" and not _OF_THE_BSP.search(name):
        return {"systemd": {"name": name, "state": "stopped"}}
    if kind == "package":
        wanted = {"name": f"{name}={cause.good}", "allow_downgrade": True, "fail_on_autoremove": True}
        return {"apt": wanted if cause.good else {"name": name, "state": "absent"}}
    if path := file_of(cause):
        return _of_file(cause, path, slow.get(path), good.get(path))
    raise CannotTry("jetprov has no safe change with an undo for it")


def _of_file(cause: Cause, path: str, slow: Copy | None, good: Copy | None) -> Task:
    is_setting = cause.key.startswith("file:")
    notify = {"notify": "ldconfig"} if "ld.so" in path or "cuda" in path or ".so" in path else {}
    if is_setting and (cause.good or "").startswith("link to "):
        link = {
            "path": path,
            "src": (cause.good or "").removeprefix("link to "),
            "state": "link",
            "force": True,
        }
        return {"file": {**link, "follow": False}, **notify}
    if not is_setting and None in (cause.slow, cause.good):
        raise CannotTry("jetprov has deployed it on only one of the boards")
    if (cause.good and not good) or (is_setting and cause.slow and not slow):
        raise CannotTry("its contents are not at hand")
    if is_setting:
        lines = [set(one.local.read_text("latin-1").splitlines()) if one else set() for one in (slow, good)]
        if any(_PERSONAL.search(line) for line in lines[0] ^ lines[1] if not line.lstrip().startswith("#")):
            raise CannotTry("it has a line that may be about the network, an account or the board's identity")
    if good is None:
        return {"file": {"path": path, "state": "absent"}, **notify}
    if release := _RELEASE.fullmatch(path):
        return {"jetson_library": {"name": release[1], "src": str(good.local)}}
    mode = {} if cause.slow else {"mode": f"{good.found.mode:04o}"}
    return {"copy": {"src": str(good.local), "dest": path, "follow": not is_setting, **mode}, **notify}
