"""A board's disk. It is mounted in its supervisor's mount namespace, and can fill up by itself."""

import errno
import fcntl
import os
import shutil
import struct
import time
from pathlib import Path

from jetprov.lab.host import run_tool

_CAPACITY = "16G"
_PAGE = 4096
_ROOM_TO_FILL = 1 << 20
_EXT4_IOC_SHUTDOWN, _NO_LOG_FLUSH = 0x8004587D, 2


class Disk:
    """A tmpfs, which is quick, and keeps whatever was written over a power loss."""

    def __init__(self, folder: Path) -> None:
        """Takes over what was flashed to the board's `folder`."""
        self.path = folder / "disk"
        self._ballast = self.path / "ballast"
        self.path.mkdir()
        run_tool("mount", "-t", "tmpfs", "-o", f"size={_CAPACITY}", "disk", self.path, doing="make a disk")
        self._format()
        shutil.move(folder / "upper", self.path)

    def fill(self) -> None:
        self._fill_nearly()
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

    def lose_power(self) -> None:
        """Called while the board is frozen."""

    def regain_power(self) -> None:
        """Called once the board's processes are gone."""

    def remove(self) -> None:
        run_tool("umount", "--lazy", self.path, doing="remove a disk")

    def _format(self) -> None:
        pass

    def _fill_nearly(self) -> None:
        # A tmpfs cannot shrink below its contents, which may be growing.
        self._resize(str(shutil.disk_usage(self.path).used + _ROOM_TO_FILL))

    def _resize(self, size: str) -> None:
        run_tool("mount", "-o", f"remount,size={size}", self.path, doing="resize a disk")


class Ext4Disk(Disk):
    """ext4 in a file on that tmpfs. A power loss takes what has not been synced, as on a real board."""

    def _format(self) -> None:
        self._image = self.path / "image"
        options = ["-q", "-m0", "-Jsize=16", "-Elazy_journal_init=1"]
        run_tool("mkfs.ext4", *options, self._image, "2G", doing="make an ext4 disk")
        self.path = self.path / "ext4"
        self._ballast = self.path / "ballast"
        self.path.mkdir()
        self._mount()

    def free(self) -> None:
        self._ballast.unlink(missing_ok=True)

    def lose_power(self) -> None:
        folder = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.ioctl(folder, _EXT4_IOC_SHUTDOWN, struct.pack("I", _NO_LOG_FLUSH))
        finally:
            os.close(folder)

    def regain_power(self) -> None:
        run_tool("umount", self.path, doing="unmount a disk")
        # Until the kernel has dropped the board's own mounts, a new mount would get the dead file system.
        while run_tool("losetup", "--associated", self._image, doing="wait for a disk"):
            time.sleep(0.05)
        self._mount()

    def remove(self) -> None:
        run_tool("umount", "--lazy", self._image.parent, doing="remove a disk")

    def _mount(self) -> None:
        # Without noauto_da_alloc, ext4 hides a missing fsync before a rename.
        options = "loop,noauto_da_alloc,noinit_itable"
        run_tool("mount", "-o", options, self._image, self.path, doing="mount an ext4 disk")

    def _fill_nearly(self) -> None:
        if (room := shutil.disk_usage(self.path).free - _ROOM_TO_FILL) > 0:
            with self._ballast.open("ab") as ballast:
                os.posix_fallocate(ballast.fileno(), ballast.tell(), room)
