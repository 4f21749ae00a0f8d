import re
from collections import Counter
from collections.abc import Iterator

from jetprov.cuda.error_messages import ANY, code_of, name_of
from jetprov.cuda.targets import Target
from jetprov.explain.contract import Explanation, Kind, counted, first, lines_with
from jetprov.explain.kinds.program_error import FREE_GPU_MEMORY
from jetprov.findings import Finding

_NVMAP = r"NvMapMem\w+:.{0,40}error 12"
_INSPECT = "'jetprov inspect FILE --target sm_87' names the files that lack code for a GPU."
# By code: the finding's rule, message and remedy.
_MEANINGS = {
    2: (
        "cuda-out-of-memory",
        "CUDA says that it is out of memory",
        "The CPU and the GPU share the board's memory: watch tegrastats. If plenty is free, suspect a "
        "library "
        "with no code for this GPU, as in field case D, where the first cudaMalloc was very slow too. "
        f"{_INSPECT}",
    ),
    35: (
        "cuda-driver-too-old",
        "the program's CUDA runtime is newer than the driver, or it finds no driver",
        "The driver comes with L4T. Use that release's CUDA, or its cuda-compat package. Start a container "
        "with --runtime nvidia.",
    ),
    100: (
        "cuda-no-device",
        "CUDA sees no GPU",
        "Put the user in the group video, and start a container with --runtime nvidia.",
    ),
    209: (
        "no-code-for-gpu",
        "a library has no code that this GPU can run",
        "A Jetson runs only cubins of its own architecture: sm_80 and sm_86 do not do for an Orin. "
        f"{_INSPECT}",
    ),
    218: (
        "invalid-ptx",
        "the driver could not compile a library's PTX",
        f"Build it with native code. {_INSPECT}",
    ),
    221: (
        "jit-compiler-missing",
        "a library has only PTX for this GPU, and libnvidia-ptxjitcompiler cannot be loaded",
        f"Build it with native code, or give the container the board's driver libraries. {_INSPECT}",
    ),
    222: (
        "ptx-too-new",
        "a library has only PTX for this GPU, from a newer CUDA than the driver's",
        f"Build it with native code, or with the board's own CUDA. {_INSPECT}",
    ),
    223: (
        "jit-disabled",
        "a library has no native code for this GPU, and CUDA_DISABLE_PTX_JIT keeps it from compiling",
        "Without that variable it compiles at its first start, which can take minutes (field case C). The "
        "library that prints the error need not be the one: 'jetprov jit INVENTORY -- COMMAND' names it. "
        "Rebuild that, or ship a warm cache: 'jetprov cache capture', then jetson_compute_cache.",
    ),
    700: (
        "illegal-address",
        "a kernel used an address that is not its own",
        "Every later call fails too. Find the kernel with CUDA_LAUNCH_BLOCKING=1, or compute-sanitizer.",
    ),
}


class CudaErrors(Kind):
    name = "cuda-error"
    title = "a program's CUDA errors"
    sign = f"{ANY}|{_NVMAP}"
    companions = r"nvbufsurftransform|^Traceback \(most recent|^Segmentation fault"

    def explain(self, text: str, command: str) -> Explanation:
        counts = Counter(map(code_of, _error_lines(text)))
        errors = [{"code": code, "name": name_of(code), "count": count} for code, count in counts.items()]
        crashed = "Segmentation fault" in text
        shows = [
            f"Error {code}, {name_of(code) or 'unknown'}, on {counted(count, 'line')}."
            for code, count in counts.items()
            if code
        ]
        shows += ["The program then crashed."] * crashed
        return Explanation({"errors": errors, "crashed": crashed}, shows, list(findings(text)))


def findings(text: str) -> Iterator[Finding]:
    evidence: dict[int | None, str] = {}
    for line in _error_lines(text):
        evidence.setdefault(code_of(line), line[:300])
    if refusals := lines_with(_NVMAP, text, 1):
        # CUDA's own "out of memory" only repeats it.
        evidence.pop(2, None)
    sm = first(r"capability sm_(\d{2,3}) is not compatible", text)
    for code, line in evidence.items():
        unknown = (
            "cuda-error",
            "CUDA reports an error that jetprov does not know",
            "It is listed in cuda.h.",
        )
        rule, message, remedy = _MEANINGS.get(code or 0, unknown)
        if code == 209:
            remedy += f"\n{Target(int(sm)).build_settings}" if sm else " It gives the compiler's flags too."
        yield Finding(rule, "error", message, remedy, evidence=line)
    if refusals:
        message = "the kernel refused the GPU some memory"
        yield Finding("nvmap-refused", "error", message, FREE_GPU_MEMORY, evidence=refusals)


def _error_lines(text: str) -> list[str]:
    return list(filter(re.compile(ANY).search, text.split("\n")))
