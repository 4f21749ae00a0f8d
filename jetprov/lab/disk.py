"""A board's disk: a tmpfs in its supervisor's mount namespace, so that it can fill up by itself."""

import errno
import shutil
from pathlib import Path

from jetprov.lab.host import run_tool

_CAPACITY = "16G"
_PAGE = 4096
_ROOM_TO_FILL = 1 << 20


class Disk:
    def __init__(self, folder: Path) -> None:
        """Takes over what was flashed to the board's `folder`."""
        self.path = folder / "disk"
        self._ballast = self.path / "ballast"
        self.path.mkdir()
        run_tool("mount", "-t", "tmpfs", "-o", f"size={_CAPACITY}", "disk", self.path, doing="make a disk")
        shutil.move(folder / "upper", self.path)

    def fill(self) -> None:
        # A tmpfs cannot shrink below its contents, which may be growing: shrink it nearly, fill the rest.
        self._resize(str(shutil.disk_usage(self.path).used + _ROOM_TO_FILL))
        with self._ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(_PAGE))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self) -> None:
        if self._ballast.exists():
            self._resize(_CAPACITY)
            self._ballast.unlink()

    def remove(self) -> None:
        run_tool("umount", "--lazy", self.path, doing="remove a disk")

    def _resize(self, size: str) -> None:
        run_tool("mount", "-o", f"remount,size={size}", self.path, doing="resize a disk")
