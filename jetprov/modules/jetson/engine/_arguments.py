"""The arguments of `jetson_engine`."""

from typing import Literal

from pydantic import Field, model_validator

from jetprov.argument_types import AbsolutePath, AnyPath, ImageName, UnitName
from jetprov.modules.util.file_plan import OwnedArguments
from jetprov.parsing.arguments import OneOrMany
from jetprov.tensorrt.commands import BuildSettings, Shapes

_FOR_DLA_BUILDS = ("gpu_fallback", "max_gpu_layers", "max_loadables")
_FOR_BUILDS = ("precision", "min_shapes", "max_shapes", "workspace_mib", "extra_args", *_FOR_DLA_BUILDS)


class EngineArguments(OwnedArguments):
    dest: AbsolutePath = Field(description="The engine file on the board.")
    src: AnyPath | None = Field(None, description="A prebuilt engine.")
    onnx: AnyPath | None = Field(None, description="An ONNX model to build the engine from.")
    remote_src: bool = Field(False, description="`src` or `onnx` is on the board, not on the controller.")
    relative_to: str | None = Field(None, description="The folder that a relative `src` or `onnx` starts at.")
    image: ImageName | None = Field(None, description="Build and verify with the TensorRT of this image.")
    dla_core: int | None = Field(None, ge=0, le=1, description="The DLA core to build for, and to verify on.")
    precision: Literal["fp32", "fp16", "int8"] | None = Field(
        None, description="By default fp16 for the DLA, and fp32 for the GPU. int8 also allows fp16."
    )
    gpu_fallback: bool = Field(True, description="Let the GPU take the layers that the DLA cannot run.")
    max_gpu_layers: int | None = Field(None, ge=0, description="Refuse a DLA build with more on the GPU.")
    max_loadables: int | None = Field(None, ge=1, description="Refuse a DLA build that has more loadables.")
    min_shapes: Shapes | None = Field(None, description="The smallest inputs, as `input:1x3x224x224`.")
    opt_shapes: Shapes | None = Field(None, description="The usual inputs. The engine is verified with them.")
    max_shapes: Shapes | None = Field(None, description="The largest inputs.")
    workspace_mib: int | None = Field(None, ge=1, description="The most scratch memory that layers may use.")
    plugins: OneOrMany[AbsolutePath] = Field([], description="Plugin libraries, on the board.")
    extra_args: OneOrMany[AnyPath] = Field([], description="More flags for trtexec's build, one an item.")
    build_timeout: float = Field(7200, gt=0, le=86400, description="Seconds after which a build has failed.")
    check_header: bool = Field(True, description="Refuse a `src` whose header names another TensorRT.")
    verify: bool = Field(True, description="Prove a new engine by one inference.")
    restart: OneOrMany[UnitName] = Field([], description="Services to restart after a change, if they run.")

    added_later = (
        "image",
        "restart",
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> "EngineArguments":
        if (self.src is None) == (self.onnx is None):
            raise ValueError("give either 'src', a prebuilt engine, or 'onnx', a model to build")
        if self.dest.endswith("/"):
            raise ValueError("'dest' must name a file")
        if self.remote_src and not (self.src or self.onnx or "").startswith("/"):
            raise ValueError("with 'remote_src', give an absolute path")
        if self.src and (given := [name for name in _FOR_BUILDS if name in self.model_fields_set]):
            raise ValueError(f"'{given[0]}' is for a build, and needs 'onnx'")
        if self.dla_core is None and (given := [n for n in _FOR_DLA_BUILDS if n in self.model_fields_set]):
            raise ValueError(f"'{given[0]}' needs 'dla_core'")
        if self.dla_core is not None and self.precision == "fp32":
            raise ValueError("the DLA runs only fp16 and int8")
        return self

    @property
    def settings(self) -> BuildSettings:
        same = ("dla_core", "gpu_fallback", "min_shapes", "opt_shapes", "max_shapes", "workspace_mib")
        return BuildSettings(
            self.precision or ("fp32" if self.dla_core is None else "fp16"),
            **{name: getattr(self, name) for name in (*same, "plugins", "extra_args")},
        )
