"""Profiles: which module runs which release. The data is under data/."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from jetprov.errors import InputError, Origin, did_you_mean

DATA = Path(__file__).with_name("data")


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Mode(_Data):
    """A power mode. CPU clocks are in kHz and the others in Hz; -1 is no cap."""

    id: int
    name: str
    cores: int
    cpu: int = -1
    cpu_floor: int | None = None
    gpu: int = -1
    emc: int = -1
    masks: dict[str, int] = {}
    accelerators: dict[str, int] = {}


class Cpu(_Data):
    param: str
    cores: int
    cluster: int
    lowest: int
    step: int
    highest: int
    floor: int
    idle_states: list[str]

    @property
    def steps(self) -> list[int]:
        return [*range(self.lowest, self.highest, self.step), self.highest]


class Gpu(_Data):
    name: str
    sm: int
    tpcs: int
    steps: list[int]
    floor: int = 0
    slowness: float = 1.0
    mask_reads_as: dict[int, int] = {}
    # By the kernel's version. Under any other, selecting an optimization profile takes no time.
    profile_switch_ms: dict[str, float] = {}


class Module(_Data):
    soc: str
    model: str
    compatible: list[str]
    tnspec: str
    memory_mib: int
    dla_cores: int
    cpu: Cpu
    gpu: Gpu
    emc_steps: list[int]
    accelerators: dict[str, int] = {}
    conf: str
    default_mode: int
    modes: list[Mode]
    assumed: list[str] = []


class TensorRT(_Data):
    version: str
    cuda: str
    dla_loadables: int
    dla_slowness: float = 1.0
    dla_context_ms: float = 0

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")))


class Release(_Data):
    l4t: str = Field(pattern=r"^\d+\.\d+\.\d+$")
    stamp: str = Field(pattern=r"^\d{14}$")
    kernel_stamp: str | None = None
    gcid: int
    date: str
    jetpack: str
    ubuntu: str
    python: str
    kernel: str
    kernel_abi: str = ""
    cuda: str
    cudnn: str
    tensorrt: TensorRT
    deepstream: str | None = None
    nsys: str | None = None
    nsys_misses_dla: bool = False
    enqueue_ms: float = 1.4
    lock_maxes_fan: bool = False
    assumed: list[str] = []

    @property
    def major(self) -> int:
        return int(self.l4t.split(".")[0])

    @property
    def suite(self) -> str:
        """Public JetPack 4.3 source lists name plain r32."""
        return "r32" if self.series == "32.3" else f"r{self.series}"

    @property
    def series(self) -> str:
        return self.l4t.rpartition(".")[0]


def _module_by_name(value: object) -> object:
    return _named("module", value, {path.stem: _read(path) for path in (DATA / "modules").glob("*.yml")})


def _release_by_name(value: object) -> object:
    return _named("release", value, {entry["l4t"]: entry for entry in _read(DATA / "releases.yml")})


def _named(kind: str, value: object, known: dict[str, dict[str, object]]) -> object:
    """A name stands for bundled data; a mapping with `like: NAME` changes some of it."""
    changes = dict(value) if isinstance(value, dict) else {"like": value}
    if "like" not in changes:
        return changes
    name = str(changes.pop("like"))
    if name not in known:
        raise ValueError(f"unknown {kind} '{name}'. {did_you_mean(name, known)}")
    return known[name] | changes


class VendorKernel(_Data):
    package: str
    image: str
    built: str


class Docker(_Data):
    # Of the image lab/tensorrt:other.
    other_tensorrt: TensorRT | None = None


class Profile(_Data):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9.-]{0,55}$")
    summary: str
    module: Annotated[Module, BeforeValidator(_module_by_name)]
    release: Annotated[Release, BeforeValidator(_release_by_name)]
    offers: list[Annotated[Release, BeforeValidator(_release_by_name)]] = []
    deepstream: bool = False
    vendor_kernel: VendorKernel | None = None
    docker: Docker | None = None
    assumed: list[str] = []

    @model_validator(mode="after")
    def _has_its_default_mode(self) -> "Profile":
        if self.module.default_mode not in [mode.id for mode in self.module.modes]:
            raise ValueError(f"the module has no mode {self.module.default_mode} to start in")
        return self


def profile_names(*, with_docker: bool = False) -> list[str]:
    names = sorted(path.stem for path in (DATA / "profiles").glob("*.yml"))
    return [name for name in names if with_docker or not name.endswith("-docker")]


def load_profile(name: str) -> Profile:
    """A bundled profile by its name, or the user's own by a path that ends in .yml."""
    bundled = profile_names(with_docker=True)
    if not name.endswith(".yml") and name not in bundled:
        raise InputError(f"there is no lab profile '{name}'", remedy=did_you_mean(name, bundled))
    path = Path(name) if name.endswith(".yml") else DATA / "profiles" / f"{name}.yml"
    try:
        data = yaml.safe_load(path.read_bytes())
        return Profile.model_validate({"name": path.stem, **data} if isinstance(data, dict) else data)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read the profile: {error}", Origin(str(path))) from error
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, one['loc'])) or 'profile'}: {one['msg']}" for one in error.errors())
        raise InputError("; ".join(faults), Origin(str(path))) from error


def boards_for(specs: Iterable[str]) -> dict[str, Profile]:
    """Host names and their profiles, from `PROFILE[:COUNT]` specs."""
    boards: dict[str, Profile] = {}
    numbers: Counter[str] = Counter()
    for spec in specs:
        name, colon, count = spec.partition(":")
        if colon and not re.fullmatch(r"[1-9][0-9]{0,2}", count):
            raise InputError(f"the count in '{spec}' is not a number from 1 to 999")
        profile = load_profile(name)
        if boards.get(f"{profile.name}-1", profile) != profile:
            raise InputError(f"two different profiles are named '{profile.name}'", remedy="Rename the file.")
        for _ in range(int(count or 1)):
            numbers[profile.name] += 1
            boards[f"{profile.name}-{numbers[profile.name]}"] = profile
    if not boards:
        raise InputError("a lab needs at least one profile", remedy="`jetprov lab profiles` lists them.")
    return boards


@cache
def _read(path: Path) -> Any:
    return yaml.safe_load(path.read_bytes())
