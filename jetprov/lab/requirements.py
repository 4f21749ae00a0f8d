"""Find out early, and with a remedy, whether this machine can run boards."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from jetprov.lab import cgroups
from jetprov.lab.errors import LabError, LabUnavailable
from jetprov.lab.host import HOME_VARIABLE, SYSTEM_PATH, lab_home, private_folder, run_tool

_PACKAGE_OF_TOOL = {
    "unshare": "util-linux",
    "nsenter": "util-linux",
    "setsid": "util-linux",
    "mount": "mount",
    "ssh-keygen": "openssh-client",
    "dpkg-deb": "dpkg",
    "cc": "gcc",
}


def require_root() -> None:
    if sys.platform != "linux":
        raise LabUnavailable("the lab runs only on Linux", "Use a Debian or Ubuntu virtual machine.")
    if os.geteuid() != 0:
        raise LabUnavailable("the lab needs root, for its namespaces and mounts", "Run it with sudo.")


def check_host() -> None:
    require_root()
    missing = [tool for tool in _PACKAGE_OF_TOOL if not shutil.which(tool, path=SYSTEM_PATH)]
    if missing:
        packages = " ".join(sorted({_PACKAGE_OF_TOOL[tool] for tool in missing}))
        raise LabUnavailable(f"the lab needs {', '.join(missing)}", f"Run: apt-get install {packages}")
    cgroups.hierarchy()
    try:
        run_tool(
            *("unshare", "--mount", "--uts", "--ipc", "--net", "--cgroup", "--pid", "--fork", "true"),
            doing="make the lab's namespaces",
            remedy="In a container, start it privileged.",
        )
        _try_overlay()
    except LabError as error:
        raise LabUnavailable(error.message, error.remedy) from error


def _try_overlay() -> None:
    with tempfile.TemporaryDirectory(dir=private_folder("running")) as scratch:
        for name in ("lower", "upper", "work"):
            Path(scratch, name).mkdir()
        run_tool(
            *("unshare", "--mount", "mount", "-t", "overlay", "overlay", "lower"),
            *("-o", "lowerdir=lower,upperdir=upper,workdir=work,volatile"),
            cwd=Path(scratch),
            doing=f"mount an overlay in {lab_home()}",
            remedy=f"It needs Linux 5.10 or later. Set {HOME_VARIABLE} to a folder on ext4, xfs or btrfs.",
        )
