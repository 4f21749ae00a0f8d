"""TensorRT's versions, and what is known of each one's DLA limit. That only explains a measurement."""

import re
from collections.abc import Sequence

from jetprov.errors import UnreadableOutput

Release = tuple[int, ...]

_OUT_OF_MEMORY = re.compile(r"out of memory|OutOfMemory", re.IGNORECASE)


def release_of(version: str) -> Release:
    numbers = re.match(r"\d{1,3}(?:\.\d{1,3}){1,3}", version, re.ASCII)
    if not numbers:
        raise UnreadableOutput("TensorRT's version", version)
    return tuple(map(int, numbers[0].split(".")))


def dotted(release: Sequence[int]) -> str:
    return ".".join(map(str, release))


def dla_slots(release: Release) -> int | None:
    """How many loadables one core holds at once, for all processes together."""
    if release[:2] == (7, 1):
        return 4
    return 16 if (8, 5) <= release < (10, 8) else None


def sees_no_dla(release: Release) -> bool:
    return release[:2] == (10, 16)


def dla_note(release: Release) -> str:
    if slots := dla_slots(release):
        return f"TensorRT {dotted(release[:2])} is known to hold {slots} loadables a core"
    if sees_no_dla(release):
        return "TensorRT 10.16 is known to see no DLA core on JetPack 7.2, although the driver has them"
    return f"no limit is known for TensorRT {dotted(release[:2])}"


def shortage(output: str, release: Release, wanted_slots: int | None) -> str:
    """What ran out when a context was refused. `wanted_slots` counts that context's loadables too."""
    slots = dla_slots(release)
    if _OUT_OF_MEMORY.search(output):
        return "memory"
    if slots and wanted_slots:
        return "DLA slots" if wanted_slots > slots else "memory"
    # NvMap's own complaint proves nothing: boards with no DLA print it too.
    return "DLA slots" if "NvMediaDlaLoadLoadable" in output else "DLA slots or memory"
