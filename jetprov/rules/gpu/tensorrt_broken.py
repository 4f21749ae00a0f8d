from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import gpu_topics


class TensorrtBroken(Rule):
    """TensorRT's Python bindings are installed, and cannot be imported.

    On JetPack 6 the usual cause is a missing `libnvdla_compiler.so`, even on a module without a DLA.
    """

    name = "tensorrt-broken"
    severity = "error"
    remedy = "Install what is missing. libnvdla_compiler.so is in nvidia-l4t-dla-compiler."
    needs = (gpu_topics.tensorrt_view,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        view = board[gpu_topics.tensorrt_view]
        if not view.has_bindings:
            raise NotApplicable
        if view.import_error:
            yield self.finding("'import tensorrt' fails", view.import_error)
