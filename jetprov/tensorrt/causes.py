"""Why TensorRT could not load, build or run an engine, from its messages."""

import re
from dataclasses import dataclass

_REBUILD = "Build the engine on this kind of board; jetson_engine does that from 'onnx'."


@dataclass(frozen=True)
class Cause:
    kind: str
    text: str
    remedy: str


# The first that matches counts. The text may refer to the pattern's groups.
_KNOWN = {
    r"expecting library version ([\d.]*\d) got ([\d.]*\d)": Cause(
        "tensorrt_version", r"the engine was built by TensorRT \2, and the board has \1", _REBUILD
    ),
    r"Version tag does not match": Cause(
        "tensorrt_version", "the engine was built by another version of TensorRT", _REBUILD
    ),
    r"incompatible device, expecting compute ([\d.]*\d) got compute ([\d.]*\d)": Cause(
        "wrong_gpu", r"the engine was built for compute capability \2, and the board has \1", _REBUILD
    ),
    r"Magic tag does not match|kPLAN_MAGIC_TAG failed": Cause(
        "not_an_engine",
        "the file is not an engine of this TensorRT",
        "Look for a Git LFS pointer, an ONNX file or an exporter's own header in its place.",
    ),
    r"Mismatch between allocated memory size and expected size": Cause(
        "truncated", "the engine file is incomplete", "Copy it again."
    ),
    r"Error opening engine file": Cause("unreadable", "the engine file cannot be opened", "Check its mode."),
    r"Cannot create DLA engine, (\d+) not available": Cause(
        "no_dla",
        r"TensorRT sees no DLA core \1",
        "Build for the GPU, or use a JetPack that supports the DLA.",
    ),
    r"([\w.+-]{1,80}\.so[\d.]*): cannot open shared object file": Cause(
        "missing_library", r"the library \1 is missing", "Install it, or make it known to the loader."
    ),
    r"[Cc]ould not find plugin|Cannot deserialize plugin|Cannot find plugin": Cause(
        "missing_plugin", "a plugin is not loaded", "Name its library in 'plugins'."
    ),
    r"Unknown option: (\S+)": Cause("unknown_flag", r"this trtexec has no flag \1", "Remove the flag."),
    r"GPU fallback is not enabled": Cause(
        "needs_gpu", "a layer cannot run on the DLA", "Allow 'gpu_fallback', or change the model."
    ),
    r"Failed to parse onnx file": Cause(
        "bad_model", "TensorRT cannot read the ONNX model", "Export it with an opset that this version knows."
    ),
    r"(?i)out of memory|OutOfMemory": Cause(
        "out_of_memory", "the board is out of memory", "Free some, for instance with 'pause_services'."
    ),
    r"NvMediaDlaLoadLoadable": Cause(
        "dla_full", "the DLA core has no room for another loadable", "Use fewer contexts, or the other core."
    ),
}


def cause_of(output: str) -> Cause | None:
    for pattern, cause in _KNOWN.items():
        if found := re.search(pattern, output):
            return Cause(cause.kind, found.expand(cause.text), cause.remedy)
    return None
