"""Ansible's facts that are for templates alone: they change by themselves, or tell who runs where."""

import ipaddress
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from pydantic import BaseModel

from jetprov.errors import UnreadableOutput
from jetprov.facts.platform import PLATFORM_FACTS, PlatformSurvey
from jetprov.parsing.placeholders import Unavailable
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Read, ReadText, Stat
from jetprov.remote.session import Request

Part = dict[str, object]

USER_FACTS = ("user_id", "user_uid", "user_gid", "user_gecos", "user_dir", "user_shell")
# The key of the `Logins` among the facts. Templates do not see it.
LOGINS = "logins"
_MEMORY = ("memtotal_mb", "memfree_mb", "swaptotal_mb", "swapfree_mb")
TEMPLATE_FACTS = (
    *USER_FACTS,
    *("real_user_id", "effective_user_id", "real_group_id", "effective_group_id"),
    *PLATFORM_FACTS,
    *_MEMORY,
    *("memory_mb", "processor_vcpus", "processor_nproc", "mounts", "uptime_seconds", "date_time"),
    *("fqdn", "domain", "default_ipv4", "all_ipv4_addresses", "interfaces"),
    # Every interface is a fact; these may be named before the board has been asked.
    *("lo", "eth0", "eth1", "wlan0"),
    *("pkg_mgr", "service_mgr", "lsb", "machine_id", "kernel_version", "python", "python_version"),
)
# What lsb_release answers from, in /etc/os-release and in /etc/lsb-release.
_LSB = {
    **dict.fromkeys(("NAME", "DISTRIB_ID"), "id"),
    **dict.fromkeys(("VERSION_ID", "DISTRIB_RELEASE"), "release"),
    **dict.fromkeys(("VERSION_CODENAME", "DISTRIB_CODENAME"), "codename"),
    **dict.fromkeys(("PRETTY_NAME", "DISTRIB_DESCRIPTION"), "description"),
}
_TIME_FIELDS = {
    "year": "%Y",
    "month": "%m",
    "day": "%d",
    "hour": "%H",
    "minute": "%M",
    "second": "%S",
    "date": "%Y-%m-%d",
    "time": "%H:%M:%S",
    "weekday": "%A",
    "weekday_number": "%w",
    "weeknumber": "%W",
    "iso8601_basic": "%Y%m%dT%H%M%S%f",
    "iso8601_basic_short": "%Y%m%dT%H%M%S",
    "tz": "%Z",
    "tz_offset": "%z",
}


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    gecos: str
    home: str
    shell: str


@dataclass(frozen=True)
class Logins:
    """What it takes to give the facts of a user that a play becomes."""

    passwd: str = field(repr=False)
    # It is sudo's, if anything in the run needs root.
    agent_environment: Mapping[str, str] = field(repr=False)

    def account(self, user: str) -> Account | None:
        for name, uid, gid, *rest in re.findall(
            r"^([^:\n]+):.*?:(\d+):(\d+):(.*):(.*):(.*)", self.passwd, re.M
        ):
            if user in (name, uid):
                return Account(name, int(uid), int(gid), *rest)
        return None

    @staticmethod
    def refusal(user: str) -> Unavailable:
        remedy = "If a task makes this user, run `setup` after it."
        return Unavailable(f"the facts of '{user}' are not known, since /etc/passwd does not list it", remedy)


class Interface(BaseModel):
    macaddress: str | None = None
    mtu: int | None = None
    ipv4: dict[str, str] | None = None


class Machine(BaseModel):
    user: tuple[str, int, int, str, str, str]
    time: float
    zone: tuple[str, int]
    python: str
    kernel_version: str
    processors: int
    usable_processors: int
    interfaces: dict[str, Interface]
    mounts: list[dict[str, int | str]]


class Describe(Read[Machine]):
    def request(self) -> Request:
        return {"verb": "machine"}

    def parse(self, value: Any) -> Machine:
        return Machine.model_validate(value)


class SystemSurvey:
    def __init__(self, reader: Reader) -> None:
        self._machine = reader.ask(Describe())
        self._apt = reader.ask(Stat("/usr/bin/apt-get"))
        names = ("meminfo", "uptime", "net/route", "sys/kernel/hostname", "1/comm")
        paths = [*(f"/proc/{name}" for name in names), "/etc/hosts", "/etc/machine-id"]
        paths += ["/etc/os-release", "/etc/lsb-release", "/etc/passwd", "/proc/self/environ"]
        self._platform = PlatformSurvey(reader)
        self._files = {path: reader.ask(ReadText(path)) for path in paths}

    @property
    def parts(self) -> Sequence[Callable[[], Part]]:
        """Each can fail without the others."""
        own = (self._basics, self._network, self._names, self._memory, self._software, self._logins)
        return (*own, *self._platform.parts)

    def _logins(self) -> Part:
        pairs = (pair.partition("=") for pair in self._text("/proc/self/environ").split("\0") if pair)
        return {LOGINS: Logins(self._text("/etc/passwd"), {name: value for name, _, value in pairs})}

    def _text(self, path: str) -> str:
        return (self._files[path].value or "").strip()

    def _basics(self) -> Part:
        machine = self._machine.value
        numbers = [int(number) for number in re.findall(r"\d+", machine.python)[:3]]
        version = dict(zip(("major", "minor", "micro"), numbers, strict=False))
        return {
            **dict(zip(USER_FACTS, machine.user, strict=True)),
            **dict.fromkeys(("real_user_id", "effective_user_id"), machine.user[1]),
            **dict.fromkeys(("real_group_id", "effective_group_id"), machine.user[2]),
            "date_time": date_time(machine.time, *machine.zone),
            "python_version": machine.python,
            "python": {"version": version, "version_info": numbers, "type": "cpython"},
            "kernel_version": machine.kernel_version,
            "processor_vcpus": machine.processors,
            "processor_nproc": machine.usable_processors,
            "mounts": machine.mounts,
        }

    def _network(self) -> Part:
        return network(self._machine.value.interfaces, self._text("/proc/net/route"))

    def _names(self) -> Part:
        name = full_name(self._text("/proc/sys/kernel/hostname"), self._text("/etc/hosts"))
        return {"fqdn": name, "domain": name.partition(".")[2]}

    def _memory(self) -> Part:
        uptime = self._text("/proc/uptime")
        if not (seconds := re.match(r"\d+", uptime)):
            raise UnreadableOutput("/proc/uptime", uptime)
        return {**memory(self._text("/proc/meminfo")), "uptime_seconds": int(seconds[0])}

    def _software(self) -> Part:
        text = f"{self._text('/etc/os-release')}\n{self._text('/etc/lsb-release')}"
        written = re.findall(r'^(\w+)="?(.*?)"?$', text, re.MULTILINE)
        lsb = {_LSB[key]: value for key, value in written if key in _LSB}
        lsb |= {"major_release": lsb["release"].partition(".")[0]} if "release" in lsb else {}
        facts: Part = {"lsb": lsb, "pkg_mgr": "apt" if self._apt.value else "unknown"}
        facts["service_mgr"] = "systemd" if self._text("/proc/1/comm") == "systemd" else "service"
        return facts | ({"machine_id": identity} if (identity := self._text("/etc/machine-id")) else {})


def date_time(epoch: float, zone: str, offset: int) -> dict[str, str]:
    try:
        local = datetime.fromtimestamp(epoch, timezone(timedelta(seconds=offset), zone))
    except (ValueError, OverflowError, OSError):
        raise UnreadableOutput("the board's clock", f"{epoch} {offset}") from None
    utc = local.astimezone(timezone.utc)
    return {
        **{name: local.strftime(layout) for name, layout in _TIME_FIELDS.items()},
        **dict.fromkeys(("epoch", "epoch_int"), str(int(epoch))),
        "iso8601": f"{utc:%Y-%m-%dT%H:%M:%SZ}",
        "iso8601_micro": f"{utc:%Y-%m-%dT%H:%M:%S.%fZ}",
    }


def memory(meminfo: str) -> Part:
    sizes = {
        name: int(kib) // 1024
        for name, kib in re.findall(r"^(\w+): +([0-9]{1,18}) kB", meminfo, re.MULTILINE)
    }
    try:
        total, free, swap, swap_free = (
            sizes[name] for name in ("MemTotal", "MemFree", "SwapTotal", "SwapFree")
        )
        unused = free + sizes["Cached"] + sizes["Buffers"]
    except KeyError:
        raise UnreadableOutput("/proc/meminfo", meminfo) from None
    return {
        **dict(zip(_MEMORY, (total, free, swap, swap_free), strict=True)),
        "memory_mb": {
            "real": {"total": total, "free": free, "used": total - free},
            "nocache": {"free": unused, "used": total - unused},
            "swap": {"total": swap, "free": swap_free, "used": swap - swap_free},
        },
    }


def full_name(node: str, hosts: str) -> str:
    """As /etc/hosts has it. DNS is not asked: on a board that is offline, that takes many seconds."""
    lines = (line.partition("#")[0].split()[1:] for line in hosts.splitlines())
    names = next((names for names in lines if node in names), [])
    return node if "." in node else next((name for name in names if "." in name), node)


def network(interfaces: dict[str, Interface], routes: str) -> Part:
    try:
        known = {name: _described(name, interface) for name, interface in interfaces.items()}
        rows = [line.split() for line in routes.splitlines()[1:]]
        defaults = sorted((int(row[6]), row[0], int(row[2], 16)) for row in rows if row[7] == "00000000")
        default: Part = {}
        for _, name, gateway in defaults[:1]:
            one = known[name]
            # Jetsons, like the machines that stand in for them, are little-endian.
            default = {
                "interface": name,
                "alias": name,
                "gateway": str(ipaddress.ip_address(gateway.to_bytes(4, "little"))),
            }
            default |= {**one.get("ipv4", {}), "macaddress": one.get("macaddress"), "mtu": one.get("mtu")}
    except (ValueError, LookupError, OverflowError):
        raise UnreadableOutput("the board's routes and addresses", routes) from None
    addresses = (one["ipv4"]["address"] for one in known.values() if "ipv4" in one)
    return {
        # A board must not set `ansible_become` or the like by what it calls an interface.
        **{
            name.replace("-", "_"): one
            for name, one in known.items()
            if re.search(r"^(lo$|en|wl)|[0-9]", name)
        },
        "interfaces": list(known),
        "default_ipv4": default,
        "all_ipv4_addresses": [address for address in addresses if not address.startswith("127.")],
    }


def _described(name: str, interface: Interface) -> dict[str, Any]:
    described = {"device": name, **interface.model_dump(exclude_none=True)}
    if ipv4 := described.get("ipv4"):
        subnet = ipaddress.ip_interface(f"{ipv4['address']}/{ipv4['netmask']}").network
        ipv4 |= {"network": str(subnet.network_address), "prefix": str(subnet.prefixlen)}
        ipv4["broadcast"] = "" if ipv4["broadcast"] == "0.0.0.0" else ipv4["broadcast"]
    return described
