"""Talks to the CUDA driver through ctypes. It needs no toolkit, and runs none of a library's host code."""

import base64
import ctypes
import glob
import hashlib
import os
import sys
import tempfile
from typing import Any

from jetprov.cuda.fatbin import CUBIN
from jetprov.facts.onboard.files import binaries_at, containers_in, mapped

_SMALLEST_PTX = b".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry jetprov_probe(){ret;}\n"
_MAJOR, _MINOR = 75, 76
_FATBIN_INPUT = 2
_NO_BINARY = 209


class _Gpu:
    def __init__(self) -> None:
        self._cuda = ctypes.CDLL("libcuda.so.1")
        self._call("cuInit", 0)
        device, context = self._number("cuDeviceGet", 0), ctypes.c_void_p()
        major, minor = (self._number("cuDeviceGetAttribute", which, device) for which in (_MAJOR, _MINOR))
        self.sm = major * 10 + minor
        self.version = self._number("cuDriverGetVersion")
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self._call("cuCtxSetCurrent", context)

    def load(self, image: bytes) -> int:
        module = ctypes.c_void_p()
        code: int = self._cuda.cuModuleLoadData(ctypes.byref(module), image)
        if not code:
            self._call("cuModuleUnload", module)
        return code

    def link(self, image: bytes) -> int:
        """Relocatable code that is loaded as a module gets another key than the one that a program seeks."""
        state = ctypes.c_void_p()
        self._call("cuLinkCreate_v2", 0, None, None, ctypes.byref(state))
        size = ctypes.c_size_t(len(image))
        code: int = self._cuda.cuLinkAddData_v2(state, _FATBIN_INPUT, image, size, None, 0, None, None)
        self._call("cuLinkDestroy", state)
        return code

    def _call(self, function: str, *arguments: object) -> None:
        code = getattr(self._cuda, function)(*arguments)
        if code:
            raise OSError(f"{function} failed with CUDA error {code}")

    def _number(self, function: str, *arguments: object) -> int:
        value = ctypes.c_int()
        self._call(function, ctypes.byref(value), *arguments)
        return value.value


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def identify() -> "dict[str, Any]":
    """Only an entry that the driver has just written tells its build stamp."""
    for name in ("CUDA_CACHE_DISABLE", "CUDA_CACHE_MAXSIZE", "CUDA_DISABLE_PTX_JIT"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="jetprov-cache-") as cache:
        os.environ["CUDA_CACHE_PATH"] = cache
        gpu = _Gpu()
        code = gpu.load(_SMALLEST_PTX)
        if code:
            raise OSError(f"compiling a trivial kernel failed with CUDA error {code}")
        entries = {
            os.path.relpath(path, cache): base64.b64encode(_read(path)).decode("ascii")
            for path in glob.glob(glob.escape(cache) + "/?/?/*")
        }
    library = next(line for line in _read("/proc/self/maps").splitlines() if b"/libcuda.so" in line)
    digest = hashlib.sha256(_read(os.fsdecode(library.split(None, 5)[5]))).hexdigest()
    return {"sm": gpu.sm, "version": gpu.version, "sha256": digest, "entries": entries}


def load_libraries(paths: "list[str]") -> None:
    """A workload: has the driver load every container that lacks a cubin for this GPU."""
    gpu = _Gpu()
    troubles = [f"there is no readable library at {path}" for path in paths if not binaries_at([path])]
    for path in binaries_at(paths):
        codes = set()
        with mapped(path) as data:
            for container in (one for one in containers_in(data) if one.entries):
                if any(cubin.arch == gpu.sm for cubin in container.of_kind(CUBIN)):
                    codes.add(0)
                else:
                    image = data[container.offset : container.offset + container.size]
                    codes.add(gpu.link(image) if container.relocatable else gpu.load(image))
        # Stubs and other GPUs' kernels have no binary, which matters only where nothing else loads.
        errors = codes if codes == {_NO_BINARY} else codes - {0, _NO_BINARY}
        troubles += [f"{path}: CUDA error {code}" for code in sorted(errors)]
    sys.exit("\n".join(troubles) or None)
