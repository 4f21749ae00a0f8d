"""The hashes of large files, remembered for as long as the process lives and the file is untouched.

Every change of a file moves its ctime, which no program can set back. Nothing is kept between runs.
"""

import hashlib
import os
import time
from typing import Dict, Optional, Tuple

_SMALLEST = 1 << 20
# File times move in ticks, so a file that changed a moment ago may change again unseen.
_SETTLED_SECONDS = 0.05

_known: Dict[Tuple[int, ...], str] = {}


def _version(descriptor: int) -> Tuple[int, ...]:
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def recall(descriptor: int) -> Optional[str]:
    return _known.get(_version(descriptor))


def remember(descriptor: int, digest: str) -> None:
    version = _version(descriptor)
    # FAT and its like keep times too coarse to go by.
    if version[2] >= _SMALLEST and version[4] % 10_000_000:
        _known[version] = digest


def sha256(path: str) -> str:
    with open(path, "rb") as file:
        before = _version(file.fileno())
        if before in _known:
            return _known[before]
        is_settled = abs(time.time() - before[4] / 1e9) > _SETTLED_SECONDS
        digest = hashlib.sha256()
        for chunk in iter(lambda: file.read(1 << 18), b""):
            digest.update(chunk)
        if is_settled and _version(file.fileno()) == before:
            remember(file.fileno(), digest.hexdigest())
        return digest.hexdigest()
