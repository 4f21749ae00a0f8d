"""What dpkg says is installed, and which packages make up the BSP and each JetPack component."""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from jetprov.errors import UnreadableOutput
from jetprov.jetson.versions import dpkg_order, l4t_of_package, leading

CORE = "nvidia-l4t-core"
STOCK_KERNEL = "nvidia-l4t-kernel"
BOOTLOADER = "nvidia-l4t-bootloader"
# Installing these writes the boot firmware.
FIRMWARE = (BOOTLOADER, "nvidia-l4t-jetson-orin-nano-qspi-updater")
# The leading star takes in vendors' kernels, such as avt-nvidia-l4t-kernel.
BSP = ("*nvidia-l4t-*", "nvidia-jetpack*")
KERNEL = ("*nvidia-l4t-*kernel*", "nvidia-l4t-initrd")


@dataclass(frozen=True)
class Component:
    members: tuple[str, ...]
    # The packages whose version is the component's; nvidia-tensorrt and its like carry JetPack's.
    versioned_by: str
    parts: int
    # Whether an older version that is still installed is as usable as the newest.
    side_by_side: bool = False
    # For apt's preferences: what matches the package versions of one version of the component.
    version_pattern: str = "/^{}[.-]/"


_CUDA_LIBRARIES = ("cublas", "cudla", "cufft", "cufile", "curand", "cusolver", "cusparse", "npp", "nvjitlink")
# On JetPack 4 these name each library file that a container gets from the board.
_MOUNTS = "nvidia-container-csv-"
COMPONENTS = {
    "tensorrt": Component(
        (
            "tensorrt*",
            "*libnvinfer*",
            "libnvonnxparsers*",
            "libnvparsers*",
            "nvidia-tensorrt*",
            f"{_MOUNTS}tensorrt",
        ),
        r"libnvinfer\d+|tensorrt",
        3,
    ),
    "cudnn": Component(("libcudnn*", "nvidia-cudnn*", f"{_MOUNTS}cudnn"), r"libcudnn\d+(-cuda-\d+)?", 3),
    "cuda": Component(
        (
            "cuda-*",
            "nvidia-cuda",
            "nvidia-cuda-dev",
            f"{_MOUNTS}cuda",
            *(f"lib{name}*" for name in _CUDA_LIBRARIES),
        ),
        r"cuda-(cudart|toolkit)-\d+-\d+",
        2,
        side_by_side=True,
    ),
    "deepstream": Component(("deepstream-*",), r"deepstream-[\d.]+", 3),
}
# Docker is pinned like these, but is no part of JetPack, and does not follow a move of the BSP.
PINNABLE = COMPONENTS | {
    "docker": Component(
        ("docker.io", "docker-ce*"), r"docker\.io|docker-ce", 3, version_pattern="/^([0-9]+:)?{}[.+-]/"
    )
}

# dpkg also installs names with an underscore, which Debian's policy forbids.
NAME = r"[a-z0-9][a-z0-9+._-]*"
_ROW = re.compile(rf"([uihrp])([ncHUFWti])([ R]?)\s+({NAME}(?::[\w-]+)?)(?:\s+(\S+).*|\s*)")
_QUERY = r"""
native=$(dpkg --print-architecture) || exit
rows=$(dpkg-query -W -f='${db:Status-Abbrev} ${Package}:${Architecture} ${Version}\n' -- "$@")
status=$?
printf '%s\n' "$rows" | sed -E "s/^(... [^:]*):($native|all|) /\1 /"
exit $status
"""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    held: bool = False
    # False when an installation was left half done.
    sound: bool = True


def query(patterns: Iterable[str]) -> list[str]:
    """The command whose output `parse_installed` reads. It exits 1 when a pattern matches nothing.

    As in apt, only a package of another architecture than the board's is named `NAME:ARCH`.
    """
    return ["sh", "-c", _QUERY, "sh", *patterns]


def parse_installed(listing: str) -> dict[str, Package]:
    """Rows of status, name and version, as `dpkg -l` has them. Those not installed are left out."""
    installed = {}
    for line in filter(str.strip, listing.splitlines()):
        row = _ROW.fullmatch(line)
        if not row or (row[2] not in "nc" and not row[5]):
            raise UnreadableOutput("dpkg's list of packages", line)
        wanted, state, error, name, version = row.groups()
        if state not in "nc":
            installed[name] = Package(name, version, wanted == "h", state in "iWt" and error != "R")
    return installed


def release_of(installed: Mapping[str, Package], name: str = CORE) -> str | None:
    return l4t_of_package(installed[name].version) if name in installed else None


def matching(installed: Mapping[str, Package], patterns: Iterable[str]) -> list[Package]:
    names = {name for glob in patterns for name in fnmatch.filter(installed, glob)}
    return [installed[name] for name in sorted(names)]


def versions_of(component: Component, installed: Mapping[str, Package]) -> list[str]:
    """Newest first: two CUDA toolkits can be installed side by side."""
    found = {
        package.version for name, package in installed.items() if re.fullmatch(component.versioned_by, name)
    }
    return sorted(found, key=dpkg_order, reverse=True)


def version_of(component: Component, installed: Mapping[str, Package]) -> str | None:
    found = versions_of(component, installed)
    return leading(found[0], component.parts) if found else None
