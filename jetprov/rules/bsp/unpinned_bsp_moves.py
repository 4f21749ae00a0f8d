from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson import apt_guard, packages
from jetprov.jetson.versions import l4t_of_package
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Repair, listed
from jetprov.rules.util import topics
from jetprov.rules.util.pinning import PinsTheBsp


class UnpinnedBspMoves(PinsTheBsp):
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

    def repair(self, board: Readings, finding: Finding) -> Repair | None:
        """It pins what would move at the version that the board has, unless something else is declared."""
        moved = [packages.Package(name, "") for name in apt_guard.of_nvidia(board[topics.upgrade])]
        by_name, declared = {one.name: one for one in moved}, board[topics.declared]
        versions = {
            name: version
            for name, component in packages.COMPONENTS.items()
            if packages.matching(by_name, component.members)
            and name not in declared["jetson_packages"]
            and (version := getattr(board[topics.jetson], name))
        }
        of_bsp = super().repair(board, finding)
        if not versions or not of_bsp:
            return of_bsp if packages.matching(by_name, packages.BSP) else None
        arguments, variables = (
            {**of_bsp.arguments, "packages": versions},
            {**of_bsp.variables, "jetson_packages": versions},
        )
        return Repair(f"{of_bsp.name} and {', '.join(versions)}", "jetson_bsp", arguments, variables)
