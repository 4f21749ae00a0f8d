from jetprov.jetson.bsp import Bsp
from jetprov.rules.bsp._base import Disagreement


class KernelOlder(Disagreement):
    """The running kernel was built weeks before the kernel package that is installed.

    `uname -r` stays the same over up to six releases, so the build date is the only sign. It is a hint: a
    vendor's kernel has a date of its own.
    """

    name = "kernel-older"
    severity = "info"
    remedy = "Reboot, unless the board runs a vendor's kernel."
    layers = ("kernel_built",)

    def evidence(self, bsp: Bsp) -> str:
        return f"uname: {bsp.running_kernel}, built on {bsp.kernel_built}"
