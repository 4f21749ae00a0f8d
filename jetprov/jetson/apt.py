"""What apt says: its simulations, the versions on offer, their sizes, and NVIDIA's source list."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from jetprov.errors import UnreadableOutput
from jetprov.jetson.packages import Package

# Without these, even a simulation rewrites apt's caches and its planner log.
READ_ONLY = ("-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=", "-o", "Dir::Log::Planner=")

_SUMMARY = re.compile(r"^\d+ upgraded, \d+ newly installed, (?:\d+ reinstalled, )?(\d+ downgraded)?", re.M)
_INSTALL = re.compile(r"Inst (\S+) (?:\[(\S+)\] )?\((\S+) .*")
_REMOVE = re.compile(r"(?:Remv|Purg) (\S+)(?: \[(\S+)\])?.*")
_SOURCE = re.compile(r"deb\s+(?:\[[^\]]*\]\s+)?(\S+)\s+(\S+)(?:\s.*)?")

Offers = Mapping[str, list[str]]


@dataclass(frozen=True)
class Transaction:
    install: Mapping[str, str]
    remove: list[str]
    # The present version of each package that is replaced or removed.
    replaced: Mapping[str, str]
    downgrades: bool = False

    @property
    def touched(self) -> list[str]:
        return sorted({*self.install, *self.remove})

    @property
    def new(self) -> list[str]:
        return [name for name in self.install if name not in self.replaced]


@dataclass(frozen=True)
class Size:
    download: int
    unpacked: int


@dataclass(frozen=True)
class Source:
    address: str
    suite: str


def parse_simulation(output: str) -> Transaction:
    """From `apt-get --simulate`. Reinstalling the version that is there is no move."""
    summary = _SUMMARY.search(output)
    if not summary:
        raise UnreadableOutput("apt's simulation", output)
    install, remove, replaced = {}, [], {}
    for line in output[summary.end() :].splitlines():
        if row := _INSTALL.fullmatch(line):
            if row[2] == row[3]:
                continue
            install[row[1]] = row[3]
        elif row := _REMOVE.fullmatch(line):
            remove.append(row[1])
        elif line.startswith(("Inst ", "Remv ", "Purg ")):
            raise UnreadableOutput("a line of apt's simulation", line)
        if row and row[2]:
            replaced[row[1]] = row[2]
    # To break a loop, apt removes a package and installs it again.
    return Transaction(install, [name for name in remove if name not in install], replaced, bool(summary[1]))


def after(
    installed: Mapping[str, Package], install: Mapping[str, str], remove: list[str]
) -> dict[str, Package]:
    """The packages once a transaction is done, with the holds that they had."""
    result = {name: package for name, package in installed.items() if name not in remove}
    for name, version in install.items():
        result[name] = replace(installed.get(name, Package(name, version)), version=version, sound=True)
    return result


def parse_offers(madison: str) -> Offers:
    """From `apt-cache madison`: the versions that can be downloaded."""
    offers = defaultdict(list)
    for line in filter(str.strip, madison.splitlines()):
        fields = [field.strip() for field in line.split("|")]
        if len(fields) != 3:
            raise UnreadableOutput("apt's list of versions", line)
        if not fields[2].endswith("Sources"):
            offers[fields[0]].append(fields[1])
    return dict(offers)


def parse_sizes(records: str) -> dict[tuple[str, str], Size]:
    """From `apt-cache show`, in bytes, by name and version. Either size is optional in a record."""
    sizes = {}
    for record in filter(str.strip, records.split("\n\n")):
        fields = dict(re.findall(r"^([\w-]+): (.*)$", record, re.M))
        try:
            size = Size(int(fields.get("Size", 0)), 1024 * int(fields.get("Installed-Size", 0)))
            sizes[fields["Package"], fields["Version"]] = size
        except (KeyError, ValueError):
            raise UnreadableOutput("apt's record of a package", record) from None
    return sizes


def parse_sources(text: str) -> list[Source]:
    """The binary sources of a one-line-style list that are not commented out."""
    sources = []
    for raw in text.splitlines():
        line = raw.partition("#")[0].strip()
        if row := _SOURCE.fullmatch(line):
            sources.append(Source(row[1], row[2]))
        elif line and not line.startswith("deb-src"):
            raise UnreadableOutput("a line of an apt source list", re.sub(r"//\S*@", "//", raw))
    return sources
