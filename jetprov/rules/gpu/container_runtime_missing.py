from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Repair, Rule, listed
from jetprov.rules.util import topics


class ContainerRuntimeMissing(Rule):
    """Docker and NVIDIA's container toolkit are installed, and Docker does not know the runtime `nvidia`.

    A container that asks for the GPU then fails with "unknown or invalid runtime name".
    """

    name = "container-runtime-missing"
    severity = "warning"
    remedy = "Run 'nvidia-ctk runtime configure --runtime=docker' and restart Docker, or set jetson_docker."
    needs = (topics.docker_runtimes,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if "nvidia" not in (runtimes := board[topics.docker_runtimes]):
            yield self.finding("Docker's containers cannot use the GPU", f"its runtimes: {listed(runtimes)}")

    def repair(self, board: Readings, finding: Finding) -> Repair | None:
        """It registers the runtime and restarts Docker, unless `jetson_docker` is declared."""
        if "jetson_docker" in board[topics.declared]:
            return None
        arguments = {"nvidia_runtime": True}
        return Repair(
            "Register NVIDIA's container runtime", "jetson_docker", arguments, {"jetson_docker": arguments}
        )
