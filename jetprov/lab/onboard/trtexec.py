"""The stand-in for trtexec. Inference takes the time that it reports; loading and building take none."""

import math
import os
import resource
import signal
import sys
import time

from . import drivers, speed, state, trtexec_engine, trtexec_timing
from .dla import DlaCore
from .model_files import MODELS, Engine
from .trtexec_log import Failed, Log
from .trtexec_options import Options, Version, known_flags

_TICK_S = 0.05


def main(argv: list[str], version: Version, dla_loadables: int, dla_slowness: float) -> int:
    options = Options(argv, version)
    log = Log(version, [sys.argv[0], *argv], options.has("verbose"))
    log.banner("RUNNING")
    if options.has("help") or not argv:
        _show_help(log)
        return 0
    try:
        if options.errors:
            _show_help(log)
            raise log.failure(*options.errors)
        _Trtexec(options, log, dla_loadables, dla_slowness).run()
    except Failed:
        log.banner("FAILED")
        return 1
    log.banner("PASSED")
    return 0


def _show_help(log: Log) -> None:
    print("=== Model Options ===", *(f"  --{flag}" for flag in known_flags(log.version)), sep="\n")


class _Trtexec:
    def __init__(self, options: Options, log: Log, dla_loadables: int, dla_slowness: float) -> None:
        self.options = options
        self.log = log
        self.version = log.version
        self.dla_loadables = dla_loadables
        self.dla_slowness = dla_slowness
        self.board = state.hardware()
        self.dla_cores = len(self.board["dla_devices"]) if dla_loadables else 0
        self.gpu_clock = next(iter(self.board["gpu_clocks"].values()))
        # A loaded engine goes to core 0 unless a core that exists was asked for.
        self.core = options.dla_core if options.dla_core in range(self.dla_cores) and options.dla_core else 0

    def run(self) -> None:
        options, log = self.options, self.log
        self._show_settings()
        obtain = trtexec_engine.load if options.has("loadEngine") else trtexec_engine.build
        engine = obtain(options, log, self.board["sm"], self.dla_cores)
        if engine:
            trtexec_engine.save(engine, options, log)
            if options.has("getPlanVersionOnly"):
                log.info(f"Plan was created with TensorRT version {'.'.join(map(str, engine.tensorrt))}")
                return
        # From 8.4, this passes even when the engine could not be deserialized.
        skips = options.has("buildOnly", "skipInference")
        if engine and (skips or self.version < (8, 5)):
            trtexec_engine.show_layers(engine, options, log)
        if skips:
            if self.version >= (8, 6):
                log.info("Skipped inference phase since --skipInference is added.")
            return
        if engine is None:
            raise log.failure("Got invalid engine!", "Inference set up failed")
        dla = self._create_contexts(engine)
        if self.version >= (8, 5):
            trtexec_engine.show_layers(engine, options, log)
        self._infer(engine, dla)

    def _show_settings(self) -> None:
        options, log, numbers = self.options, self.log, self.options.numbers
        if options.has("deprecatedStreams"):
            log.warning("--streams flag has been deprecated, use --infStreams flag instead.")
        log.info(
            *("=== Model Options ===", f"Format: {'ONNX' if options.has('onnx') else '*'}"),
            *(f"Model: {options.text('onnx')}", "=== Build Options ==="),
            "Precision: FP32" + "".join(f"+{p.upper()}" for p in ("fp16", "int8") if options.has(p)),
            *(f"Save engine: {options.text('saveEngine')}", f"Load engine: {options.text('loadEngine')}"),
            *("=== System Options ===", "Device: 0", f"DLACore: {options.text('useDLACore')}"),
            *("=== Inference Options ===", f"Iterations: {options.count('iterations')}"),
            f"Duration: {numbers['duration']:g}s (+ {numbers['warmUp']:g}ms warm up)",
            f"{'Inference ' if self.version >= (8, 6) else ''}Streams: {options.count('streams')}",
            *("=== Reporting Options ===", f"Averages: {options.count('avgRuns')} inferences", ""),
        )
        if self.version < (8,):
            return
        board = self.board
        log.info(
            *("=== Device Information ===", f"Selected Device: {board['gpu_name']}"),
            f"Compute Capability: {board['sm'] / 10}",
            f"SMs: {drivers.active_tpcs(board) * (1 if board['soc'] == 'tegra210' else 2)}",
            f"Compute Clock Rate: {self.gpu_clock['steps'][-1] / 1e9:.4g} GHz",
            *(f"Device Global Memory: {board['memory_mib']} MiB", ""),
        )
        dotted = ".".join(map(str, self.version[:3]))
        log.info(f"TensorRT version: {dotted if self.version >= (8, 2) else log.version_number}")

    def _create_contexts(self, engine: Engine) -> DlaCore | None:
        if not engine.loadables:
            wakeups = speed.settings().get("dla_wakeups", 0)
            if wakeups and self.options.has("useDLACore"):
                DlaCore(self.core, self.board["dla_devices"][self.core], self.dla_loadables).wake(wakeups)
            return None
        try:
            dla = DlaCore(self.core, self.board["dla_devices"][self.core], self.dla_loadables)
        except OSError as error:
            self.log.driver_error(f"Failed to open {error.filename}: {error.strerror}")
            raise self.log.failure("Inference set up failed") from error
        for stream in range(1 if self.version < (7,) else self.options.count("streams")):
            if not dla.load(engine.loadables):
                self._fail_context(stream)
        return dla

    def _fail_context(self, stream: int) -> None:
        log = self.log
        log.dla_is_full()
        if self.version >= (8, 2):
            raise log.failure(
                f"Unable to create execution context for stream {stream}.", "Inference set up failed"
            )
        # These versions carry on with a null context. Only the first is used, unless there are threads.
        if stream == 0 or self.options.has("threads"):
            _die_of(signal.SIGSEGV)

    def _infer(self, engine: Engine, dla: DlaCore | None) -> None:
        options, log, numbers = self.options, self.log, self.options.numbers
        compute_ms, enqueue_ms = speed.of_run(engine, self.board, self.core, self.dla_slowness)
        period_ms = compute_ms + 0.05 + numbers["idleTime"]
        if self.version < (7,):
            warm_up, count = 0, options.count("iterations") * options.count("avgRuns")
        else:
            warm_up = max(0, math.ceil(numbers["warmUp"] / period_ms))
            least = options.count("iterations") * options.count("streams")
            count = max(least, math.ceil(numbers["duration"] * 1000 / period_ms))
        if self.version >= (8,):
            model = MODELS[engine.model]
            for kind, (name, shape) in {"input": model.input, "output": model.output}.items():
                log.info(f"Created {kind} binding for {name} with dimensions {shape}")
        if self.version >= (7,):
            log.info("Starting inference" if self.version >= (8,) else "Starting inference threads")
        sys.stdout.flush()
        _work((warm_up + count) * period_ms / 1000, dla)
        if trace := os.environ.get(state.TRACE_VARIABLE):
            state.write_text(trace, f"{warm_up + count} {engine.loadables} {int(self.version >= (8, 5))}")
        queries = trtexec_timing.trace(warm_up + count, compute_ms, enqueue_ms, period_ms)
        timed = queries[warm_up:]
        profiled = options.has("dumpProfile", "exportProfile") and not options.has("separateProfileRun")
        if not (profiled and self.version >= (10,)):
            trtexec_timing.report(
                log, queries[:warm_up], timed, options.count("avgRuns"), count * period_ms / 1000
            )
        if options.has("exportTimes") and self.version >= (7,):
            times = trtexec_timing.exported_times(timed if self.version >= (8, 5) else queries, self.version)
            trtexec_engine.export(options.text("exportTimes"), times.encode())


def _work(seconds: float, dla: DlaCore | None) -> None:
    if dla is None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        time.sleep(seconds)
        return
    endings = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
    endings = {number for number in endings if signal.getsignal(number) != signal.SIG_IGN}
    signal.pthread_sigmask(signal.SIG_BLOCK, endings)
    deadline = time.monotonic() + seconds
    ended = None
    counted = deadline - seconds
    dla.count_activity(1)
    while not ended and (tick := min(_TICK_S, deadline - time.monotonic())) > 0:
        ended = signal.sigtimedwait(endings, tick)
        earlier, counted = counted, time.monotonic()
        dla.count_activity(math.ceil((counted - earlier) * 1000))
    dla.suspend()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, endings)
    if ended:
        _die_of(ended.si_signo)


def _die_of(number: int) -> None:
    # The host decides where core dumps go, and would get this one.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
