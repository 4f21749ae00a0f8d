"""What an audit needs of the running containers. It starts none, and no variable's value leaves the board."""

import contextlib
import glob
import os
import re
import shutil
from typing import Any, List

from jetprov.facts.onboard.docker_api import Docker, Json, Unavailable, require_running

_LISTS = "/etc/nvidia-container-runtime/host-files-for-container.d/*.csv"
_APT_SOURCE = "/etc/apt/sources.list.d/nvidia-l4t-apt-source.list"
_LARGEST_READ = 16 << 20


def _text(path: str) -> str:
    """A container decides what its files are, so only a plain one is read."""
    if os.path.islink(path) or not os.path.isfile(path):
        return ""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(_LARGEST_READ).decode("utf-8", "replace")
    return ""


def _tensorrt(root: str) -> List[str]:
    versions = [path.rpartition(".so.")[2] for path in glob.glob(root + "/usr/lib/*/libnvinfer.so.*.*")]
    for stanza in _text(root + "/var/lib/dpkg/status").split("\n\n"):
        if re.match(r"\s*Package: libnvinfer\d+\n", stanza) and " ok installed" in stanza:
            versions += re.findall(r"^Version: (\S+)", stanza, re.M)
    return versions


def _l4t(container: Json, root: str) -> List[str]:
    """Each with where it says so."""
    image = container["Config"]["Image"]
    signs = (
        ("its L4T_VERSION", r"^L4T_VERSION=r?(\d\d\.\d+)", "\n".join(container["Config"]["Env"] or ())),
        ("its tag", r":(?:[^:/]*[-_])?r([3-9]\d\.\d+)[^:/]*$", image),
        ("its apt source", r"^deb .* r(\d\d\.\d+) ", _text(root + _APT_SOURCE)),
    )
    for where, pattern, text in signs:
        found = re.search(pattern, text, re.M)
        if found:
            return [found.group(1), where]
    return []


def take() -> Any:
    """None where no Docker runs."""
    if not shutil.which("docker"):
        return None
    try:
        require_running()
        docker = Docker()
        running = [docker.container(one["Id"]) for one in docker.call("GET", "/containers/json")]
    except Unavailable as error:
        if "not running" in str(error):
            return None
        raise OSError("Permission denied") from None
    containers = []
    for one in filter(None, running):
        root = "/proc/{}/root".format(one["State"]["Pid"])
        containers.append(
            {
                "name": one["Name"][1:],
                "image": one["Config"]["Image"],
                "mounts": [mount["Source"] for mount in one["Mounts"] if mount.get("Source")],
                "tensorrt": _tensorrt(root),
                "l4t": _l4t(one, root) or None,
            }
        )
    rows = [line.partition(",") for path in glob.glob(_LISTS) for line in _text(path).splitlines()]
    listed = {path.strip() for kind, _, path in rows if kind.strip() == "lib"}
    return {"containers": containers, "absent": sorted(path for path in listed if not glob.glob(path))}
