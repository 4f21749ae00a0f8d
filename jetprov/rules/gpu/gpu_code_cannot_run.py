from jetprov.rules.gpu._base import AboutGpuCode


class GpuCodeCannotRun(AboutGpuCode):
    """A library has kernels with neither native code for the board's GPU nor PTX that its driver can compile.

    They fail with CUDA error 209 or 222, and only when they are first used. An Orin does not run the `sm_80`
    and `sm_86` code of most aarch64 wheels. It is an error where a running service has loaded the library and
    none of it is native. The driver is taken to be the BSP's own, and not a `cuda-compat` package.
    """

    name = "gpu-code-cannot-run"
    severity = "warning"
