"""A board's housekeeping: free space, host keys, pending upgrades, and what locks its clocks at boot."""

import base64
import hashlib
import re
from dataclasses import dataclass

from jetprov.errors import UnreadableOutput
from jetprov.jetson import apt
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Glob, Query

_DISKS = """
for folder in / /boot /var /opt /home; do [ ! -d $folder ] || set -- "$@" $folder; done
df -Pk "$@"
"""
_DISK = re.compile(r".*? +(\d{1,18}) +\d+ +(-?\d{1,18}) +(?:\d+%|-) +(/.*)")
_PUBLIC_KEY = re.compile(r"\S+ ((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)(?: .*)?")

# Enabled units, rc.local and cron, the scripts that those units start, and jtop's own setting.
_BOOT_LOCKS = r"""
set -- /etc/systemd/system/*.wants/*.service /etc/systemd/system/*.service.d/*.conf
scripts=$(grep -hs '^ExecStart' "$@" | grep -oE '/[^ ;"]+' | sort -u)
[ ! -x /etc/rc.local ] || set -- "$@" /etc/rc.local
set -- "$@" /etc/crontab /etc/cron.d/* /var/spool/cron/crontabs/*
jtop=/usr/local/jtop/config.json
case $* in *.wants/jtop.service* | *.wants/jetson_stats.service*) grep -ls '"boot": *true' $jtop ;; esac
set -f
for file in "$@" $scripts; do
    [ -f "$file" ] && head -c 65536 "$file" 2>/dev/null | grep -IE '^[^#]*jetson_clocks' |
        grep -qvE 'jetson_clocks +--(show|store)' && echo "$file"
done
exit 0
"""


@dataclass(frozen=True)
class Disk:
    mount: str
    total_mib: int
    # For users other than root.
    free_mib: int


def parse_disks(output: str) -> list[Disk]:
    """From `df -Pk`, each file system once."""
    rows = [_DISK.fullmatch(line) for line in output.splitlines()[1:]]
    if not rows or not all(rows):
        raise UnreadableOutput("df", output)
    return list({row[3]: Disk(row[3], int(row[1]) >> 10, int(row[2]) >> 10) for row in rows if row}.values())


def parse_fingerprints(public_keys: str) -> list[str]:
    """As ssh-keygen -l prints them."""
    rows = [_PUBLIC_KEY.fullmatch(line) for line in public_keys.splitlines() if line.strip()]
    if not all(rows):
        raise UnreadableOutput("a public host key", public_keys)
    digests = [hashlib.sha256(base64.b64decode(row[1])).digest() for row in rows if row]
    return [f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}" for digest in digests]


class DiskSurvey:
    def __init__(self, reader: Reader) -> None:
        self._listing = reader.ask(Query(["sh", "-c", _DISKS], timeout=30))

    def disks(self) -> list[Disk]:
        return parse_disks(self._listing.value.answer("df"))


class HostKeySurvey:
    def __init__(self, reader: Reader) -> None:
        self._keys = reader.ask(Query(["sh", "-c", "grep -hs . /etc/ssh/ssh_host_*_key.pub; exit 0"]))

    def fingerprints(self) -> list[str]:
        return parse_fingerprints(self._keys.value.answer("grep"))


class UpgradeSurvey:
    """By the package lists that the board has: fetching new ones would change it."""

    def __init__(self, reader: Reader) -> None:
        self._lists = reader.ask(Glob("/var/lib/apt/lists/*Packages*"))
        # With no cache of its own, apt keeps a core busy while it reads the lists.
        argv = ["nice", "apt-get", "--simulate", *apt.READ_ONLY, "dist-upgrade"]
        self._plan = reader.ask(Query(argv, timeout=600))

    def has_lists(self) -> bool:
        return bool(self._lists.value)

    def transaction(self) -> apt.Transaction:
        return apt.parse_simulation(self._plan.value.answer("apt-get --simulate dist-upgrade"))


class BootLockSurvey:
    def __init__(self, reader: Reader) -> None:
        self._found = reader.ask(Query(["sh", "-c", _BOOT_LOCKS]))

    def files(self) -> list[str]:
        """Those that run jetson_clocks at boot."""
        return self._found.value.answer("the search for jetson_clocks").splitlines()
