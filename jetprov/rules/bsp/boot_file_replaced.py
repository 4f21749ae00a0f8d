from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement


class BootFileReplaced(Disagreement):
    """The kernel or device tree that the board boots is not the file that its package shipped.

    Someone copied their own over it. dpkg does not know, and keeps no copy when it upgrades the package.
    """

    name = "boot-file-replaced"
    severity = "warning"
    remedy = "Pin the BSP, or boot your file under a name of its own."
    layers = ("entry", "packaged_files")

    def evidence(self, bsp: Bsp) -> str:
        return "\n".join(
            f"{path} has MD5 {bsp.boot_files[path]}, and dpkg recorded {bsp.shipped(path)}"
            for path in bsp.replaced_boot_files
        )
