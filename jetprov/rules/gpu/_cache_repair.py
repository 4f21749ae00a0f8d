"""The repair that the rules about a ComputeCache share."""

from jetprov.facts.gpu_discovery import ServiceCache
from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Repair, Rule
from jetprov.rules.util import gpu_topics


class RepairsTheCache(Rule):
    def repair(self, board: Readings, finding: Finding) -> Repair | None:
        """It rebuilds the index of the cache, and gives its files to the service's user."""
        caches = {
            (one.user, one.cache.root)
            for one in board[gpu_topics.services]
            if one.unit == finding.subject and one.cache and _exists(one.cache)
        }
        if len(caches) != 1:
            return None
        [(user, root)] = caches
        # Two users cannot both own it.
        if any(
            one.cache and one.cache.root == root and one.user not in (user, "root")
            for one in board[gpu_topics.services]
        ):
            return None
        return Repair(
            "Repair a ComputeCache", "jetson_compute_cache", {"repair": True, "user": user, "dest": root}
        )


def _exists(cache: ServiceCache) -> bool:
    """A service sees no entries in a folder that it may not enter."""
    return bool(cache.makers) or (cache.unwritable or "").startswith(cache.root)
