"""How trtexec comes by its engine: it loads one, or builds one from ONNX."""

import json

from .model_files import (
    MODELS,
    Engine,
    NotAnEngine,
    TruncatedEngine,
    engine_bytes,
    model_in_onnx,
    read_engine,
    serialization_version,
)
from .trtexec_log import Log
from .trtexec_options import Options

_READER = "[stdArchiveReader.cpp::StdArchiveReader::35] Error Code 1: Serialization (Serialization assertion"


def load(options: Options, log: Log, sm: int, dla_cores: int) -> Engine | None:
    """None where the file was read but could not be deserialized."""
    path = options.text("loadEngine")
    try:
        with open(path, "rb") as file:
            content = file.read()
    except OSError:
        raise log.failure(f"Error opening engine file: {path}", *_no_engine(log)) from None
    if log.version >= (8, 4):
        log.info("Engine loaded in 0.00463213 sec.")
    if log.version >= (8,):
        log.info(f"[TRT] Loaded engine size: {len(content) >> 20} MiB")
    engine = deserialize(content, log, sm, dla_cores)
    if engine is None:
        where = "[runtime.cpp::deserializeCudaEngine::50] Error Code 4: Internal Error"
        modern = f"{where} (Engine deserialization failed.)"
        log.library_error(
            4, modern if log.version >= (8,) else "INVALID_CONFIG: Deserialize the cuda engine failed."
        )
        if log.version < (8, 4):
            raise log.failure(*_no_engine(log))
        log.error("Engine deserialization failed")
    elif log.version >= (8,):
        log.info(f"Engine {'deserialized' if log.version >= (8, 4) else 'loaded'} in 1.69412 sec.")
    return engine


def deserialize(content: bytes, log: Log, sm: int, dla_cores: int) -> Engine | None:
    try:
        engine = read_engine(content)
    except NotAnEngine:
        log.library_error(1, f"{_READER} magicTagRead == magicTag failed.Magic tag does not match)")
        return None
    except TruncatedEngine:
        log.library_error(1, "Mismatch between allocated memory size and expected size of serialized engine.")
        return None
    ours, theirs = list(log.version[:3]), engine.tensorrt[:3]
    if ours[:2] != theirs[:2]:
        log.library_error(
            1,
            f"{_READER} safeVersionRead == safeSerializationVersion failed.Version tag does not match. "
            f"Note: Current Version: {serialization_version(ours)}, "
            f"Serialized Engine Version: {serialization_version(theirs)})",
        )
    elif ours != theirs:
        log.library_error(
            6,
            "The engine plan file is not compatible with this version of TensorRT, expecting library "
            f"version {'.'.join(map(str, ours))} got {'.'.join(map(str, theirs))}, please rebuild.",
        )
    elif engine.sm != sm:
        log.library_error(
            6,
            "The engine plan file is generated on an incompatible device, "
            f"expecting compute {sm / 10} got compute {engine.sm / 10}, please rebuild.",
        )
    elif engine.loadables and not dla_cores:
        log.library_error(1, "Error Code 1: DLA (The engine needs a DLA core, and none is available.)")
    else:
        return engine
    return None


def build(options: Options, log: Log, sm: int, dla_cores: int) -> Engine:
    name = _parse_onnx(options.text("onnx"), log)
    loadables = 0
    if options.dla_core is not None and options.dla_core >= 0:
        if options.dla_core >= dla_cores:
            raise log.failure(
                f"Cannot create DLA engine, {options.dla_core} not available",
                "Network And Config setup failed",
                *_no_engine(log, building=True),
            )
        loadables = MODELS[name].loadables
        # A model falls into several loadables because the layers between them cannot run on a DLA.
        if loadables > 1 and not options.has("allowGPUFallback"):
            log.library_error(4, "Layer Reshape_1 is not supported on DLA but GPU fallback is not enabled.")
            raise log.failure(*_no_engine(log, building=True))
    engine = Engine(name, list(log.version), sm, loadables)
    _show_placement(engine, log)
    log.info("[TRT] Detected 1 inputs and 1 output network tensors.")
    if log.version >= (8,):
        log.info("Engine built in 8.05109 sec.")
    if options.has("timingCacheFile"):
        export(options.text("timingCacheFile"), engine_bytes(engine._replace(tensorrt=[8, 5]))[:24])
    return engine


def _parse_onnx(path: str, log: Log) -> str:
    if log.version >= (8,):
        log.info("Start parsing network model")
    try:
        with open(path, "rb") as file:
            name = model_in_onnx(file.read(256))
    except OSError:
        log.driver_error(f"Could not open file {path}")
        name = None
    if name is None:
        raise log.failure(
            "Failed to parse onnx file", "Parsing model failed", *_no_engine(log, building=True)
        )
    if log.version >= (8,):
        log.info("Finish parsing network model")
    return name


def _no_engine(log: Log, building: bool = False) -> list[str]:
    if log.version < (8, 2):
        return ["Engine creation failed", "Engine set up failed"]
    first = ["Building engine failed"] if building else []
    return [*first, "Failed to create engine from model or file.", "Engine set up failed"]


def _layers(engine: Engine) -> tuple[list[str], list[str]]:
    """The DLA subgraphs, and the layers on the GPU."""
    if not engine.loadables:
        return [], ["Conv_0 + Relu_1", "MaxPool_2", "Gemm_3"]
    subgraphs = [f"Conv_{10 * n}...Relu_{10 * n + 8}" for n in range(engine.loadables)]
    return subgraphs, [f"{MODELS[engine.model].fallback}_{10 * n + 9}" for n in range(engine.loadables - 1)]


def _show_placement(engine: Engine, log: Log) -> None:
    on_dla, on_gpu = _layers(engine)
    if log.version < (8,):
        if on_dla:
            groups = "".join(f"{{{subgraph.replace('...', ',')}}}, " for subgraph in on_dla)
            log.info("[TRT] ", "[TRT] --------------- Layers running on DLA: ", f"[TRT] {groups}")
            log.info(
                "[TRT] --------------- Layers running on GPU: ", f"[TRT] {''.join(f'{n}, ' for n in on_gpu)}"
            )
        return
    nodes = [f"{{ForeignNode[{subgraph}]}}" for subgraph in on_dla]
    kind = ("SHUFFLE: " if on_dla else "CONVOLUTION: ") if log.version >= (8, 4) else ""
    gpu_lines = [f"[TRT] [GpuLayer] {kind}{layer}" for layer in on_gpu]
    if log.version >= (10,):
        if nodes:
            log.verbose(f"[TRT] Number of DLA node candidates offloaded : {len(nodes)} out of {len(nodes)}")
        log.verbose(*(f"[TRT] {node} successfully offloaded to DLA." for node in nodes), *gpu_lines)
        return
    log.info("[TRT] ---------- Layers Running on DLA ----------", *(f"[TRT] [DlaLayer] {n}" for n in nodes))
    log.info("[TRT] ---------- Layers Running on GPU ----------", *gpu_lines)


def layer_names(engine: Engine) -> list[str]:
    on_dla, on_gpu = _layers(engine)
    return [*(f"{{ForeignNode[{subgraph}]}}" for subgraph in on_dla), *on_gpu]


def layer_listing(engine: Engine) -> str:
    model = MODELS[engine.model]
    return "\n".join(["Layers:", *layer_names(engine), "", "Bindings:", model.input[0], model.output[0]])


def show_layers(engine: Engine, options: Options, log: Log) -> None:
    if options.has("dumpLayerInfo"):
        log.info("Layer Information:", layer_listing(engine))
    if options.has("exportLayerInfo"):
        export(options.text("exportLayerInfo"), json.dumps({"Layers": layer_names(engine)}).encode())


def save(engine: Engine, options: Options, log: Log) -> None:
    if options.has("saveEngine") and not export(options.text("saveEngine"), engine_bytes(engine)):
        raise log.failure("Saving engine to file failed.", "Engine set up failed")


def export(path: str, content: bytes) -> bool:
    try:
        with open(path, "wb") as file:
            file.write(content)
    except OSError:
        return False
    return True
