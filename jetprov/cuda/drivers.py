"""Which driver a workload gets, and whether a cache was made by that one."""

import hashlib

from pydantic import BaseModel

from jetprov.cuda.compute_cache import CacheEntry
from jetprov.cuda.targets import Target, dotted


class Driver(BaseModel, frozen=True):
    sm: int
    cuda: tuple[int, int]
    # As it stands in cache keys. None where the driver's cache format is not recognised.
    stamp: str | None
    # Of libcuda. It tells builds apart where the stamp cannot be read.
    sha256: str

    def __str__(self) -> str:
        build = f"built {spaced(self.stamp)}" if self.stamp else f"with checksum {self.sha256[:12]}"
        return f"sm_{self.sm} and the CUDA {dotted(self.cuda)} driver {build}"

    @property
    def target(self) -> Target:
        return Target(self.sm, self.cuda)

    @property
    def key(self) -> str:
        """Equal for drivers that can use each other's caches."""
        return f"sm_{self.sm}-{hashlib.sha256((self.stamp or self.sha256).encode()).hexdigest()[:12]}"

    def finds_stale(self, entry: CacheEntry) -> bool:
        return entry.ptx_digest is not None and (entry.stamp, entry.sm) != (self.stamp, self.sm)


def spaced(stamp: str) -> str:
    """In a key, nothing parts the date from the time."""
    return f"{stamp[:11]} {stamp[11:]}"
