"""The layer with the real programs: Debian's Docker engine and registry, and Compose from conda-forge."""

import asyncio
import shutil
from functools import partial
from pathlib import Path

from jetprov.lab import sandbox
from jetprov.lab.cache import cached_layer
from jetprov.lab.host import make_folder, run_tool
from jetprov.lab.programs import download_packages
from jetprov.lab.pythons import install_from_conda

# The shell and the tools of the lab's images. On a board it is out of the way.
BUSYBOX = "usr/lib/jetson-lab-docker/busybox"

_PACKAGES = (
    *("docker.io", "containerd", "runc", "tini", "docker-registry", "busybox-static"),
    *("iptables", "libip6tc2", "libnetfilter-conntrack3", "libnfnetlink0", "libnftnl11", "netbase"),
)
_COMPOSE = "docker-compose>=2.20,<3"
_INSTALL = f"""
dpkg-deb --fsys-tarfile /debs/busybox-static_*.deb | tar -xO ./bin/busybox > /{BUSYBOX}
chmod 755 /{BUSYBOX}
rm /debs/busybox-static_*.deb
DEBIAN_FRONTEND=noninteractive dpkg --install /debs/*.deb
rm -r /debs
"""


def engine_layer(base: Path) -> Path:
    recipe = " ".join((base.name, *_PACKAGES, _COMPOSE, _INSTALL))
    return cached_layer("docker", recipe, partial(_build, base))


def _build(base: Path, root: Path) -> None:
    scratch = root.parent
    for folder in ("debs", "usr/libexec/docker/cli-plugins", Path(BUSYBOX).parent):
        make_folder(root / folder)
    for deb in download_packages(base, _PACKAGES, scratch):
        deb.rename(root / "debs" / deb.name)
    asyncio.run(install_from_conda(_COMPOSE, scratch / "compose", scratch))
    shutil.copy(scratch / "compose/bin/docker-compose", root / "usr/libexec/docker/cli-plugins")
    run_tool(
        *sandbox.NEW_NAMESPACES,
        "--net",
        *sandbox.in_new_root([base], *sandbox.CONFINED, "sh", "-ec", _INSTALL),
        cwd=scratch,
        doing="install Docker in the lab's layer",
    )
