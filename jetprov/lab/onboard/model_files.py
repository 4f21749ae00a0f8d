"""Stand-in ONNX models and engines: a real header, then a description in place of the weights."""

import json
import struct
from typing import NamedTuple

_ENGINE_SIZE = 64 * 1024
_HEADER_SIZE = 48
# A protobuf whose first fields are an IR version and a producer name, as in every ONNX file.
_ONNX_START = b"\x08\x07\x12\x0bjetprov lab"
_SERIALIZATION_VERSIONS = {(8, 2): 205, (8, 4): 213, (8, 5): 232}


class Model(NamedTuple):
    """Times are for an AGX Orin's GPU, and a DLA at 1.4 GHz, with clocks locked."""

    input: tuple[str, str]
    output: tuple[str, str]
    loadables: int
    gpu_ms: float
    dla_ms: float
    # The layers between the loadables, which the DLA cannot run.
    fallback: str = "Reshape"
    # On the GPU. DLA layers have static shapes.
    profiles: int = 1


MODELS = {
    "resnet50": Model(("input", "1x3x224x224"), ("output", "1x1000"), 1, 1.5, 6.05),
    "yolo": Model(("images", "1x3x640x640"), ("output0", "1x12x8400"), 6, 3.5, 26.0, profiles=2),
    "groupnorm": Model(("input", "1x3x32x32"), ("output", "1x10"), 2, 0.5, 3.0, "InstanceNormalization"),
}


class Engine(NamedTuple):
    model: str
    tensorrt: list[int]
    sm: int
    loadables: int


class NotAnEngine(ValueError):
    pass


class TruncatedEngine(ValueError):
    pass


def onnx_bytes(model: str) -> bytes:
    return _ONNX_START + model.encode()


def model_in_onnx(content: bytes) -> str | None:
    """A user's own ONNX file behaves as ResNet-50."""
    by_content = {onnx_bytes(name): name for name in MODELS}
    return by_content.get(content, "resnet50") if content.startswith(_ONNX_START[:1]) else None


def serialization_version(tensorrt: list[int]) -> int:
    major, minor = tensorrt[:2]
    return _SERIALIZATION_VERSIONS.get((major, minor), 22 * major + minor)


def engine_bytes(engine: Engine) -> bytes:
    version = engine.tensorrt
    if version >= [8, 6]:
        header = struct.pack("<4sIQQ4B", b"ftrt", 0, 1, _ENGINE_SIZE, *version)
    else:
        header = struct.pack("<4sIQQ", b"ptrt", 0, serialization_version(version), _ENGINE_SIZE - 24)
    if version[:2] == [8, 2]:
        header += b"".join(b"\x02\x80\x01\x00" + bytes([number]) for number in version)
    return (header.ljust(_HEADER_SIZE, b"\0") + json.dumps(engine).encode()).ljust(_ENGINE_SIZE, b"\0")


def read_engine(content: bytes) -> Engine:
    if content[:4] not in (b"ptrt", b"ftrt"):
        raise NotAnEngine
    if len(content) < _ENGINE_SIZE:
        raise TruncatedEngine
    try:
        return Engine(*json.loads(content[_HEADER_SIZE:_ENGINE_SIZE].rstrip(b"\0")))
    except (TypeError, ValueError) as error:
        raise NotAnEngine from error
