from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import container_topics, gpu_topics
from jetprov.tensorrt.plan_header import mismatch
from jetprov.tensorrt.releases import dotted


class ContainerEngineOtherTensorrt(Rule):
    """An engine that is mounted in a running container was built by another TensorRT than the container has.

    The container cannot load it. The rule reads the engines in the folders that the audit searches; add a
    volume's folder to `jetson_audit_paths`. An engine that fits any container that mounts it is left alone.
    """

    name = "container-engine-other-tensorrt"
    severity = "warning"
    remedy = "Declare it in jetson_engines with the container's 'image', which builds it with that TensorRT."
    needs = (container_topics.docker, gpu_topics.census)

    def judge(self, board: Readings) -> Iterator[Finding]:
        containers = board[container_topics.docker].containers
        for path, engine in board[gpu_topics.census].engines.items():
            users = {one.name: one.release for one in containers if one.release and one.sees(path)}
            if users and all(mismatch(engine.header, release) for release in users.values()):
                yield self.finding(
                    f"{path} does not load in the container {', '.join(users)}",
                    f"it was built by TensorRT {dotted(engine.header.tensorrt or ())}, and "
                    + ", ".join(f"{name} has {dotted(release)}" for name, release in users.items()),
                    subject=path,
                )
