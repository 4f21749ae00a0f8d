"""A library that carries a CUDA runtime needs a driver of that major version, whatever its GPU code."""

import pytest

from inventory.lab.make_payload import make_container
from jetprov.cuda.binaries import open_binary
from jetprov.cuda.targets import Target
from jetprov.cuda.verdicts import judge
from tests.cuda.payloads import compile_c

# Strings of libcudart 11.8, and those that 12.9 and 13.0 add.
CUDA_11 = ["CUDA driver version is insufficient for CUDA runtime version", "cudaErrorUnsupportedPtxVersion"]
CUDA_12 = [*CUDA_11, "cudaErrorCdpVersionMismatch"]
CUDA_13 = [*CUDA_12, "cuDeviceGetHostAtomicCapabilities"]


@pytest.mark.parametrize(
    ("strings", "driver", "verdict"),
    [
        (CUDA_13, (11, 4), "cannot_run"),
        (CUDA_13, (12, 6), "cannot_run"),
        (CUDA_12, (11, 4), "cannot_run"),
        (CUDA_13, (13, 0), "native"),
        (CUDA_12, (12, 2), "native"),
        (CUDA_11, (11, 4), "native"),
        (CUDA_13[1:], (11, 4), "native"),
    ],
)
def test_the_runtime_inside_a_library(tmp_path, strings, driver, verdict):
    code = ",".join(map(str, make_container("kernel", cubins=[87])))
    source = f'__attribute__((section(".nv_fatbin"), aligned(8))) const unsigned char code[] = {{{code}}};'
    source += "".join(f'const char *text{number} = "{text}";' for number, text in enumerate(strings))
    with open_binary(compile_c(tmp_path / "libapp.so", source)) as binary:
        judged = judge(binary.gpu_code(), Target(87, driver))
    refusals = [
        one.remedy.partition(" toolkit")[0] for one in judged.findings("app") if one.severity == "error"
    ]
    assert judged.verdict == verdict
    assert refusals == [f"Build it with the CUDA {driver[0]}.{driver[1]}"] * (verdict == "cannot_run")
