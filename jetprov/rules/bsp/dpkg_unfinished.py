from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson import packages
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Repair, Rule, listed
from jetprov.rules.util import topics


class DpkgUnfinished(Rule):
    """An installation was left half done.

    apt installs nothing until that is mended, and where the kernel or the bootloader is among the packages,
    the board may not boot. An installation that is under way just now looks the same.
    """

    name = "dpkg-unfinished"
    severity = "error"
    remedy = "Run 'dpkg --configure -a' and read what it says. Do not reboot the board before that."
    needs = (topics.broken_packages,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if broken := board[topics.broken_packages]:
            yield self.finding("dpkg has an installation that was left half done", f"dpkg: {listed(broken)}")

    def repair(self, board: Readings, finding: Finding) -> Repair | None:
        """It runs `dpkg --configure -a`, which has no undo, unless that could finish a move of the BSP."""
        broken = {name: packages.Package(name, "") for name in board[topics.broken_packages]}
        if packages.matching(broken, packages.BSP):
            return None
        argv = ["env", "DEBIAN_FRONTEND=noninteractive", "dpkg", "--configure", "-a", "--force-confold"]
        return Repair("Finish dpkg's installation", "command", {"argv": argv}, goes_first=True)
