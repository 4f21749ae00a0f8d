from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement


class FirmwareStaged(Disagreement):
    """A firmware update waits for the next boot.

    That boot takes minutes, and the power must stay on throughout.
    """

    name = "firmware-staged"
    severity = "warning"
    remedy = "Reboot while someone can reach the board."

    def evidence(self, bsp: Bsp) -> str:
        return "there is a capsule in /boot/efi/EFI/UpdateCapsule"
