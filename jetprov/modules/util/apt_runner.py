"""Running apt and dpkg: after a bounded wait for their locks, and with no prompt to wait at."""

from collections.abc import Mapping, Sequence
from importlib import resources

from pydantic import Field

from jetprov.jetson import apt
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reads import Query
from jetprov.remote.steps import Run, Unless

# A whole JetPack over a slow link, or onto an SD card.
LONGEST_SECONDS = 6 * 3600.0
QUERY_SECONDS = 600.0


_LOCKS = resources.files(__package__).joinpath("apt_locks.sh").read_text("utf-8")
_DPKG_IS_AT_REST = """
[ ! -e "$1" ] || exit 0
for entry in /var/lib/dpkg/updates/[0-9]*; do [ ! -e "$entry" ] || exit 1; done
! dpkg-query -W -f='${db:Status-Abbrev}\\n' | grep -q '^.[HUF]'
"""
# Lists from the future mean that the board's clock has been set back.
_UPDATE = """
age=$(($(date +%s) - $(stat -c %Y /var/lib/apt/lists)))
if [ "$age" -lt 0 ] || [ "$age" -ge "$1" ] || ! ls /var/lib/apt/lists/*Packages* >/dev/null 2>&1; then
    update_lists ${2:+"$2"}
fi
"""


class LockArguments(Arguments):
    lock_timeout: int = Field(
        60, ge=0, le=86400, description="Seconds to wait for another program's apt or dpkg lock."
    )


def with_locks(
    body: str,
    words: Sequence[str],
    patience: int,
    label: str,
    log: str | None = None,
    environment: Mapping[str, str] | None = None,
) -> Run:
    """`body` is shell that may call `patiently` and `await_locks`, and gets `words` as its arguments."""
    return Run(
        ["sh", "-c", _LOCKS + body, "jetprov-apt", str(patience), *words],
        timeout=LONGEST_SECONDS + patience,
        environment={**(environment or {}), "LC_ALL": "C"},
        label=label,
        log=log,
    )


def patiently(
    argv: Sequence[str], patience: int, log: str | None = None, environment: Mapping[str, str] | None = None
) -> Run:
    return with_locks('patiently "$@"', argv, patience, " ".join(argv[:2]), log, environment)


def update_lists(patience: int, retries: int, environment: Mapping[str, str], valid_seconds: int = 0) -> Run:
    """`apt-get update`, unless the lists are younger than `valid_seconds`. Every source must answer."""
    words = [str(valid_seconds), f"-oAcquire::Retries={retries}" * bool(retries)]
    return with_locks(_UPDATE, words, patience, "apt-get update", environment=environment)


def await_dpkg(patience: int, unless_exists: str = "") -> Unless:
    """Another program's installation looks like a broken one until it is over."""
    wait = with_locks(f"({_DPKG_IS_AT_REST}) || await_locks", [unless_exists], patience, "waiting for dpkg")
    return Unless(wait, Query(["sh", "-c", _DPKG_IS_AT_REST, "sh", unless_exists]))


def simulation(words: Sequence[str]) -> Query:
    return Query(["apt-get", "--simulate", *apt.READ_ONLY, *words], timeout=QUERY_SECONDS)


def exactly(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}={version}" for name, version in versions.items()]
