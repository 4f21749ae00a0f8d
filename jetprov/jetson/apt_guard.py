"""What an ordinary apt transaction would do to the pins and the BSP."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from jetprov.errors import JetprovError
from jetprov.jetson import packages, pins
from jetprov.jetson.apt import Source, Transaction
from jetprov.jetson.pins import PinFile
from jetprov.jetson.versions import l4t_of_package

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
    return [name for name in sorted(planned.replaced) if any(fnmatchcase(name, glob) for glob in _NVIDIAS)]
