from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement


class AptSourceOff(Disagreement):
    """Every line of NVIDIA's apt source list is commented out.

    That stops upgrades, and also the installing of anything from JetPack.
    """

    name = "apt-source-off"
    severity = "info"
    remedy = "To freeze the BSP and still install packages, set jetson_l4t and restore the list."
    layers = ("sources",)

    def evidence(self, bsp: Bsp) -> str:
        return "no line begins with 'deb'"
