from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.bsp import Bsp
from jetprov.rules._readings import Readings
from jetprov.rules.bsp._base import Disagreement, vendor_signs


class VendorBsp(Disagreement):
    """The board has a carrier vendor's kernel, device tree or flash configuration.

    Having no such sign does not prove a developer kit, since vendors reuse NVIDIA's names.
    """

    name = "vendor-bsp"
    severity = "info"
    remedy = "Take upgrades from the vendor."

    def judge(self, board: Readings) -> Iterator[Finding]:
        if vendor_signs(self.bsp_of(board)):
            yield from super().judge(board)

    def evidence(self, bsp: Bsp) -> str:
        return f"kernel {bsp.running_kernel or 'unknown'}, flashed as {bsp.board_name or 'unknown'}"
