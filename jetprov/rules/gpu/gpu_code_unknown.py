from jetprov.rules.gpu._base import AboutGpuCode


class GpuCodeUnknown(AboutGpuCode):
    """A library's headers do not tell whether it runs on the board's GPU.

    Reports conflict on whether an Orin runs `sm_80` and `sm_86` code under CUDA 13.
    """

    name = "gpu-code-unknown"
    severity = "warning"
