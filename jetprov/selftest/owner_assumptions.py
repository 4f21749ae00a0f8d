"""Assumptions about what is the owner's business: their files, services, keys and commands.

No scrubbing could make the board's answers safe to share, so a bundle keeps only the outcome. What these
return must name no file and no service.
"""

from collections import Counter

from jetprov.cuda.compute_cache import Damaged, parse_index
from jetprov.facts.apt_history import last_transactions
from jetprov.facts.drift_state import StateSurvey
from jetprov.facts.maintenance import DiskSurvey, HostKeySurvey
from jetprov.jetson import apt_log
from jetprov.remote.reads import Query
from jetprov.selftest.contract import Assumption, NotApplicable, Subject, adding_to, expect, expect_none
from jetprov.tensorrt.releases import dotted

PRIVATE: dict[str, Assumption] = {}
_assumption = adding_to(PRIVATE)

_LAST_PACKAGE = rf"sed -nE 's/^(Install|Upgrade): ([^:]+):.*/\2/p' {apt_log.PATH} 2>/dev/null | tail -n 1"


@_assumption
def free_space(board: Subject) -> str:
    """df gives the size and the free space of each file system."""
    return f"{len(DiskSurvey(board.reader).disks())} file systems"


@_assumption
def host_keys(board: Subject) -> str:
    """sshd's public host keys are in /etc/ssh."""
    keys = HostKeySurvey(board.reader).fingerprints()
    expect(keys, "there is no /etc/ssh/ssh_host_*_key.pub")
    return f"{len(keys)} keys"


@_assumption
def apt_history(board: Subject) -> str:
    """apt's history log tells which command last installed a package."""
    package = board.reader.get(Query(["sh", "-c", _LAST_PACKAGE])).answer("sed").strip()
    if not package:
        raise NotApplicable("the log has no installation")
    changed = {change.name for one in last_transactions(board.reader, [package]) for change in one.changes}
    expect(package in changed, "the log's last installation was not found in it")
    return "its last installation was found"


@_assumption
def drift_state(board: Subject) -> str:
    """The packages, files, services and settings that `drift` watches can all be read."""
    board.require_root()
    reading = StateSurvey(board.reader, board.is_root, {}, thorough=True).reading(board.facts)
    expect_none(filter(None, reading.unknown.values()), "unreadable")
    return f"{sum(map(len, reading.parts.values()))} values"


@_assumption
def engine_headers(board: Subject) -> str:
    """The header of an engine file gives its true size, and the TensorRT that built it."""
    engines = [one for one in board.census.engines.values() if one.header.tensorrt]
    if not engines:
        raise NotApplicable(f"none of the {len(board.census.engines)} engines has a header of a known kind")
    # Some may really be cut short, which an audit tells.
    expect(any(one.header.file_size in (None, one.size) for one in engines), "no header has its file's size")
    builders = Counter(dotted(one.header.tensorrt or ()) for one in engines)
    return ", ".join(f"{count} by TensorRT v{version}" for version, count in builders.items())


@_assumption
def service_caches(board: Subject) -> str:
    """The ComputeCache of each service that uses CUDA has entries and an index of the known format."""
    board.require_root()
    services = board.census.services
    caches = [cache for one in services if (cache := one.cache) and (cache.makers or cache.unknown)]
    if not caches:
        raise NotApplicable(f"none of the {len(services)} services that use CUDA has cached anything")
    unknown = sum(cache.unknown for cache in caches)
    expect(not unknown, f"{unknown} entries have an unknown format")
    indexes = [cache.index for cache in caches if cache.index]
    expect(not indexes or any(map(_is_index, indexes)), "no index has the known format")
    return f"{sum(sum(cache.makers.values()) for cache in caches)} entries in {len(caches)} caches"


def _is_index(data: bytes) -> bool:
    try:
        parse_index(data)
    except Damaged:
        return False
    return True
