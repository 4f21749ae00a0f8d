"""CUDA's errors, as programs print them: by number, by name, or in the runtime's own words."""

import re
from typing import NamedTuple


class CudaError(NamedTuple):
    code: int
    name: str
    wording: str


# The driver and the runtime have had the same numbers since CUDA 10.1.
ERRORS = (
    CudaError(
        2, "CUDA_ERROR_OUT_OF_MEMORY", r"cudaErrorMemoryAllocation|(?:cuda|cuMem).{0,200}out of memory"
    ),
    CudaError(35, "cudaErrorInsufficientDriver", r"CUDA driver version is insufficient"),
    CudaError(100, "CUDA_ERROR_NO_DEVICE", r"cudaErrorNoDevice|no CUDA-capable device"),
    CudaError(
        209,
        "CUDA_ERROR_NO_BINARY_FOR_GPU",
        r"cudaErrorNoKernelImageForDevice|no kernel image is available|capability sm_\d+ is not compatible",
    ),
    CudaError(218, "CUDA_ERROR_INVALID_PTX", r"cudaErrorInvalidPtx|a PTX JIT compilation failed"),
    CudaError(
        221,
        "CUDA_ERROR_JIT_COMPILER_NOT_FOUND",
        r"cudaErrorJitCompilerNotFound|PTX JIT compiler library not found",
    ),
    CudaError(
        222,
        "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
        r"cudaErrorUnsupportedPtxVersion|PTX was compiled with an unsupported toolchain",
    ),
    CudaError(
        223,
        "CUDA_ERROR_JIT_COMPILATION_DISABLED",
        r"cudaErrorJitCompilationDisabled|PTX JIT compilation was disabled",
    ),
    CudaError(700, "CUDA_ERROR_ILLEGAL_ADDRESS", r"cudaErrorIllegalAddress|an illegal memory access was"),
)
_NUMBERED = (
    r"cuda ?(?:runtime |driver )?(?:error|failure)[ :(=]{1,4}(?:(?:status|code)[ =:]{1,2})?([1-9]\d{0,2})\b"
)
_NAMED = r"\bCUDA_ERROR_[A-Z]|\bcudaError(?!_t\b)[A-Z]|\bCUDA (?:runtime )?error: \w"

# Matches a line that reports an error, known or not.
ANY = "(?i:" + "|".join([_NUMBERED, _NAMED, *(error.wording for error in ERRORS)]) + ")"


def code_of(line: str) -> int | None:
    for error in ERRORS:
        if re.search(f"{error.name}|{error.wording}", line, re.IGNORECASE):
            return error.code
    number = re.search(_NUMBERED, line, re.IGNORECASE)
    return int(number[1]) if number else None


def name_of(code: int | None) -> str | None:
    return next((error.name for error in ERRORS if error.code == code), None)
