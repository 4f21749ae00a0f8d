"""Runs on the board, under Python 3.6 or later: what only TensorRT's own API can tell.

It takes a request as JSON, and prints its answer as JSON on one marked line. It needs the standard library,
TensorRT's bindings and the CUDA runtime, which JetPack has.
"""

import contextlib
import ctypes
import glob
import importlib
import json
import math
import os
import statistics
import sys
import time
from typing import Any

MARK = "jetprov-probe: "
_WARM_UP = 3


class Unable(Exception):
    """The question cannot be asked on this board, or of this engine."""


def _checked(result: Any, call: str) -> Any:
    if result is None or result is False:
        raise RuntimeError(call + " failed")
    return result


def _milliseconds_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


def _available_mib() -> int:
    with open("/proc/meminfo") as file:
        return next(int(line.split()[1]) for line in file if line.startswith("MemAvailable:")) // 1024


class Tensorrt:
    def __init__(self, request: Any) -> None:
        try:
            self.api = importlib.import_module("tensorrt")
        except ModuleNotFoundError as error:
            raise Unable("TensorRT's Python bindings are not installed") from error
        self.logger = self.api.Logger(self.api.Logger.WARNING)
        self.plugins = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in request["plugins"]]
        self.api.init_libnvinfer_plugins(self.logger, "")
        self.runtime = self.api.Runtime(self.logger)
        # The core must be chosen before an engine is loaded. Old bindings cannot, and use core 0.
        if request["core"] is not None and hasattr(self.runtime, "DLA_core"):
            self.runtime.DLA_core = request["core"]
        elif request["core"]:
            raise Unable(f"the bindings of TensorRT {self.api.__version__} can only use DLA core 0")
        # Python would free a context that nothing refers to.
        self.held: list[Any] = []

    def load(self, path: str) -> Any:
        with open(path, "rb") as file:
            self.held.append(_checked(self.runtime.deserialize_cuda_engine(file.read()), "loading " + path))
        return self.held[-1]

    def listing(self, engine: Any) -> str:
        if not hasattr(engine, "create_engine_inspector"):
            return ""
        inspector = engine.create_engine_inspector()
        return str(inspector.get_engine_information(self.api.LayerInformationFormat.ONELINE))


def contexts(tensorrt: Tensorrt, request: Any) -> Any:
    """Makes each engine's contexts in turn, and stops at the first that is refused."""
    answer: Any = {"engines": [], "stopped_by": None}
    for path, wanted in request["engines"]:
        engine = tensorrt.load(path)
        times: list[float] = []
        answer["engines"].append({"create_ms": times, "listing": tensorrt.listing(engine)})
        largest_mib = 0
        for _ in range(wanted):
            available = _available_mib()
            if available - largest_mib < request["keep_free_mib"]:
                return dict(answer, stopped_by="reserve")
            start = time.perf_counter()
            context = engine.create_execution_context()
            if context is None:
                return dict(answer, stopped_by="refusal")
            times.append(_milliseconds_since(start))
            tensorrt.held.append(context)
            largest_mib = max(largest_mib, available - _available_mib())
    return answer


class Cuda:
    """The bindings give neither streams nor device memory."""

    def __init__(self) -> None:
        for name in ["libcudart.so", *sorted(glob.glob("/usr/local/cuda/lib64/libcudart.so.*"))]:
            with contextlib.suppress(OSError):
                self._library = ctypes.CDLL(name)
                break
        else:
            raise Unable("the CUDA runtime, libcudart.so, was not found")
        self._stream = ctypes.c_void_p()
        self._call("cudaStreamCreate", ctypes.byref(self._stream))
        self.stream = self._stream.value

    def zeroes(self, size: int) -> Any:
        address = ctypes.c_void_p()
        self._call("cudaMalloc", ctypes.byref(address), ctypes.c_size_t(size))
        self._call("cudaMemset", address, 0, ctypes.c_size_t(size))
        return address.value

    def wait(self) -> None:
        self._call("cudaStreamSynchronize", self._stream)

    def _call(self, function: str, *arguments: Any) -> None:
        code = getattr(self._library, function)(*arguments)
        if code:
            raise RuntimeError(f"{function} failed with CUDA error {code}")


def _buffer_size(shape: Any, dtype: Any, vector_axis: int, vector_length: int) -> int:
    size = dtype.itemsize
    for axis, length in enumerate(shape):
        if length < 0:
            raise Unable("the engine has an output whose shape depends on its data")
        size *= length + (-length % vector_length if axis == vector_axis else 0)
    return max(1, math.ceil(size))


class ByIndex:
    """TensorRT 8's bindings: each profile has its own run of indexes."""

    def __init__(self, engine: Any, context: Any, cuda: Cuda) -> None:
        if engine.has_implicit_batch_dimension:
            raise Unable("the engine has an implicit batch size, and so no profiles")
        self._engine, self._context, self._cuda = engine, context, cuda
        self._addresses: dict[int, list[int]] = {}

    def prepare(self, profile: int) -> None:
        engine, context = self._engine, self._context
        each = engine.num_bindings // engine.num_optimization_profiles
        own = range(profile * each, (profile + 1) * each)
        for index in filter(engine.binding_is_input, own):
            if engine.is_shape_binding(index):
                raise Unable("the engine takes a shape as an input")
            if -1 in tuple(engine.get_binding_shape(index)):
                usual = engine.get_profile_shape(profile, index)[1]
                _checked(context.set_binding_shape(index, usual), "set_binding_shape")
        if profile not in self._addresses:
            self._addresses[profile] = [
                self._buffer(n) if n in own else 0 for n in range(engine.num_bindings)
            ]

    def _buffer(self, index: int) -> Any:
        engine, shape = self._engine, self._context.get_binding_shape(index)
        vectors = engine.get_binding_vectorized_dim(index), engine.get_binding_components_per_element(index)
        return self._cuda.zeroes(_buffer_size(shape, engine.get_binding_dtype(index), *vectors))

    def enqueue(self, profile: int) -> None:
        _checked(self._context.execute_async_v2(self._addresses[profile], self._cuda.stream), "the enqueue")


class ByName:
    """TensorRT 10's tensors."""

    def __init__(self, api: Any, engine: Any, context: Any, cuda: Cuda) -> None:
        self._engine, self._context, self._cuda = engine, context, cuda
        self._names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        self._inputs = [
            name for name in self._names if engine.get_tensor_mode(name) == api.TensorIOMode.INPUT
        ]
        self._addresses: dict[tuple[int, str], int] = {}

    def prepare(self, profile: int) -> None:
        engine, context = self._engine, self._context
        for name in self._inputs:
            if engine.is_shape_inference_io(name):
                raise Unable("the engine takes a shape as an input")
            if -1 in tuple(engine.get_tensor_shape(name)):
                usual = engine.get_tensor_profile_shape(name, profile)[1]
                _checked(context.set_input_shape(name, usual), "set_input_shape")
        for name in self._names:
            if (profile, name) not in self._addresses:
                self._addresses[profile, name] = self._buffer(name)
            _checked(context.set_tensor_address(name, self._addresses[profile, name]), "set_tensor_address")

    def _buffer(self, name: str) -> Any:
        engine, shape = self._engine, self._context.get_tensor_shape(name)
        vectors = engine.get_tensor_vectorized_dim(name), engine.get_tensor_components_per_element(name)
        return self._cuda.zeroes(_buffer_size(shape, engine.get_tensor_dtype(name), *vectors))

    def enqueue(self, profile: int) -> None:
        _checked(self._context.execute_async_v3(self._cuda.stream), "the enqueue")


def switches(tensorrt: Tensorrt, request: Any) -> Any:
    """Medians for selecting profile 0 again and again, and for alternating where there are two."""
    engine = tensorrt.load(request["engine"])
    context = _checked(engine.create_execution_context(), "create_execution_context")
    tensorrt.held.append(context)
    cuda = Cuda()
    by_index = hasattr(engine, "num_bindings")
    tensors = ByIndex(engine, context, cuda) if by_index else ByName(tensorrt.api, engine, context, cuda)

    def infer(profile: int) -> "tuple[float, float]":
        start = time.perf_counter()
        tensors.enqueue(profile)
        enqueued = _milliseconds_since(start)
        cuda.wait()
        return enqueued, _milliseconds_since(start)

    def cycle(profile: int) -> "dict[str, float]":
        start = time.perf_counter()
        _checked(context.set_optimization_profile_async(profile, cuda.stream), "the switch")
        cuda.wait()
        call = _milliseconds_since(start)
        tensors.prepare(profile)
        (enqueue, first), (_, steady) = infer(profile), infer(profile)
        return {"call_ms": call, "enqueue_ms": enqueue, "first_ms": first, "steady_ms": steady}

    def medians(profiles: int) -> "list[dict[str, float]]":
        """For each profile apart: one median of both would hide the slower."""
        turns = range(_WARM_UP + max(request["iterations"], profiles))
        cycles = [cycle(turn % profiles) for turn in turns][_WARM_UP:]
        return [
            {name: statistics.median(one[name] for one in cycles[first::profiles]) for name in cycles[0]}
            for first in range(profiles)
        ]

    patterns = {"same": 1, "alternating": 2} if engine.num_optimization_profiles > 1 else {"same": 1}
    return {"patterns": {name: medians(profiles) for name, profiles in patterns.items()}}


def main(request: Any) -> None:
    # Should memory run out after all, the kernel is to end this process and not the workload.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")
    try:
        tensorrt = Tensorrt(request)
        answer = {"contexts": contexts, "switches": switches}[request["question"]](tensorrt, request)
    except Unable as reason:
        answer = {"unable": str(reason)}
    except (ImportError, OSError, RuntimeError) as error:
        answer = {"error": str(error)}
    print("\n" + MARK + json.dumps(answer), flush=True)
    # TensorRT can crash when Python frees its objects in the wrong order.
    os._exit(0)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
