"""How long an inference takes, at the clocks and the temperature of this moment."""

import os
import random
from glob import glob
from typing import Any

from . import drivers, state
from .model_files import MODELS, Engine

_UNLOCKED_SLOWNESS = 1.15
_THROTTLED_SLOWNESS = 1.5
_REFERENCE_DLA_HZ = 1395200000
_DLA_ENQUEUE_MS = 0.338


def settings() -> Any:
    return state.read_json(state.LATENCY) if os.path.exists(state.LATENCY) else {}


def of_run(engine: Engine, board: state.Hardware, core: int, dla_slowness: float) -> tuple[float, float]:
    """Compute and enqueue time. Noise is drawn once a run, so a longer run does not average it away."""
    own = settings()
    factor = own.get("slowdown", 1) * max(0.1, random.gauss(1, own.get("noise", 0)))
    factor *= _THROTTLED_SLOWNESS if _is_throttled() else 1
    compute_ms, enqueue_ms = _on_dla(engine, board, core, dla_slowness) or _on_gpu(engine, board)
    return compute_ms * factor, enqueue_ms * factor


def _is_throttled() -> bool:
    devices = glob("/sys/class/thermal/cooling_device*")
    return any(
        drivers.number(f"{one}/cur_state") for one in devices if "cpufreq" in drivers.read(f"{one}/type")
    )


def _on_dla(engine: Engine, board: state.Hardware, core: int, slowness: float) -> tuple[float, float] | None:
    if not engine.loadables:
        return None
    cap = next(one["cap"] for one in board["accelerators"] if one["label"] == f"DLA{core}_CORE")
    compute_ms = MODELS[engine.model].dla_ms * slowness * _REFERENCE_DLA_HZ / max(drivers.number(cap), 1e8)
    return compute_ms, _DLA_ENQUEUE_MS * engine.loadables


def _on_gpu(engine: Engine, board: state.Hardware) -> tuple[float, float]:
    clock = next(iter(board["gpu_clocks"].values()))
    floor, ceiling = drivers.number(clock["floor"]), drivers.number(clock["ceiling"])
    compute_ms = MODELS[engine.model].gpu_ms * board["gpu_slowness"] * clock["steps"][-1] / ceiling
    compute_ms *= board["tpcs"] / max(1, drivers.active_tpcs(board))
    compute_ms *= _UNLOCKED_SLOWNESS if floor < ceiling else 1
    kernel: state.Kernel = state.read_json(state.RUNNING_KERNEL)
    # A GPU that is faster than the enqueue waits for its kernels.
    return max(compute_ms, kernel["enqueue_ms"] + compute_ms / 10), kernel["enqueue_ms"]
