from jetprov.jetson import packages
from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement


class MixedBsp(Disagreement):
    """Some BSP packages are from another release than `nvidia-l4t-core`.

    This is what an interrupted upgrade or a partial hold leaves. Packages that `jetson_packages` names are
    taken to be meant.
    """

    name = "mixed-bsp"
    severity = "warning"
    remedy = "Bring them to one release. If the mix is meant, name them in jetson_packages."

    def evidence(self, bsp: Bsp) -> str:
        return self.versions(bsp, packages.CORE)
