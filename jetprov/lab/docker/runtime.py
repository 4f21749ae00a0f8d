"""Runs on a board, in front of runc: edits the OCI spec of a container, or of a process that joins one.

Usage: runtime.py (runc | nvidia) RUNC_ARGUMENT...
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

CSV_FOLDER = "/etc/nvidia-container-runtime/host-files-for-container.d"
_BASE_LISTS = ("l4t.csv", "drivers.csv", "devices.csv")
# The simulated hardware, and the interpreter that it runs on.
_SIMULATION = (
    *("usr/lib/jetson-lab", "run/jetson-lab", "etc/lab-latency.json", "etc/ld.so.cache"),
    *("usr/bin/python3.11", "usr/lib/python3.11", "usr/lib64", "usr/lib/ld-linux-*"),
    f"usr/lib/{os.uname().machine}-linux-gnu",
)
# These reach the kernel that the board shares with its host.
_SHARED_WITH_THE_HOST = ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs")
_CAPABILITIES = (
    "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE "
    "NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT "
    "SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE "
    "AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ "
    "PERFMON BPF CHECKPOINT_RESTORE"
)

Spec = dict[str, Any]


def _keep_to_the_boards_capabilities(process: Spec) -> None:
    """runc fails on a capability that it cannot give."""
    bounding = int(Path("/proc/self/status").read_text().partition("CapBnd:")[2].split()[0], 16)
    held = {f"CAP_{name}" for bit, name in enumerate(_CAPABILITIES.split()) if bounding >> bit & 1}
    for names in process.get("capabilities", {}).values():
        names[:] = [name for name in names if name in held]


def _bind(path: str, access: str = "ro") -> Spec:
    return {"type": "bind", "source": path, "destination": path, "options": ["rbind", "rprivate", access]}


def _confine(spec: Spec) -> None:
    """A container sees no more of the host than its board does, even a privileged one."""
    _keep_to_the_boards_capabilities(spec["process"])
    spec["mounts"] = [_bind("/sys", "rw") if one["type"] == "sysfs" else one for one in spec["mounts"]]
    spec["linux"]["readonlyPaths"] = _SHARED_WITH_THE_HOST


def _add_the_gpu(spec: Spec) -> None:
    environment = dict(entry.partition("=")[::2] for entry in spec["process"]["env"])
    if environment.get("NVIDIA_VISIBLE_DEVICES", "void") in ("", "void"):
        return
    takes_all = "csv-mounts=all" in environment.get("NVIDIA_REQUIRE_JETPACK", "")
    lists = [one for one in sorted(Path(CSV_FOLDER).glob("*.csv")) if takes_all or one.name in _BASE_LISTS]
    rows = [line.partition(",") for one in lists for line in one.read_text().splitlines()]
    listed = {path.strip(): kind for kind, _, path in rows} | {"/etc/nv_tegra_release": "lib"}
    spec["mounts"] += [_bind(str(path)) for pattern in _SIMULATION for path in Path("/").glob(pattern)]
    # A row whose file is missing is passed over in silence.
    spec["mounts"] += [
        _bind(path, "rw" if kind == "dev" else "ro") for path, kind in listed.items() if os.path.exists(path)
    ]


def main(name: str, *arguments: str) -> None:
    if "--process" in arguments:
        path = Path(arguments[arguments.index("--process") + 1])
        spec = json.loads(path.read_text())
        _keep_to_the_boards_capabilities(spec)
    else:
        path = Path(arguments[arguments.index("--bundle") + 1], "config.json")
        spec = json.loads(path.read_text())
        _confine(spec)
        if name == "nvidia":
            _add_the_gpu(spec)
    path.write_text(json.dumps(spec))


if __name__ == "__main__":
    main(*sys.argv[1:])
