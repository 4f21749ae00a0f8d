from collections.abc import Iterator

from jetprov.cuda.compute_cache import Damaged, parse_index
from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.gpu._cache_repair import RepairsTheCache
from jetprov.rules.util import gpu_topics


class CacheIndexInvalid(RepairsTheCache):
    """A service's ComputeCache has entries and no valid `index`.

    It hits for now, and the driver deletes every entry at its first miss. Copying a cache without its index
    does this.
    """

    name = "cache-index-invalid"
    severity = "warning"
    remedy = "Run 'jetprov audit --fix'. jetson_compute_cache also rebuilds the index when it deploys."
    needs = (gpu_topics.services,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        for service in board[gpu_topics.services]:
            if (cache := service.cache) and cache.makers and not cache.unwritable:
                try:
                    parse_index(cache.index)
                except Damaged as error:
                    message = f"the driver will empty the ComputeCache of {service.unit} at its next miss"
                    yield self.finding(message, f"{cache.root}: {error.message}", subject=service.unit)
