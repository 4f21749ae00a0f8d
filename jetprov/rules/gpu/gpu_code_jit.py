from jetprov.rules.gpu._base import AboutGpuCode


class GpuCodeJit(AboutGpuCode):
    """A library has no native code for the board's GPU, so the driver compiles its PTX at start-up.

    That takes up to minutes, and again after each upgrade of the driver. If you ship a
    [warm cache](libraries.md) in place of rebuilding, prove it with a `no_jit` gate and waive this.
    """

    name = "gpu-code-jit"
    severity = "warning"
