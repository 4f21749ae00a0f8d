from collections.abc import Iterator

from jetprov.cuda.drivers import spaced
from jetprov.findings import Finding
from jetprov.rules._readings import Readings, Unread
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import gpu_topics


class CacheStale(Rule):
    """All that a service has in its ComputeCache was compiled by another driver.

    Any upgrade that replaces libcuda leaves the cache cold, and the old entries in place. Old entries beside
    current ones are harmless. A cache whose format is not recognised is reported as unreadable.
    """

    name = "cache-stale"
    severity = "warning"
    remedy = "Take it again with 'jetprov cache capture', and deploy it with jetson_compute_cache."
    needs = (gpu_topics.services, gpu_topics.drivers)

    def judge(self, board: Readings) -> Iterator[Finding]:
        unknown = []
        for service in board[gpu_topics.services]:
            if not (cache := service.cache) or not (cache.makers or cache.unknown):
                continue
            driver = board[gpu_topics.drivers][service.user, service.library_path] if cache.makers else None
            if not driver or not driver.stamp:
                unknown.append(cache.root)
            elif (driver.stamp, driver.sm) not in cache.makers:
                makers = [f"sm_{sm} and a driver built {spaced(stamp)}" for stamp, sm in cache.makers]
                yield self.finding(
                    f"the ComputeCache of {service.unit} is stale, so it compiles again",
                    f"{cache.root} is for {listed(makers)}\nthe service gets {driver}",
                    subject=service.unit,
                )
        if unknown:
            message = f"the ComputeCache in {unknown[0]} has an unknown format"
            raise Unread(message, "Prove that it hits with a no_jit gate.", "warning")
