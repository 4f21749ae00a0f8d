from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings, Unread
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import gpu_topics, topics


class DlaUnusable(Rule):
    """The module has DLA cores that TensorRT cannot use.

    On JetPack 7.2 the driver, clocks and device nodes are all there, and TensorRT 10.16 sees no core. A build
    for the DLA then fails, and choosing a core at run time does nothing. The rule counts the nodes, and asks
    TensorRT's Python bindings, unless those are too old to tell. It loads no engine.
    """

    name = "dla-unusable"
    severity = "warning"
    remedy = "If you need the DLA, use a release that supports it, and prove that with a dla_active gate."
    needs = (topics.jetson, gpu_topics.dla_nodes, gpu_topics.tensorrt_view)

    def judge(self, board: Readings) -> Iterator[Finding]:
        jetson = board[topics.jetson]
        if not (cores := jetson.dla_cores):
            raise NotApplicable
        nodes = board[gpu_topics.dla_nodes]
        evidence = f"device nodes: {listed(nodes) or 'none'}"
        if len(nodes) < cores:
            message = f"the module has {cores} DLA cores, and the driver offers {len(nodes)}"
            yield self.finding(message, evidence, remedy="See 'dmesg | grep -i nvdla', and the device tree.")
            return
        view = board[gpu_topics.tensorrt_view]
        if not view.has_bindings or view.import_error:
            message = "TensorRT cannot be asked for its DLA cores without its Python bindings"
            raise Unread(message, "Install python3-libnvinfer.", "warning")
        if view.dla_cores is None:
            raise NotApplicable
        if view.dla_cores < cores:
            message = (
                f"the module has {cores} DLA cores, and TensorRT {jetson.tensorrt} sees {view.dla_cores}"
            )
            yield self.finding(message, f"num_DLA_cores is {view.dla_cores}; {evidence}")
