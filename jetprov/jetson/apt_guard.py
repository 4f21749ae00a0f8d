"""What an ordinary apt transaction would do to the pins and the BSP."""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from jetprov.errors import JetprovError
from jetprov.jetson import packages, pins
from jetprov.jetson.apt import Source, Transaction
from jetprov.jetson.pins import Declaration, PinFile
from jetprov.jetson.versions import l4t_of_package, satisfies

# Ubuntu's packages of the driver for desktop and server GPUs, such as libnvidia-compute-535.
DESKTOP_DRIVER = tuple(
    f"{name}-[3-9][0-9][0-9]*"
    for name in ("libnvidia-compute", "libnvidia-gl", "nvidia-driver", "nvidia-dkms")
)
_NVIDIAS = (*packages.BSP, *(glob for each in packages.COMPONENTS.values() for glob in each.members))


def refusal(planned: Transaction, files: Mapping[str, PinFile], release: str | None) -> JetprovError | None:
    """A BSP package that the pin does not list may come or change, but only to the pinned release."""
    moved = {name for file in files.values() for name in file.members} & planned.replaced.keys()
    if bsp_pin := files.get(pins.path_of("l4t")):
        moved |= {
            name
            for name in planned.install.keys() - bsp_pin.free
            if name.startswith("nvidia-l4t-") and l4t_of_package(planned.install[name]) not in (None, release)
        }
    if not moved:
        return None
    listed = ", ".join(f"{name} ({planned.install.get(name, 'removed')})" for name in sorted(moved))
    return JetprovError(
        f"this would move pinned packages: {listed}",
        "Pins move through jetson_l4t and jetson_packages, with jetson_bsp_upgrade: true.",
    )


def other_release(sources: Iterable[Source], release: str | None) -> str | None:
    """The suite, such as r36.4, of a source that would offer a board of this release another one's BSP."""
    suites = (
        each.suite for each in sources if "jetson" in each.address and re.fullmatch(r"r\d+\.\d+", each.suite)
    )
    return next((suite for suite in suites if release and not f"r{release}.".startswith(f"{suite}.")), None)


def of_nvidia(planned: Transaction) -> list[str]:
    """The installed BSP and component packages that it replaces or removes."""
    return [name for name in sorted(planned.replaced) if _is_among(name, _NVIDIAS)]


def against_declaration(
    planned: Transaction, declared: Declaration, release: str | None
) -> JetprovError | None:
    """For versions that are declared but not pinned, as when only the user's own playbook has run."""
    moved = [
        name
        for name in planned.touched
        if any(
            _breaks(name, planned, subject, version, release)
            for subject, version in declared.subjects.items()
            # A package that is declared by its own name is an exception from the rest.
            if version != pins.UNPINNED and (name not in declared.packages or subject == name)
        )
    ]
    if not moved:
        return None
    listed = ", ".join(f"{name} ({planned.install.get(name, 'removed')})" for name in moved)
    return JetprovError(
        f"this would move packages whose versions are declared: {listed}",
        "To have apt leave them out, pin them: run 'jetprov apply' with no playbook and without "
        "jetson_bsp_pin: false. To move them, change jetson_l4t or jetson_packages.",
    )


def _breaks(name: str, planned: Transaction, subject: str, version: str, release: str | None) -> bool:
    new, was_there = planned.install.get(name), name in planned.replaced
    if subject in ("l4t", "kernel"):
        strays = name.startswith("nvidia-l4t-") and l4t_of_package(new or "") not in (None, release)
        return _is_among(name, packages.BSP if subject == "l4t" else packages.KERNEL) and (
            was_there or strays
        )
    component = packages.COMPONENTS.get(subject)
    if not re.fullmatch(component.versioned_by if component else re.escape(subject), name):
        return False
    if component and component.side_by_side and not satisfies(planned.replaced.get(name, ""), version):
        return False
    return not satisfies(new, version) if new else satisfies(planned.replaced.get(name, ""), version)


def desktop_driver(planned: Transaction, named: Collection[str]) -> JetprovError | None:
    """Its libraries have the names of the BSP's, and find no GPU on a Jetson."""
    new = [name for name in planned.new if _is_among(name, DESKTOP_DRIVER)]
    if not new or any(_is_among(name, named) for name in new):
        return None
    return JetprovError(
        f"this would install NVIDIA's desktop driver, which can hide the BSP's: {', '.join(new)}",
        "Take CUDA from JetPack, or set install_recommends: false. If it is meant, name that package too.",
    )


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
