"""A GPU with its driver, and how to build for it."""

import re
from dataclasses import dataclass

from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.jetson.catalogue import MODULES
from jetprov.jetson.versions import ordered

_TEGRA = (53, 62, 72, 87, 101, 110)
_SM_OF_FAMILY = {"orin": 87, "xavier": 72, "thor": 110, "tx2": 62, "tx1": 53, "nano": 53}
# The highest PTX ISA, times ten, that the driver of each CUDA release reads.
_PTX_LIMITS = {
    (10, 0): 63,
    (10, 1): 64,
    (10, 2): 65,
    **{(11, minor): 70 + minor for minor in range(9)},
    **{(12, minor): 80 + minor - (minor > 5) for minor in range(10)},
    **{(13, minor): 90 + minor for minor in range(10)},
}
# The CUDA version of the driver that each L4T release brings, from that release on.
_DRIVER_SINCE = {
    (32, 1): (10, 0),
    (32, 4): (10, 2),
    (34, 1): (11, 4),
    (36, 2): (12, 2),
    (36, 4): (12, 6),
    (38, 2): (13, 0),
    (39, 2): (13, 2),
}


@dataclass(frozen=True)
class Target:
    sm: int
    # The driver's CUDA version, which need not be the toolkit's. None where it is not known.
    cuda: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"sm_{self.sm}" + (f" with a CUDA {dotted(self.cuda)} driver" if self.cuda else "")

    @property
    def is_tegra(self) -> bool:
        return self.sm in _TEGRA

    def reads_ptx(self, isa: int) -> bool:
        return self.cuda not in _PTX_LIMITS or isa <= _PTX_LIMITS[self.cuda]

    @property
    def build_settings(self) -> str:
        return (
            f"Rebuild it for sm_{self.sm}:\n"
            f"  nvcc     -gencode arch=compute_{self.sm},code=sm_{self.sm}\n"
            f"  CMake    -DCMAKE_CUDA_ARCHITECTURES={self.sm}\n"
            f'  PyTorch  TORCH_CUDA_ARCH_LIST="{self.sm // 10}.{self.sm % 10}"'
        )


def dotted(version: tuple[int, int]) -> str:
    return f"{version[0]}.{version[1]}"


def first_driver_for(isa: int) -> str:
    cuda = next((cuda for cuda, limit in _PTX_LIMITS.items() if limit >= isa), None)
    return f"CUDA {dotted(cuda)}" if cuda else f"PTX ISA {isa / 10}"


def driver_of_l4t(l4t: str | None) -> tuple[int, int] | None:
    known = [cuda for since, cuda in _DRIVER_SINCE.items() if l4t and ordered(l4t) >= since]
    return known[-1] if known else None


def parse_target(text: str, cuda: str | None = None) -> Target:
    """`sm_87`, `8.7`, or a module's name such as `AGX Orin` or `xavier-nx`."""
    version = re.fullmatch(r"(1\d)\.(\d)(\.\d+)?", cuda or "", re.ASCII)
    if cuda is not None and not version:
        raise InputError(f"'{cuda}' is not a CUDA version", Origin("--cuda"), "Write it as 11.4.")
    return Target(_sm_of(text), (int(version[1]), int(version[2])) if version else None)


def _sm_of(text: str) -> int:
    if number := re.fullmatch(r"(?:sm_?)?([3-9]|1\d)\.?(\d)", text.lower(), re.ASCII):
        return int(number[1] + number[2])
    names = {*_SM_OF_FAMILY, *(_slug(module.name) for module in MODULES.values())}
    name = _slug(text).removeprefix("jetson-")
    if name not in {*names, "agx-xavier", "orin-nx", "agx-thor"}:
        remedy = f"Give an architecture such as sm_87, or a module. {did_you_mean(name, names)}"
        raise InputError(f"'{text}' is not a GPU or a Jetson module", Origin("--target"), remedy)
    return next(sm for family, sm in _SM_OF_FAMILY.items() if family in name)


def _slug(name: str) -> str:
    return re.sub(r"[\s_]+", "-", name.strip().lower())
