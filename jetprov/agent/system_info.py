"""What the system says about itself through calls, for which a file or a program would be a detour."""

import contextlib
import fcntl
import os
import socket
import struct
import sys
import time
from typing import Any, Dict, List

from .accounts import actor
from .common import Request, portable

_ADDRESS_CALLS = {"address": 0x8915, "broadcast": 0x8919, "netmask": 0x891B}
_HARDWARE_ADDRESS, _MTU = 0x8927, 0x8921


def _interface(probe: socket.socket, name: str) -> Dict[str, Any]:
    def ask(call: int) -> bytes:
        return fcntl.ioctl(probe.fileno(), call, struct.pack("40s", os.fsencode(name)))[16:]

    found: Dict[str, Any] = {}
    # An interface with no address refuses the last three.
    with contextlib.suppress(OSError):
        found["macaddress"] = ":".join(f"{byte:02x}" for byte in ask(_HARDWARE_ADDRESS)[2:8])
        found["mtu"] = struct.unpack_from("i", ask(_MTU))[0]
        found["ipv4"] = {key: socket.inet_ntoa(ask(call)[4:8]) for key, call in _ADDRESS_CALLS.items()}
    return found


def _mounts() -> List[Dict[str, Any]]:
    mounts = []
    with open("/proc/mounts", "rb") as file:
        for device, place, kind, options, *_ in (os.fsdecode(line).split(" ") for line in file):
            # Not those of the network, which may hang.
            if device.startswith("/dev/") or place == "/":
                place = place.replace("\\040", " ")
                with contextlib.suppress(OSError):
                    size = os.statvfs(place)
                    mount = {"device": portable(device), "mount": portable(place), "fstype": kind}
                    total, free = (size.f_frsize * blocks for blocks in (size.f_blocks, size.f_bavail))
                    mounts.append(
                        dict(mount, options=portable(options), size_total=total, size_available=free)
                    )
    return mounts


def clock(_: Request) -> Dict[str, Any]:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return {"boot_id": file.read().strip(), "monotonic": time.monotonic(), "wall": time.time()}


def describe(_: Request) -> Dict[str, Any]:
    login, now = actor({"user": os.getuid() == 0 and os.environ.get("SUDO_USER")}), time.localtime()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        interfaces = {portable(name): _interface(probe, name) for _, name in socket.if_nameindex()}
    return {
        "user": [portable(field) if isinstance(field, str) else field for field in (login[0], *login[2:])],
        "time": time.time(),
        "zone": [now.tm_zone, now.tm_gmtoff],
        "python": sys.version.split()[0],
        "kernel_version": os.uname().version,
        "processors": os.sysconf("SC_NPROCESSORS_ONLN"),
        "usable_processors": len(os.sched_getaffinity(0)),
        "interfaces": interfaces,
        "mounts": _mounts(),
    }
