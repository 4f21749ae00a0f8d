"""The stand-in for `import tensorrt`, under the board's own Python, which may be 3.6.

It has the calls that load an engine, make contexts and run them, each only in the versions that have it.
Importing it also gives `ctypes` a stand-in for libcudart's streams and memory.
"""

import ctypes
import json
import os
import subprocess
import time
from types import SimpleNamespace
from typing import Any

_library = subprocess.Popen(
    [os.path.join(os.path.dirname(__file__), "library")], stdin=subprocess.PIPE, stdout=subprocess.PIPE
)


def _ask(*call: object) -> Any:
    assert _library.stdin
    assert _library.stdout
    _library.stdin.write(json.dumps(call).encode() + b"\n")
    _library.stdin.flush()
    return json.loads(_library.stdout.readline())


_about = _ask("about")
_VERSION = tuple(_about["version"])
__version__ = ".".join(map(str, _VERSION))
_FLOAT = SimpleNamespace(itemsize=4)
TensorIOMode = SimpleNamespace(INPUT=1, OUTPUT=2)
LayerInformationFormat = SimpleNamespace(ONELINE=0)

# When each stream's work ends, by handle; and the addresses that cudaMalloc has given out.
_streams: "dict[int, float]" = {}
_buffers: "set[int]" = set()


class _Cudart:
    def cudaStreamCreate(self, stream: Any) -> int:
        stream._obj.value = len(_streams) + 1
        _streams[stream._obj.value] = 0
        return 0

    def cudaStreamSynchronize(self, stream: Any) -> int:
        time.sleep(max(_streams[stream.value] - time.monotonic(), 0))
        return 0

    def cudaMalloc(self, address: Any, size: Any) -> int:
        address._obj.value = (len(_buffers) + 1) << 32
        _buffers.add(address._obj.value)
        return 0

    def cudaMemset(self, address: Any, value: int, size: Any) -> int:
        return int(address.value not in _buffers)


def _load_library(name: str, *arguments: Any, real: Any = ctypes.CDLL, **options: Any) -> Any:
    return _Cudart() if "libcudart.so" in str(name) else real(name, *arguments, **options)


vars(ctypes)["CDLL"] = _load_library


def _offer(to: object, first: "tuple[int, ...]", end: "tuple[int, ...]" = (99,), **members: object) -> None:
    if first <= _VERSION < end:
        vars(to).update(members)


class Logger:
    WARNING = 2

    def __init__(self, min_severity: int = WARNING) -> None:
        self.min_severity = min_severity


def init_libnvinfer_plugins(logger: Logger, namespace: str) -> bool:
    return True


class Runtime:
    def __init__(self, logger: Logger) -> None:
        _offer(self, (7, 2), DLA_core=0, num_DLA_cores=_about["dla_cores"])

    def deserialize_cuda_engine(self, content: bytes) -> Any:
        core = vars(self).get("DLA_core", 0) if _VERSION >= (7, 2) else 0
        core = core if core < _about["dla_cores"] else 0
        loaded = _ask("load", content.hex(), core)
        return loaded and _Engine(loaded, core)


class _Engine:
    """With two profiles, the batch size is dynamic."""

    def __init__(self, loaded: Any, core: int) -> None:
        self._loaded, self._core = loaded, core
        self.num_optimization_profiles = profiles = loaded["profiles"]
        self._names = names = [name for name, _ in loaded["tensors"]]
        self._shapes = shapes = [tuple(map(int, shape.split("x"))) for _, shape in loaded["tensors"]]
        declared = [(-1, *shape[1:]) if profiles > 1 else shape for shape in shapes]
        inspector = SimpleNamespace(get_engine_information=lambda layout: loaded["listing"])
        _offer(self, (8, 2), create_engine_inspector=lambda: inspector)
        by_index = {
            "num_bindings": 2 * profiles,
            "has_implicit_batch_dimension": False,
            "binding_is_input": lambda index: index % 2 == 0,
            "is_shape_binding": lambda index: False,
            "get_binding_shape": lambda index: declared[index % 2],
            "get_binding_dtype": lambda index: _FLOAT,
            "get_binding_vectorized_dim": lambda index: -1,
            "get_binding_components_per_element": lambda index: 1,
            "get_profile_shape": lambda profile, index: [shapes[index % 2]] * 3,
        }
        by_name = {
            "num_io_tensors": 2,
            "get_tensor_name": names.__getitem__,
            "get_tensor_mode": lambda name: names.index(name) + 1,
            "is_shape_inference_io": lambda name: False,
            "get_tensor_shape": lambda name: declared[names.index(name)],
            "get_tensor_dtype": lambda name: _FLOAT,
            "get_tensor_vectorized_dim": lambda name: -1,
            "get_tensor_components_per_element": lambda name: 1,
            "get_tensor_profile_shape": lambda name, profile: [shapes[names.index(name)]] * 3,
        }
        _offer(self, (6,), (10,), **by_index)
        _offer(self, (8, 5), (99,), **by_name)

    def create_execution_context(self) -> Any:
        return _Context(self) if _ask("context", self._loaded["engine"], self._core) else None


class _Context:
    def __init__(self, engine: _Engine) -> None:
        self._loaded, self._profile = engine._loaded, 0
        self._is_static = self._has_shape = engine.num_optimization_profiles == 1
        names, shapes = engine._names, engine._shapes
        addresses: dict[str, int] = {}
        by_index = {
            "set_binding_shape": lambda index, shape: self._set_shape(index == 2 * self._profile),
            "get_binding_shape": lambda index: shapes[index % 2],
            "execute_async_v2": lambda all_, stream: self._enqueue(all_[2 * self._profile :][:2], stream),
        }
        by_name = {
            "set_input_shape": lambda name, shape: self._set_shape(name == names[0]),
            "get_tensor_shape": lambda name: shapes[names.index(name)],
            "set_tensor_address": lambda name, address: addresses.update({name: address}) or name in names,
            "execute_async_v3": lambda stream: self._enqueue([addresses.get(name) for name in names], stream),
        }
        _offer(self, (6,), (10,), **by_index)
        _offer(self, (8, 5), (99,), **by_name)
        _offer(self, (7, 2), set_optimization_profile_async=self._select)

    def _select(self, profile: int, stream: int) -> bool:
        if profile >= self._loaded["profiles"] or stream not in _streams:
            raise RuntimeError("Error in set optimization profile async.")
        self._profile, self._has_shape = profile, self._is_static
        time.sleep(self._loaded["switch_ms"] / 1000)
        return True

    def _set_shape(self, is_input_of_profile: bool) -> bool:
        self._has_shape |= is_input_of_profile
        return is_input_of_profile

    def _enqueue(self, addresses: Any, stream: int) -> bool:
        if not self._has_shape or len(_buffers.intersection(addresses)) != 2:
            return False
        _streams[stream] = max(_streams[stream], time.monotonic()) + self._loaded["compute_ms"] / 1000
        time.sleep(self._loaded["enqueue_ms"] / 1000)
        return True
