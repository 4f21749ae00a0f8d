"""Layers of a board's root that are built once and shared by every lab on the machine."""

import fcntl
import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from jetprov.lab.host import make_folder, private_folder

log = logging.getLogger(__name__)


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached_layer(name: str, recipe: str, build: Callable[[Path], None]) -> Path:
    """The layer for this recipe. `build` fills the folder it is given and may use that folder's parent."""
    layers = private_folder("layers")
    layer = layers / f"{name}-{fingerprint(recipe)}"
    if layer.is_dir():
        return layer
    with locked(layers / f"{name}.lock"):
        if layer.is_dir():
            return layer
        log.info("Building %s; later labs reuse it.", name)
        scratch = layers / f"{name}.partial"
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            make_folder(scratch / "upper")
            build(scratch / "upper")
            (scratch / "upper").rename(layer)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return layer
