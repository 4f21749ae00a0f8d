from collections.abc import Iterator
from contextlib import suppress

from jetprov.cuda.compute_cache import DEFAULT_LIMIT, Damaged, parse_index
from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import gpu_topics

_NEARLY = 0.9


class CacheOverLimit(Rule):
    """A service's ComputeCache is at nine tenths of its size limit, or over it.

    The limit is 256 MiB unless `CUDA_CACHE_MAXSIZE` sets another. The driver evicts what was written first,
    however often that is hit, so a workload that does not fit compiles at every start.
    """

    name = "cache-over-limit"
    severity = "warning"
    remedy = "Raise CUDA_CACHE_MAXSIZE for the service, in bytes."
    needs = (gpu_topics.services,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        for service in board[gpu_topics.services]:
            # Other rules tell of a missing index, and of a limit that is no number.
            with suppress(Damaged, ValueError):
                limit = int(service.environment.get("CUDA_CACHE_MAXSIZE", DEFAULT_LIMIT))
                if (cache := service.cache) and 0 < _NEARLY * limit <= (
                    total := parse_index(cache.index).total
                ):
                    yield self.finding(
                        f"the ComputeCache of {service.unit} is full, so the driver evicts entries",
                        f"{cache.root} holds {total} bytes, and the limit is {limit}",
                        subject=service.unit,
                    )
