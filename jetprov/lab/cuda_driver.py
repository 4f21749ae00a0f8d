"""The stand-in CUDA driver's files, for the BSP's package and for a CUDA upgrade package."""

import tempfile
from datetime import datetime
from pathlib import Path

from jetprov.lab.debs import program
from jetprov.lab.host import run_tool

_SOURCE = Path(__file__).with_name("libcuda.c")


def driver_files(folder: str, cuda: str, sm: int, built: str) -> dict[str, str | bytes]:
    """`built` is a package's time stamp: each build of the driver has cache keys of its own."""
    major, minor = map(int, cuda.split(".")[:2])
    moment = datetime.strptime(built, "%Y%m%d%H%M%S").ctime()
    stamp = moment[4:11] + moment[20:] + moment[11:19]
    helper = f"{folder}/cuda-driver"
    defined = {
        "CUDA_VERSION": major * 1000 + minor * 10,
        "SM": sm,
        "STAMP": f'"{stamp}"',
        "HELPER": f'"{helper}"',
    }
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "libcuda.so.1")
        run_tool(
            *("cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library, _SOURCE),
            *(f"-D{name}={value}" for name, value in defined.items()),
            doing="build the stand-in CUDA driver",
            remedy="Run: apt-get install gcc libc6-dev",
        )
        return {
            f"{folder}/libcuda.so.1": library.read_bytes(),
            helper: program("cuda_driver", cuda=(major, minor), sm=sm, stamp=stamp),
        }
