"""The repair that the rules about an unpinned BSP share."""

from jetprov.findings import Finding
from jetprov.jetson import pins
from jetprov.jetson.versions import satisfies
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Repair, Rule
from jetprov.rules.util import topics
from jetprov.rules.util.exemptions import is_false


class PinsTheBsp(Rule):
    def repair(self, board: Readings, finding: Finding) -> Repair | None:
        """It pins the release that the board has, unless the BSP is mixed or something else is declared."""
        bsp, declared = board[topics.bsp], board[topics.declared]
        release, wanted = bsp.release or "", str(declared.get("jetson_l4t", bsp.release))
        # A task of the owner's that is met by an unpinned board, or that asks for another release.
        has_other_wish = any(
            task.module == "jetson_bsp" and "l4t" in task.after and task.after["l4t"] != f"{release}, pinned"
            for task in board[topics.tasks]
        )
        if (
            has_other_wish
            or is_false(declared.get("jetson_bsp_pin"))
            or not satisfies(release, wanted.lstrip("rR"))
            or any(name.startswith("nvidia-l4t-") for name in declared["jetson_packages"])
            or pins.strays_of(release, bsp.installed)
        ):
            return None
        return Repair(f"Pin L4T {release}", "jetson_bsp", {"l4t": release}, {"jetson_l4t": release})
