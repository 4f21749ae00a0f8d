"""The Debian system under every board."""

import os
import shutil
from pathlib import Path

from jetprov.lab.cache import cached_layer
from jetprov.lab.errors import LabUnavailable
from jetprov.lab.host import SYSTEM_PATH, run_tool

SUITE = "bookworm"
# python3.11 runs the simulation. Without the python3 package, that name is free for the release's Python.
PACKAGES = "systemd,systemd-sysv,dbus,openssh-server,sudo,python3.11,procps,psmisc,iproute2"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
MIRROR_VARIABLE = "JETPROV_LAB_MIRROR"


def base_layer() -> Path:
    return cached_layer("base", f"{SUITE} {PACKAGES}", _bootstrap)


def _bootstrap(root: Path) -> None:
    if not shutil.which("debootstrap", path=SYSTEM_PATH) or not KEYRING.exists():
        raise LabUnavailable(
            "the lab needs debootstrap and Debian's archive keys to build its base root",
            "Run: apt-get install debootstrap debian-archive-keyring",
        )
    mirror = os.environ.get(MIRROR_VARIABLE, "").split()
    # debootstrap mounts /proc in the new root; namespaces take that away even if it is killed.
    run_tool(
        *("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
        *("debootstrap", "--variant=minbase", f"--include={PACKAGES}", SUITE, str(root), *mirror),
        doing="build the lab's base root",
        remedy=f"It needs a Debian mirror. To use another than debootstrap's own, set {MIRROR_VARIABLE}.",
    )
    for pattern in ("var/cache/apt/archives/*.deb", "var/lib/apt/lists/*_*", "etc/ssh/ssh_host_*"):
        for leftover in root.glob(pattern):
            leftover.unlink()
