"""Ansible's facts about the processor, the kernel's settings and IPv6, and the user's own local facts."""

import configparser
import ipaddress
import json
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any

from jetprov.errors import UnreadableOutput
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, ReadText, Stat

Part = dict[str, object]

PLATFORM_FACTS = (
    *("processor_count", "processor_cores", "processor_threads_per_core", "userspace_bits"),
    *("apparmor", "selinux", "fips", "cmdline", "proc_cmdline", "dns", "local"),
    *("virtualization_type", "virtualization_role", "default_ipv6", "all_ipv6_addresses"),
)
_FILES = (
    *("/proc/cmdline", "/proc/sys/crypto/fips_enabled", "/proc/net/if_inet6", "/proc/net/ipv6_route"),
    "/etc/resolv.conf",
)
# Each answer ends in a NUL. A local fact is a name, and then the file's text or what the program prints.
_SURVEY = r"""
getconf LONG_BIT; printf '\0'
grep -E '^(processor|physical id|cpu cores|siblings)' /proc/cpuinfo; printf '\0'
systemd-detect-virt 2>/dev/null; printf '\0'
for file in /etc/ansible/facts.d/*.fact; do
    [ -f "$file" ] || continue
    printf '%s\0' "${file##*/}"
    if [ -x "$file" ]; then "$file"; else cat "$file"; fi
    printf '\0'
done
"""


class PlatformSurvey:
    def __init__(self, reader: Reader) -> None:
        self._survey = reader.ask(Query(["sh", "-c", _SURVEY]))
        self._files = {path: reader.ask(ReadText(path)) for path in _FILES}
        self._apparmor = reader.ask(Stat("/sys/kernel/security/apparmor"))
        self._selinux = reader.ask(Stat("/sys/fs/selinux/enforce"))
        self._kvm = reader.ask(Stat("/dev/kvm"))

    @property
    def parts(self) -> Sequence[Callable[[], Part]]:
        return (self._surveyed, self._settings, self._ipv6)

    def _text(self, path: str) -> str:
        return self._files[path].value or ""

    def _surveyed(self) -> Part:
        said = self._survey.value.answer("the survey of the platform")
        if said.count("\0") < 3:
            raise UnreadableOutput("the survey of the platform", said)
        bits, cpuinfo, virtual, *local = map(str.strip, said.split("\0")[:-1])
        bare = ("kvm", "host") if self._kvm.value else ("NA", "NA")
        kind, role = bare if virtual in ("", "none") else (virtual, "guest")
        files = zip(local[::2], local[1::2], strict=False)
        return {
            **processors(cpuinfo),
            "userspace_bits": bits,
            "virtualization_type": kind,
            "virtualization_role": role,
            "local": {name.removesuffix(".fact"): local_fact(name, text) for name, text in files},
        }

    def _settings(self) -> Part:
        return {
            "apparmor": {"status": "enabled" if self._apparmor.value else "disabled"},
            "selinux": {"status": "enabled" if self._selinux.value else "disabled"},
            "fips": self._text("/proc/sys/crypto/fips_enabled").strip() == "1",
            "dns": resolver(self._text("/etc/resolv.conf")),
            **kernel_arguments(self._text("/proc/cmdline")),
        }

    def _ipv6(self) -> Part:
        return ipv6(self._text("/proc/net/if_inet6"), self._text("/proc/net/ipv6_route"))


def processors(cpuinfo: str) -> Part:
    """Arm names no sockets, so each of a Jetson's processors counts as one with a single core."""

    def numbers(name: str) -> list[int]:
        return [int(number) for number in re.findall(rf"^{name}\s*: *(\d{{1,9}})$", cpuinfo, re.M)]

    cores = max([1, *numbers("cpu cores")])
    return {
        "processor_count": len(set(numbers("physical id")) or numbers("processor")),
        "processor_cores": cores,
        "processor_threads_per_core": max([cores, *numbers("siblings")]) // cores,
    }


def kernel_arguments(text: str) -> Part:
    """`cmdline` has the last value of a repeated argument, and `proc_cmdline` a list of them all."""
    values: dict[str, list[object]] = {}
    try:
        for name, equals, value in (word.partition("=") for word in shlex.split(text, posix=False)):
            values.setdefault(name, []).append(value if equals else True)
    except ValueError:
        raise UnreadableOutput("/proc/cmdline", text) from None
    return {
        "cmdline": {name: given[-1] for name, given in values.items()},
        "proc_cmdline": {name: given if len(given) > 1 else given[0] for name, given in values.items()},
    }


def resolver(text: str) -> Part:
    found: dict[str, Any] = {}
    for key, *words in filter(None, map(str.split, text.splitlines())):
        if key == "nameserver":
            found.setdefault("nameservers", []).extend(words)
        elif key in ("search", "sortlist"):
            found[key] = words
        elif key == "domain" and words:
            found[key] = words[0]
        elif key == "options":
            found[key] = {name: value or True for name, _, value in (word.partition(":") for word in words)}
    return found


def local_fact(name: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(text)
    except configparser.Error:
        return f"{name} is neither JSON nor INI"
    return {section: dict(parser[section]) for section in parser.sections()}


def ipv6(addresses: str, routes: str) -> Part:
    try:
        rows = [line.split() for line in addresses.splitlines()]
        own = [(_address(row[0]), str(int(row[2], 16)), row[3] == "00", row[5]) for row in rows]
        rows = [line.split() for line in routes.splitlines()]
        gateways = sorted(
            (row[5], row[9], _address(row[4])) for row in rows if row[1] == "00" and row[9] != "lo"
        )
    except (ValueError, LookupError):
        raise UnreadableOutput("the board's IPv6 routes and addresses", addresses + routes) from None
    defaults = (
        {"address": address, "prefix": prefix, "scope": "global", "interface": device, "gateway": gateway}
        for _, way_out, gateway in gateways
        for address, prefix, is_global, device in own
        if is_global and device == way_out
    )
    return {
        "default_ipv6": next(defaults, {}),
        "all_ipv6_addresses": [address for address, *_ in own if address != "::1"],
    }


def _address(digits: str) -> str:
    return str(ipaddress.IPv6Address(int(digits, 16)))
