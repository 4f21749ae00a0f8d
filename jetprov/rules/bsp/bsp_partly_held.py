from jetprov.jetson import packages
from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement
from jetprov.rules.contract import listed
from jetprov.rules.util.pinning import PinsTheBsp


class BspPartlyHeld(Disagreement, PinsTheBsp):
    """Some BSP packages are held and others are not.

    Holding `nvidia-l4t-core` or the kernel does not stop a point upgrade of the rest.
    """

    name = "bsp-partly-held"
    severity = "warning"
    remedy = "Set jetson_l4t and apply."

    def evidence(self, bsp: Bsp) -> str:
        members = packages.matching(bsp.installed, packages.BSP)
        return f"not held: {listed(member.name for member in members if not member.held)}"
