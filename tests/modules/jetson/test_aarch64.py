"""The agent under Debian's aarch64 Python in qemu-user, with a real aarch64 library."""

import platform
import subprocess
from functools import partial

import pytest

from inventory.lab.make_payload import make_library
from jetprov.lab.base_root import base_layer
from jetprov.lab.cache import cached_layer
from jetprov.lab.programs import download_packages
from tests.cuda.payloads import failure
from tests.driving import Workspace

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="it emulates aarch64 on an x86-64 machine"),
]
FOREIGN = (
    *(
        "python3.11-minimal",
        "libpython3.11-minimal",
        "libpython3.11-stdlib",
        "libc6",
        "libc-bin",
        "libgcc-s1",
    ),
    *("zlib1g", "libexpat1", "libssl3", "libffi8", "libbz2-1.0", "liblzma5", "libxxhash0"),
)
LIBRARY = "usr/lib/aarch64-linux-gnu/libxxhash.so.0"
# The board's other programs stay the host's. Their loader finds its libraries without the cache.
INSTALL = r"""
mkdir /opt/arm64 && cd /opt/arm64 && tar x && rm usr/lib/*/libxxhash*
cp -a lib/aarch64-linux-gnu usr/lib/aarch64-linux-gnu lib/ld-linux-aarch64.so.1 /usr/lib/
emulate() {
    printf '#!/bin/sh\nexec /opt/arm64/usr/bin/qemu-aarch64-static -0 %s %s "$@"\n' "$1" "$2" >"$1"
    chmod +x "$1"
}
emulate /opt/arm64/usr/bin/python3 /opt/arm64/usr/bin/python3.11
emulate /usr/sbin/ldconfig /opt/arm64/sbin/ldconfig
ln -sf /opt/arm64/usr/bin/python3 /usr/bin/python3
ldconfig
"""
LOAD = """python3 -c 'import ctypes; print(ctypes.CDLL("libxxhash.so.0").XXH_versionNumber())'"""


def unpack(base, root):
    settings = root.parent / "apt.conf"
    settings.write_text('APT::Architectures { "amd64"; "arm64"; };\n')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("APT_CONFIG", str(settings))
        debs = download_packages(
            base, ["qemu-user-static", *(f"{name}:arm64" for name in FOREIGN)], root.parent
        )
    for deb in debs:
        wanted = "./usr/bin/qemu-aarch64-static" if deb.name.startswith("qemu") else "--exclude=./usr/share"
        script = 'dpkg-deb --fsys-tarfile "$1" | tar -x -C "$2" "$3"'
        subprocess.run(["sh", "-c", script, "sh", deb, root, wanted], check=True)


def test_an_aarch64_library_is_deployed_loaded_and_undone_and_the_hosts_kind_is_refused(start_lab, tmp_path):
    work = Workspace(start_lab("orin-nano-36.4.3"), tmp_path)
    userland = cached_layer("arm64", " ".join(FOREIGN), partial(unpack, base_layer()))
    with subprocess.Popen(["tar", "c", "-C", userland, "."], stdout=subprocess.PIPE) as tar:
        work.lab.board(work.lab.hosts[0]).sh(INSTALL, stdin=tar.stdout)
    (tmp_path / "libxxhash.so.0").write_bytes((userland / LIBRARY).read_bytes())

    work.declare(jetson_libraries=[{"name": "hash", "src": "libxxhash.so.0"}])
    assert work.apply("-t", "libraries").expect(0).host["status"] == "changed"
    assert work.sh(LOAD) == "801"
    work.run("rollback").expect(0)
    assert work.sh(LOAD, check=False) == ""

    make_library(tmp_path / "libdetector.so", 1)
    work.declare(jetson_libraries=[{"name": "detector", "src": "libdetector.so"}])
    assert "the board's processor is aarch64" in failure(work.apply("-t", "libraries").expect(1).host)
