from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.versions import l4t_of_release_file
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class ReleaseFileStale(Rule):
    """`/etc/nv_tegra_release` and the packages name different releases.

    The file is a conffile, so a copy that a vendor edited outlives an upgrade. Scripts that read it then pick
    wheels and containers for the wrong release.
    """

    name = "release-file-stale"
    severity = "warning"
    remedy = "Go by the packages. dpkg may have left the right file in /etc/nv_tegra_release.dpkg-dist."
    needs = (topics.bsp,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        bsp = board[topics.bsp]
        if not bsp.release_file:
            raise NotApplicable
        if (written := l4t_of_release_file(bsp.release_file)) != bsp.release:
            message = f"/etc/nv_tegra_release says {written}, but the installed packages are {bsp.release}"
            yield self.finding(message, bsp.release_file.splitlines()[0])
