"""Makes what the lab's variables deploy, in build/ beside this file: a library and a ComputeCache.

The library is real, and needs a C compiler. The cache has the driver's format, and made-up kernels.
"""

import struct
import subprocess
from pathlib import Path

from jetprov.cuda.compute_cache import KNOWN_VERSION, fnv1a


def make_library(path: Path, version: int = 1) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f"int detector_version(void) {{ return {version}; }}"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


def make_cache(
    folder: Path, kernels: tuple[str, ...] = ("detect", "track"), version: int = KNOWN_VERSION
) -> Path:
    """With no index, which jetprov has to build."""
    for kernel in kernels:
        key, payload = f"Jan  1 202400:00:00HOST64sm_87.entry {kernel}".encode(), kernel.encode() * 100
        name = f"{fnv1a(key):016x}"
        entry = folder / name[0] / name[1] / name[2:]
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(
            struct.pack("<IQQQ", version, len(key), len(payload), fnv1a(payload)) + key + payload
        )
    return folder


if __name__ == "__main__":
    build = Path(__file__).parent / "build"
    make_library(build / "libdetector.so")
    make_cache(build / "ComputeCache")
