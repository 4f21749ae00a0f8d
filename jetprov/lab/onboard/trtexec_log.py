"""How each version of trtexec writes its log."""

import sys
import time

from .trtexec_options import Version


class Failed(Exception):
    """The run is over, and its verdict is FAILED."""


class Log:
    def __init__(self, version: Version, command: list[str], verbose: bool) -> None:
        self.version = version
        self._command = " ".join(command)
        self._verbose = verbose

    @property
    def version_number(self) -> int:
        major, minor, patch = self.version[:3]
        return major * (10000 if major >= 10 else 1000) + minor * 100 + patch

    def banner(self, verdict: str) -> None:
        label = f" [TensorRT v{self.version_number}]" if self.version >= (8,) else ""
        build = f" [b{self.version[3]}]" if self.version >= (10, 4) else ""
        print(f"&&&& {verdict} TensorRT.trtexec{label}{build} # {self._command}", flush=True)

    def info(self, *lines: str) -> None:
        for line in lines:
            print(f"{self._stamp()}[I] {line}")

    def verbose(self, *lines: str) -> None:
        for line in lines if self._verbose else ():
            print(f"{self._stamp()}[V] {line}")

    def warning(self, line: str) -> None:
        self._complain(f"[W] {line}")

    def error(self, *lines: str) -> None:
        for line in lines:
            self._complain(f"[E] {line}")

    def library_error(self, code: int, line: str) -> None:
        self.error(f"Error[{code}]: {line}" if self.version >= (8,) else f"[TRT] {line}")

    def driver_error(self, *lines: str) -> None:
        sys.stdout.flush()
        print(*lines, sep="\n", file=sys.stderr)

    def dla_is_full(self) -> None:
        if self.version >= (8, 2):
            self.library_error(1, "Error Code 1: DLA (Failed to deserialize DLA loadable)")
            return
        self.driver_error(
            "NvMapMemAllocInternalTagged: 1074810371 error 12",
            "NvMapMemHandleAlloc: error 12",
            "NVMEDIA_DLA : 1686, ERROR: runtime loadBare failed. err: 0x6.",
        )
        self.error(
            "[TRT] ../rtExt/dla/native/dlaUtils.cpp (166) - DLA Error in deserialize: 7 "
            "(NvMediaDlaLoadLoadable : load loadable failed.)",
            "[TRT] FAILED_ALLOCATION: std::exception",
        )

    def failure(self, *lines: str) -> Failed:
        self.error(*lines)
        return Failed()

    def _complain(self, line: str) -> None:
        # Up to 8.0 the time stamp goes to stdout, whichever stream takes its message.
        if self.version < (8, 2):
            print(self._stamp(), end="")
            self.driver_error(line)
        else:
            self.driver_error(self._stamp() + line)

    def _stamp(self) -> str:
        now = time.localtime()
        month = now.tm_mon - (self.version < (7,))
        return time.strftime(f"[{month:02d}/%d/%Y-%H:%M:%S] ", now)
