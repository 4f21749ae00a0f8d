from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics

_FULL_MIB, _LOW_MIB = 64, 1024


class LowDisk(Rule):
    """A file system has under 1 GiB free, or under a tenth if it is smaller than 10 GiB.

    It is an error under 64 MiB, or a hundredth of a small one. A full disk breaks an upgrade half-way, and
    makes the ComputeCache fail in silence. Those of `/`, `/boot`, `/var`, `/opt` and `/home` are read.
    """

    name = "low-disk"
    severity = "warning"
    remedy = "Free some space: 'apt-get clean', 'journalctl --vacuum-size=100M', old container images."
    needs = (topics.disks,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        for disk in board[topics.disks]:
            if disk.free_mib < min(_LOW_MIB, disk.total_mib / 10):
                full = disk.free_mib < min(_FULL_MIB, disk.total_mib / 100)
                yield self.finding(
                    f"the file system of {disk.mount} is {'full' if full else 'nearly full'}",
                    f"{disk.free_mib} of {disk.total_mib} MiB are free",
                    subject=disk.mount,
                    severity="error" if full else "warning",
                )
