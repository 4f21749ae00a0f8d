from collections.abc import Iterator

from jetprov.cuda.verdicts import judge
from jetprov.facts.gpu_discovery import GpuService
from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Repair, listed
from jetprov.rules.gpu._cache_repair import RepairsTheCache
from jetprov.rules.util import gpu_topics


class CacheUnusable(RepairsTheCache):
    """A service needs the ComputeCache and cannot use it, so it compiles at every start.

    The driver says nothing of this. A system service without `User=` has no `HOME`, and so no cache; an
    `index` that the service cannot write is ignored, even for a hit; `CUDA_CACHE_MAXSIZE=1G` stores nothing.
    A service needs the cache if it has loaded the JIT compiler or a library with only PTX, or names a cache.
    See [what is found](audit.md#what-an-audit-searches) for the services that are seen.
    """

    name = "cache-unusable"
    severity = "warning"
    remedy = "Deploy a cache with jetson_compute_cache and name the 'service', or set CUDA_CACHE_PATH for it."
    needs = (gpu_topics.services, gpu_topics.census, gpu_topics.target)

    def judge(self, board: Readings) -> Iterator[Finding]:
        for service in board[gpu_topics.services]:
            if (obstacle := _obstacle(service)) and (need := _need(service, board)):
                message = f"{service.unit} cannot use a ComputeCache: {obstacle}"
                yield self.finding(message, f"it runs as {service.user}, and {need}", subject=service.unit)

    def repair(self, board: Readings, finding: Finding) -> Repair | None:
        """It gives a cache that the service cannot write to the service's user. It changes no unit."""
        return super().repair(board, finding) if "it cannot write" in finding.message else None


def _obstacle(service: GpuService) -> str | None:
    environment, cache = service.environment, service.cache
    for name in ("CUDA_CACHE_DISABLE", "CUDA_FORCE_PTX_JIT"):
        if environment.get(name) == "1":
            return f"it has {name}=1"
    if cache is None:
        return "it has neither HOME nor CUDA_CACHE_PATH"
    if cache.unwritable:
        return f"it cannot write {cache.unwritable}"
    limit = environment.get("CUDA_CACHE_MAXSIZE")
    if limit is not None and not (limit.isdecimal() and limit.strip("0")):
        return f"CUDA_CACHE_MAXSIZE={limit} is not a number of bytes, so nothing is stored"
    return None


def _need(service: GpuService, board: Readings) -> str | None:
    if not service.loaded:
        return "has a cache"
    code = board[gpu_topics.census].code
    loaded = [path for path in service.loaded if path in code]
    if slow := [path for path in loaded if judge([code[path]], board[gpu_topics.target]).counts["jit"]]:
        return f"must compile {listed(slow)}"
    if any("libnvidia-ptxjitcompiler" in path for path in service.loaded):
        return "has loaded the JIT compiler"
    return "names a cache" if "CUDA_CACHE_PATH" in service.environment else None
