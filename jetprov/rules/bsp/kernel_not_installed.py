from jetprov.jetson import packages
from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement


class KernelNotInstalled(Disagreement):
    """The running kernel's modules are gone from the disk.

    Until the next reboot no driver can be loaded, so a camera that is plugged in stays dark.
    """

    name = "kernel-not-installed"
    severity = "warning"
    remedy = "Reboot. If that does not help, the firmware reads /boot from another disk."

    def evidence(self, bsp: Bsp) -> str:
        return f"no /lib/modules/{bsp.running_kernel}; dpkg has {self.versions(bsp, packages.STOCK_KERNEL)}"
