from jetprov.jetson.bsp import IMAGE_BUILD_FLAG, Bsp
from jetprov.rules.bsp._base import Disagreement


class ImageBuildFlag(Disagreement):
    """A flag file that is meant for image builds was left on the board.

    While it exists, upgrading `nvidia-l4t-init` overwrites `/etc/fstab` and `/etc/hosts` and empties
    `/etc/hostname`, and firmware is not written.
    """

    name = "image-build-flag"
    severity = "warning"
    remedy = "Delete it: it is for image builds."

    def evidence(self, bsp: Bsp) -> str:
        return IMAGE_BUILD_FLAG
