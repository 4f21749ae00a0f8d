from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import container_topics, gpu_topics, topics
from jetprov.tensorrt.plan_header import defect, mismatch
from jetprov.tensorrt.releases import release_of


class EngineOtherTensorrt(Rule):
    """An engine file was built by another TensorRT than the board has.

    It will not load: a difference in the patch number is enough. The rule reads the headers of `*.engine`,
    `*.plan` and `*.trt`. Those of some versions tell nothing, and such files are listed in an info; only an
    `engine_loads` gate proves an engine. One that fits a running container that mounts it is left alone.
    Waive those that were built as version-compatible.
    """

    name = "engine-other-tensorrt"
    severity = "warning"
    remedy = "Delete it, or declare it in jetson_engines, which builds it again whenever TensorRT changes."
    needs = (gpu_topics.census, topics.jetson, container_topics.docker)

    def judge(self, board: Readings) -> Iterator[Finding]:
        census, installed = board[gpu_topics.census], board[topics.jetson].tensorrt
        if not installed:
            raise NotApplicable
        docker = board.get(container_topics.docker)
        containers = docker.containers if docker else []
        for path, engine in census.engines.items():
            if any(
                one.sees(path) and one.release and not mismatch(engine.header, one.release)
                for one in containers
            ):
                continue
            if reason := mismatch(engine.header, release_of(installed)):
                yield self.finding(f"{path} {reason}", f"the header of its {engine.size} bytes", subject=path)
        if mute := [
            path
            for path, engine in census.engines.items()
            if not engine.header.tensorrt and not defect(engine.header, engine.size)
        ]:
            yield self.finding(
                "some engines' headers do not tell which TensorRT built them, so they were not checked",
                listed(mute),
                subject="unknown",
                severity="info",
                remedy="An engine_loads gate proves an engine.",
            )
        gpu_topics.require_whole(census)
        if not census.engines:
            raise NotApplicable
