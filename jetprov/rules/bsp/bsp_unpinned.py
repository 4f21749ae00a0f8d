from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson import packages
from jetprov.rules._readings import Readings
from jetprov.rules.util import topics
from jetprov.rules.util.pinning import PinsTheBsp


class BspUnpinned(PinsTheBsp):
    """No package of the BSP is held.

    NVIDIA's apt suite holds every point release of a series, so a plain `apt upgrade` takes the newest, with
    its kernel and bootloader. There is no way back but a reflash. An apt preference alone stops protecting
    once its version has left the repository.
    """

    name = "bsp-unpinned"
    severity = "warning"
    remedy = (
        "Set jetson_l4t to the release that the board has, remove any jetson_bsp_pin: false, and apply with "
        "no playbook. That needs no reboot."
    )
    needs = (topics.bsp,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        bsp = board[topics.bsp]
        members = packages.matching(bsp.installed, packages.BSP)
        if not any(member.held for member in members):
            yield self.finding(
                "the BSP is not pinned, so an 'apt upgrade' can replace its kernel and bootloader",
                f"none of the {len(members)} packages of L4T {bsp.release} is held",
            )
