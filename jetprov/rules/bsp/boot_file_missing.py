from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement
from jetprov.rules.contract import listed


class BootFileMissing(Disagreement):
    """The boot entry that `extlinux.conf` selects names a file that is missing or empty.

    That is its `LINUX`, `INITRD`, `FDT` or one of its `OVERLAYS`. The board runs, and may not come back from
    its next reboot, or may come back without its cameras.
    """

    name = "boot-file-missing"
    severity = "error"
    remedy = "Restore the file or correct the entry before the next reboot."
    layers = ("entry",)

    def evidence(self, bsp: Bsp) -> str:
        return f"of the files that extlinux.conf names, these exist: {listed(bsp.boot_files) or 'none'}"
