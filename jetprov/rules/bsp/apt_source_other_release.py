from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement
from jetprov.rules.contract import listed


class AptSourceOtherRelease(Disagreement):
    """NVIDIA's apt source list names another series than the board runs.

    The next upgrade, or the next package from JetPack, then comes from that series.
    """

    name = "apt-source-other-release"
    severity = "warning"
    remedy = "Change it to the board's own series."
    layers = ("sources",)

    def evidence(self, bsp: Bsp) -> str:
        return f"suites: {listed(source.suite for source in bsp.sources or ())}"
