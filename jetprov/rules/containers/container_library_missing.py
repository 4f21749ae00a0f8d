import posixpath
from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import container_topics

_NEEDED = ("libcuda.so", "libnvidia-ptxjitcompiler.so", "libnvdla_compiler.so", "libnvdla_runtime.so")


class ContainerLibraryMissing(Rule):
    """NVIDIA's runtime is told to mount a library that CUDA or TensorRT needs, and the board lacks it.

    The runtime passes over it in silence, and the container then fails to load it. Only the CUDA driver,
    the PTX compiler and the DLA's libraries count, since the lists name files of optional packages too.
    """

    name = "container-library-missing"
    severity = "warning"
    remedy = (
        "Install its package. On JetPack 6, nvidia-l4t-dla-compiler has libnvdla_compiler.so. "
        "On JetPack 7.2 no package has it, so use an image whose TensorRT does not need it."
    )
    needs = (container_topics.docker,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        for path in board[container_topics.docker].absent:
            if (name := posixpath.basename(path)).startswith(_NEEDED):
                evidence = f"NVIDIA's CSV files list {path}, which does not exist"
                yield self.finding(f"containers do not get {name}", evidence, subject=path)
