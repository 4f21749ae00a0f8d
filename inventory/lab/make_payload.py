"""Makes what the lab's variables deploy, in build/ beside this file: a library and a ComputeCache.

The libraries are real, and need a C compiler but no CUDA toolkit. Their kernels are made up.
"""

import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

from jetprov.cuda.compute_cache import KNOWN_VERSION, fnv1a


def make_library(path: Path, version: int = 1) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f"int detector_version(void) {{ return {version}; }}"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


def make_container(
    kernel: str, cubins: Sequence[int] = (), ptx: int | None = None, isa: int = 63, padding: int = 0
) -> bytes:
    """One fatbin container. The lab's driver takes 2 s to compile a megabyte of `padding`."""

    def entry(kind: int, arch: int, image: bytes) -> bytes:
        image += bytes(8 - len(image) % 8)
        fields = (kind, 0x101, 64, len(image), isa % 10, isa // 10, arch, 0x11)
        return struct.pack("<HHIQ8xHHI8xQ16x", *fields) + image

    entries = b"".join(entry(2, arch, f"\x7fELF.text.{kernel}".encode()) for arch in cubins)
    if ptx:
        text = f"\n.version {isa / 10}\n.target sm_{ptx}\n.visible .entry {kernel}(){{{' ' * padding}ret;}}\n"
        entries += entry(1, ptx, text.encode())
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def make_gpu_library(path: Path, container: bytes) -> Path:
    """Its `launch()` hands the container to the driver, and returns the CUDA error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f"""
        #include <dlfcn.h>
        __attribute__((section(".nv_fatbin"), aligned(8)))
        static const unsigned char code[] = {{{",".join(map(str, container))}}};
        int launch(void) {{
            void *driver = dlopen("libcuda.so.1", RTLD_NOW), *module;
            int (*init)(unsigned) = dlsym(driver, "cuInit");
            int (*load)(void **, const void *) = dlsym(driver, "cuModuleLoadData");
            return init(0) ?: load(&module, code);
        }}"""
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


def make_cache(
    folder: Path, kernels: tuple[str, ...] = ("detect", "track"), version: int = KNOWN_VERSION
) -> Path:
    """Of code made at run time, which is tied to no driver. With no index, which jetprov has to build."""
    for kernel in kernels:
        key, payload = b"Jan  1 202400:00:00HOST64sm_87BC\xc0\xde" + kernel.encode(), kernel.encode() * 100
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
    make_gpu_library(build / "libtracker.so", make_container("track", ptx=53, padding=500_000))
    make_cache(build / "ComputeCache")
