"""The board's firmware and early kernel: runs as PID 1 at each boot, then hands over to systemd."""

import grp
import json
import os
import pwd
import stat
import subprocess
import sys

from . import state
from .state import Firmware, Hardware, Identity, Kernel, read_json, read_text, write_text

_EXTLINUX = "/boot/extlinux/extlinux.conf"
_INSTALLED, _INSTALL_FAILED = 1, 3
_BOOT_ATTEMPTS = 3


def main(init: list[str]) -> None:
    os.makedirs(state.RUNTIME)
    if os.path.exists(state.IDENTITY):
        _first_boot(read_json(state.IDENTITY))
        os.remove(state.IDENTITY)
    _count_boot()
    try:
        kernel: Kernel = read_json(_kernel_image())
    except (OSError, ValueError) as error:
        sys.exit(f"No kernel to boot: {error}")
    _start_kernel(kernel)
    _create_devices(state.hardware())
    _update_firmware()
    # What flashing and the firmware have written must outlast a power loss.
    subprocess.run(["sync", "--file-system", "/"], check=True)
    subprocess.run(["mount", "-t", "cgroup2", "cgroup2", "/sys/fs/cgroup"], check=True)
    os.execvpe(init[0], init, {"container": "jetson-lab", "PATH": os.environ["PATH"]})


def _first_boot(identity: Identity) -> None:
    write_text(state.SERIAL_NUMBER, f"{1420000000000 + int.from_bytes(os.urandom(4), 'big')}\0")
    write_text("/etc/hostname", f"{identity['hostname']}\n")
    write_text("/etc/hosts", f"127.0.0.1\tlocalhost\n127.0.1.1\t{identity['hostname']}\n")
    write_text("/etc/ssh/ssh_host_ed25519_key", identity["host_key"])
    os.chmod("/etc/ssh/ssh_host_ed25519_key", 0o600)
    write_text("/etc/ssh/ssh_host_ed25519_key.pub", f"{identity['host_public_key']}\n")
    write_text(f"{pwd.getpwnam(state.USER).pw_dir}/.ssh/authorized_keys", f"{identity['authorized_key']}\n")
    login = f"{state.USER}:{identity['password']}\n"
    subprocess.run(["chpasswd", "--crypt-method", "SHA512"], input=login, text=True, check=True)


def _count_boot() -> None:
    """UEFI gives up after three boots that nothing confirms. Switching the board on again plays the visit."""
    if not os.path.exists(state.FIRMWARE):
        return
    os.makedirs(state.UNCONFIRMED_BOOTS, exist_ok=True)
    earlier = os.listdir(state.UNCONFIRMED_BOOTS)
    if len(earlier) >= _BOOT_ATTEMPTS:
        for boot in earlier:
            os.remove(f"{state.UNCONFIRMED_BOOTS}/{boot}")
        sys.exit(f"Booting the recovery kernel: the last {_BOOT_ATTEMPTS} boots were not confirmed.")
    write_text(f"{state.UNCONFIRMED_BOOTS}/{len(earlier)}", "")


def _kernel_image() -> str:
    """The LINUX of the DEFAULT entry, or of the first where that names none."""
    default = label = ""
    images: dict[str, str] = {}
    for line in read_text(_EXTLINUX).splitlines():
        match line.partition("#")[0].split():
            case ["DEFAULT", name]:
                default = name
            case ["LABEL", name]:
                label = name
            case ["LINUX", path]:
                images[label] = path
    return images.get(default) or next(iter(images.values()), "/boot/Image")


def _start_kernel(kernel: Kernel) -> None:
    write_text(state.RUNNING_KERNEL, json.dumps(kernel))
    write_text(state.GATING_MASKS, "{}")
    for path, text in {
        "/proc/sys/kernel/random/boot_id": read_text("/proc/sys/kernel/random/uuid").strip(),
        "/proc/sys/kernel/osrelease": kernel["release"],
        "/proc/sys/kernel/version": kernel["version"],
        "/proc/version": f"Linux version {kernel['release']} (buildbrain@lab) (gcc) {kernel['version']}",
    }.items():
        cover = f"{state.RUNTIME}/{path.strip('/').replace('/', '-')}"
        write_text(cover, f"{text}\n")
        subprocess.run(["mount", "--bind", "-o", "ro", cover, path], check=True)


def _create_devices(board: Hardware) -> None:
    serial = read_text(state.SERIAL_NUMBER)
    for path, text in (board["files"] | {"/sys/firmware/devicetree/base/serial-number": serial}).items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_text(path, text)
    for path, target in board["links"].items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(os.path.relpath(target, os.path.dirname(path)), path)
    for path in board["root_only"]:
        os.chmod(path, os.stat(path).st_mode & 0o700)
    video = grp.getgrnam("video").gr_gid
    for core, device in enumerate(board["dla_devices"]):
        node = f"/dev/nvhost-ctrl-nvdla{core}"
        os.mknod(node, stat.S_IFCHR, os.stat("/dev/null").st_rdev)
        # No driver keeps the activity counters, so whoever may use the core must be able to.
        counters = (f"{device}/power/runtime_status", f"{device}/power/runtime_active_time")
        for path, mode in {node: 0o660, f"{device}/power": 0o775, **dict.fromkeys(counters, 0o664)}.items():
            os.chown(path, 0, video)
            os.chmod(path, mode)


def _update_firmware() -> None:
    """UEFI installs a staged capsule in the other slot, and refuses an older one."""
    if not os.path.exists(state.FIRMWARE):
        return
    firmware: Firmware = read_json(state.FIRMWARE)
    if os.path.exists(state.CAPSULE):
        offered = read_text(state.CAPSULE).strip()
        os.remove(state.CAPSULE)
        if _version_number(offered) < _version_number(firmware["version"]):
            firmware["capsule_status"] = _INSTALL_FAILED
        else:
            other_slot = "B" if firmware["slot"] == "A" else "A"
            firmware = Firmware(version=offered, capsule_status=_INSTALLED, slot=other_slot)
        write_text(state.FIRMWARE, json.dumps(firmware))
    entry = "/sys/firmware/efi/esrt/entries/entry0"
    os.makedirs(entry)
    write_text(f"{entry}/fw_version", f"{_version_number(firmware['version'])}\n")


def _version_number(version: str) -> int:
    return int.from_bytes(bytes(map(int, version.split("."))), "big")
