"""What stands behind the Python bindings: the hardware's side, asked in lines of JSON on standard input."""

import json
import os
import sys
import time
from contextlib import redirect_stdout
from typing import Any

from . import speed, state, trtexec_engine
from .dla import DlaCore
from .model_files import MODELS, Engine
from .trtexec_log import Log
from .trtexec_options import Version

_CONTEXT_MIB = 200


class _Logger(Log):
    def error(self, *lines: str) -> None:
        prefix = "[TensorRT] ERROR: " if self.version < (8, 2) else f"{self._stamp()}[TRT] [E] "
        self.driver_error(*(prefix + line.removeprefix("[TRT] ") for line in lines))

    def library_error(self, code: int, line: str) -> None:
        self.error(f"{code}: {line}" if self.version >= (8,) else line)


class _Library:
    def __init__(
        self, version: Version, dla_loadables: int, dla_slowness: float, dla_context_ms: float
    ) -> None:
        self._log = _Logger(version, [], verbose=False)
        self._board = state.hardware()
        self._slots, self._slowness, self._context_ms = dla_loadables, dla_slowness, dla_context_ms
        self._core_count = len(self._board["dla_devices"]) if dla_loadables else 0
        self._cores: dict[int, DlaCore] = {}
        self._free_mib = self._board["memory_mib"]

    def about(self) -> Any:
        return {"version": self._log.version, "dla_cores": self._core_count}

    def load(self, content: str, core: int) -> Any:
        board = self._board
        engine = trtexec_engine.deserialize(bytes.fromhex(content), self._log, board["sm"], self._core_count)
        if engine is None:
            return None
        model = MODELS[engine.model]
        compute_ms, enqueue_ms = speed.of_run(engine, board, core, self._slowness)
        kernel = state.read_json(state.RUNNING_KERNEL)["release"].partition("-")[0]
        return {
            "engine": engine,
            "tensors": [model.input, model.output],
            "profiles": 1 if engine.loadables else model.profiles,
            "listing": trtexec_engine.layer_listing(engine),
            "compute_ms": compute_ms,
            "enqueue_ms": enqueue_ms,
            "switch_ms": board["profile_switch_ms"].get(kernel, 0),
        }

    def context(self, fields: list[Any], core: int) -> bool:
        if self._free_mib < _CONTEXT_MIB:
            self._log.library_error(1, "Error Code 1: Cuda Runtime (out of memory)")
            return False
        if loadables := Engine(*fields).loadables:
            if core not in self._cores:
                self._cores[core] = DlaCore(core, self._board["dla_devices"][core], self._slots)
            if not self._cores[core].load(loadables):
                self._log.dla_is_full()
                return False
            time.sleep(self._context_ms / 1000)
        self._free_mib -= _CONTEXT_MIB
        return True


def main(argv: list[str], **settings: Any) -> None:
    library = _Library(**settings)
    for line in sys.stdin:
        call, *arguments = json.loads(line)
        with redirect_stdout(sys.stderr):
            answer = getattr(library, call)(*arguments)
        print(json.dumps(answer), flush=True)
    # At once: the DLA must be free when the program that used it has ended.
    os._exit(0)
