"""trtexec's command lines. An unknown flag fails a run, so each version gets only those that it has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator

from jetprov.tensorrt.releases import Release

# TensorRT 6 has no warm-up of its own, so this many inferences are added, and left out of the figures.
TENSORRT_6_WARM_UP = 10


def _shapes(text: str) -> str:
    if not all(re.fullmatch(r"[^\0]+:(\d+(x\d+)*|scalar)", shape, re.ASCII) for shape in text.split(",")):
        raise ValueError("write each input as NAME:1x3x224x224, with commas between inputs")
    return text


Shapes = Annotated[str, AfterValidator(_shapes)]


@dataclass(frozen=True)
class Subject:
    """An engine, and how it is to be run."""

    engine: str
    core: int | None = None
    shapes: str | None = None
    plugins: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pace:
    """A run lasts until both the count and the time are reached. The default is one inference."""

    iterations: int = 1
    seconds: int = 0
    warm_up_ms: int = 0
    contexts: int = 1


def inference(subject: Subject, pace: Pace, release: Release) -> list[str]:
    extra = TENSORRT_6_WARM_UP if release < (7,) and pace.warm_up_ms else 0
    return [
        f"--loadEngine={subject.engine}",
        *_valued(useDLACore=subject.core, shapes=subject.shapes),
        *(f"--plugins={plugin}" for plugin in subject.plugins),
        *_valued(streams=pace.contexts if pace.contexts > 1 else None, iterations=pace.iterations + extra),
        # The averages are all that TensorRT 6 prints. Later they only lengthen the log.
        *_valued(avgRuns=1 if release < (7,) else pace.iterations),
        *_valued(duration=pace.seconds, warmUp=pace.warm_up_ms),
        *(["--dumpLayerInfo"] if release >= (8, 2) else []),
        # TensorRT 11 turned these three around, which would make it look faster than an earlier baseline.
        *(["--includeDataTransfers", "--noCudaGraph", "--noSpinWait"] if release >= (11,) else []),
    ]


@dataclass(frozen=True)
class BuildSettings:
    precision: str = "fp32"
    dla_core: int | None = None
    gpu_fallback: bool = True
    min_shapes: str | None = None
    opt_shapes: str | None = None
    max_shapes: str | None = None
    workspace_mib: int | None = None
    plugins: Sequence[str] = ()
    extra_args: Sequence[str] = ()


def chooses_precision(release: Release) -> bool:
    """From TensorRT 11 on, each layer has the type that the model gives it."""
    return release < (11,)


def build_flags(settings: BuildSettings, release: Release) -> list[str]:
    """All but the paths of the model and the engine."""
    flags = ["--skipInference" if release >= (8, 6) else "--buildOnly"]
    if chooses_precision(release):
        flags += {"fp32": [], "fp16": ["--fp16"], "int8": ["--int8", "--fp16"]}[settings.precision]
    if settings.dla_core is not None:
        # Some versions tell where the layers went only when verbose.
        flags += [f"--useDLACore={settings.dla_core}", "--verbose"]
        flags += ["--allowGPUFallback"] if settings.gpu_fallback else []
    flags += _valued(
        minShapes=settings.min_shapes, optShapes=settings.opt_shapes, maxShapes=settings.max_shapes
    )
    if size := settings.workspace_mib:
        flags.append(f"--memPoolSize=workspace:{size}" if release >= (8, 4) else f"--workspace={size}")
    return [*flags, *(f"--plugins={plugin}" for plugin in settings.plugins), *settings.extra_args]


def _valued(**values: object) -> list[str]:
    return [f"--{flag}={value}" for flag, value in values.items() if value is not None]
