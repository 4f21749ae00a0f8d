from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.bsp import disagreements
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import topics

_SIGNS = ("kernel-not-installed", "firmware-staged", "firmware-slot-switch")


class RebootPending(Rule):
    """The board will not be the same after its next reboot.

    So what was tested is not what will run after the first power cut. `/run/reboot-required` cannot be relied
    on for NVIDIA's packages, so these count too: a kernel that is no longer installed, a stock kernel that is
    older than its package, staged firmware, and a switch of firmware slots.
    """

    name = "reboot-pending"
    severity = "warning"
    remedy = "Reboot while someone can reach the board, and audit it again."
    needs = (topics.reboot_request, topics.bsp, topics.firmware)

    def judge(self, board: Readings) -> Iterator[Finding]:
        askers, signs = board[topics.reboot_request], []
        if askers is not None:
            signs.append("/run/reboot-required exists" + (f", for {listed(askers)}" if askers else ""))
        if bsp := board.get(topics.bsp):
            telling = _SIGNS if bsp.vendor_signs else (*_SIGNS, "kernel-older")
            signs += [found.message for found in disagreements(bsp) if found.rule in telling]
        if signs:
            yield self.finding("a reboot is pending", "\n".join(signs))
        else:
            board.require(topics.bsp, topics.firmware)
