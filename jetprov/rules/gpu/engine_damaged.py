from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import gpu_topics
from jetprov.tensorrt.plan_header import defect


class EngineDamaged(Rule):
    """An engine file is cut short, or is a Git LFS pointer.

    A copy that was interrupted, or a checkout without Git LFS, leaves a file with the right name.
    """

    name = "engine-damaged"
    severity = "warning"
    remedy = "Copy or build it again."
    needs = (gpu_topics.census,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        census = board[gpu_topics.census]
        for path, engine in census.engines.items():
            if reason := defect(engine.header, engine.size):
                yield self.finding(f"{path} {reason}", f"the header of its {engine.size} bytes", subject=path)
        gpu_topics.require_whole(census)
        if not census.engines:
            raise NotApplicable
