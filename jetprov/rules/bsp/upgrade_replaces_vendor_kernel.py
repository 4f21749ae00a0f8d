from collections.abc import Iterator
from fnmatch import fnmatchcase

from jetprov.findings import Finding
from jetprov.jetson import packages
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.bsp._base import vendor_signs
from jetprov.rules.contract import listed
from jetprov.rules.util import topics
from jetprov.rules.util.pinning import PinsTheBsp


class UpgradeReplacesVendorKernel(PinsTheBsp):
    """The next `apt upgrade` would install NVIDIA's kernel or bootloader over a vendor's BSP.

    The kernel package resets the boot entry and overwrites the device tree, without a word. The bootloader
    package fails on a board name that it does not know, and leaves dpkg half done.
    """

    name = "upgrade-replaces-vendor-kernel"
    severity = "warning"
    remedy = "Set jetson_l4t and apply, before anyone upgrades. Take upgrades from the vendor."
    needs = (topics.bsp, topics.upgrade)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if not (signs := vendor_signs(board[topics.bsp])):
            raise NotApplicable
        booting = (*packages.KERNEL, packages.BOOTLOADER)
        touched = board[topics.upgrade].touched
        if hit := [name for name in touched if any(fnmatchcase(name, glob) for glob in booting)]:
            yield self.finding(
                "the next 'apt upgrade' would replace the vendor's kernel, device tree or bootloader",
                f"apt would change {listed(hit)}\n{signs[0]}",
            )
