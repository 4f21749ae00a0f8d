from jetprov.jetson import packages
from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement


class BootloaderAhead(Disagreement):
    """The bootloader package is newer than the rest of the BSP.

    Firmware never goes back, so this is normal after a downgrade.
    """

    name = "bootloader-ahead"
    severity = "info"
    remedy = "Nothing, if the board was downgraded on purpose."

    def evidence(self, bsp: Bsp) -> str:
        return self.versions(bsp, packages.BOOTLOADER, packages.CORE)
