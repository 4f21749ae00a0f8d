from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson import apt_guard, packages
from jetprov.jetson.versions import l4t_of_package
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import topics


class UnpinnedBspMoves(Rule):
    """The next `apt upgrade` would move the BSP, CUDA, cuDNN, TensorRT or DeepStream.

    This is apt's own simulation of a full upgrade, from the package lists that the board has. An audit does
    not fetch new lists, so old ones hide newer releases.
    """

    name = "unpinned-bsp-moves"
    severity = "warning"
    remedy = "Set jetson_l4t and jetson_packages, and apply."
    needs = (topics.upgrade,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        plan = board[topics.upgrade]
        if moved := apt_guard.of_nvidia(plan):
            before, after = (
                l4t_of_package(its.get(packages.CORE, "")) for its in (plan.replaced, plan.install)
            )
            what = f"L4T {before} to {after}" if before and after and before != after else "NVIDIA's packages"
            yield self.finding(
                f"the next 'apt upgrade' would move {what}", f"apt would change {listed(moved)}"
            )
