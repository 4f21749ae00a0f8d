from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement
from jetprov.rules.contract import listed


class AptSourceUnfilled(Disagreement):
    """NVIDIA's apt source list still has the placeholder `<SOC>`.

    The first boot should have filled it in. `apt update` fails on that line.
    """

    name = "apt-source-unfilled"
    severity = "warning"
    remedy = "Write the board's own, such as t234."
    layers = ("sources",)

    def evidence(self, bsp: Bsp) -> str:
        # An address may hold a password.
        return f"repositories: {listed(source.address.rpartition('/')[2] for source in bsp.sources or ())}"
