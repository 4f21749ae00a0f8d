"""Freezing packages at the versions that are installed.

Neither of apt's tools is enough alone. A hold lets new packages arrive from a later release, and a
preference stops protecting once its version has left the repository. A priority above 1000 would make
a plain upgrade go down, bootloader included.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from jetprov.errors import JetprovError
from jetprov.jetson import packages
from jetprov.jetson.packages import Package
from jetprov.jetson.versions import l4t_of_package, leading, ordered, satisfies

# Declared in place of a version, it lifts the pin.
UNPINNED = "unpinned"
FROZEN = "; it is frozen where it is"
FOLDER = "/etc/apt/preferences.d"
# Other packages trail the release on sound boards; these never do.
ESSENTIAL = (packages.CORE, packages.STOCK_KERNEL, packages.BOOTLOADER, "nvidia-l4t-cuda")

KEEP, _USUAL, _NEVER = 990, 500, -1
_HELD_BEFORE = "Explanation: Held before jetprov pinned them:"
_MEMBERS = re.compile(rf"^Package: (.*)\nPin: version \*\nPin-Priority: {_NEVER}$", re.M)
_FREE = re.compile(rf"^Package: (.*)\nPin: version \*\nPin-Priority: {_USUAL}$", re.M)

Stanza = tuple[str, str, int]


@dataclass(frozen=True)
class Pin:
    """One declared version, what the board has instead, and the packages that freeze it there."""

    subject: str
    declared: str
    found: str | None
    met: bool
    members: Sequence[Package]
    # What decides the version of packages that are installed later.
    newcomers: Sequence[Stanza] = ()

    def preferences(self, held_by_others: Collection[str] = ()) -> str:
        names = [member.name for member in self.members]
        text = f"Explanation: Written by jetprov to keep {self.subject} where it is.\n"
        if others := [name for name in names if name in held_by_others]:
            text += f"{_HELD_BEFORE} {' '.join(others)}\n"
        # For each version, the first stanza that matches decides.
        stanzas = [(member.name, member.version, KEEP) for member in self.members]
        return text + preferences([*stanzas, (" ".join(names), "*", _NEVER), *self.newcomers])


@dataclass(frozen=True)
class PinFile:
    """A pin as it stands on a board."""

    members: frozenset[str]
    # Lifting the pin leaves these held, since a vendor or a person wanted that.
    held_by_others: frozenset[str]
    # BSP packages that are declared to follow apt.
    free: frozenset[str]


@dataclass(frozen=True)
class Declaration:
    l4t: str | None = None
    kernel: str | None = None
    packages: Mapping[str, str] = field(default_factory=dict)

    @property
    def subjects(self) -> dict[str, str]:
        named = {"l4t": self.l4t, "kernel": self.kernel, **self.packages}
        return {subject: version for subject, version in named.items() if version}

    @property
    def lifted(self) -> list[str]:
        return [subject for subject, version in self.subjects.items() if version == UNPINNED]

    def pins(self, installed: Mapping[str, Package], running_kernel: str | None) -> list[Pin]:
        """With no running kernel, as before a reboot, the kernel is judged by its package."""
        bound = {name: package for name, package in installed.items() if name not in self.lifted}
        free = [(name, "*", _USUAL) for name in self.lifted if name.startswith("nvidia-l4t-")]
        found = []
        for subject, version in self.subjects.items():
            if version == UNPINNED:
                continue
            if subject == "l4t":
                pin = l4t_pin(version, bound, self.packages)
                found.append(replace(pin, newcomers=[*free, *pin.newcomers]))
            elif subject == "kernel":
                found.append(kernel_pin(version, running_kernel, bound))
            else:
                found.append(package_pin(subject, version, bound))
        return found


def preferences(stanzas: Sequence[Stanza]) -> str:
    return "\n".join(
        f"Package: {names}\nPin: version {version}\nPin-Priority: {priority}\n"
        for names, version, priority in stanzas
    )


def parse_pin_file(text: str) -> PinFile:
    """A file that someone has edited pins fewer packages, and the next apply writes it again."""
    others = re.findall(rf"^{_HELD_BEFORE}(.*)", text, re.M)
    lists = (_MEMBERS.findall(text), others, _FREE.findall(text))
    return PinFile(*(frozenset(" ".join(names).split()) for names in lists))


def path_of(subject: str) -> str:
    """One file a subject, so that pins declared in different tasks leave each other alone."""
    return f"{FOLDER}/jetprov-{subject.replace('+', '_')}.pref"


def patterns_for(subject: str) -> tuple[str, ...]:
    component = packages.PINNABLE.get(subject)
    return component.members if component else (subject,)


def prefer_release(release: str) -> list[Stanza]:
    # A glob with a leading star silently matches nothing, so the kernel's versions need a regex.
    return [
        ("nvidia-l4t-*", f"/(^|-tegra-){re.escape(release)}-/", KEEP),
        ("nvidia-l4t-*", r"/(^|-tegra-)[3-9][0-9]\.[0-9]+\.[0-9]+-/", _NEVER),
    ]


def prefer_component(subject: str, version: str) -> Stanza:
    component = packages.PINNABLE[subject]
    return (" ".join(component.members), component.version_pattern.format(re.escape(version)), KEEP)


def l4t_pin(declared: str, installed: Mapping[str, Package], exceptions: Collection[str] = ()) -> Pin:
    release = packages.release_of(installed)
    if release is None:
        raise JetprovError(
            f"this board's BSP does not come from apt: {packages.CORE} is not installed",
            "Only NVIDIA's Ubuntu-based L4T can be pinned. Leave jetson_l4t unset for this board.",
        )
    strays = [package for package in strays_of(release, installed, exceptions) if package.name in ESSENTIAL]
    found = release + "".join(f", but {stray.name} at {l4t_of_package(stray.version)}" for stray in strays)
    met = satisfies(release, declared) and not strays
    members = packages.matching(installed, packages.BSP)
    return Pin("l4t", declared, found, met, members, prefer_release(release))


def strays_of(
    release: str, installed: Mapping[str, Package], exceptions: Collection[str] = ()
) -> list[Package]:
    """BSP packages that are numbered for another release. Firmware may be ahead: it never goes back."""
    return [
        package
        for package in packages.matching(installed, ["nvidia-l4t-*"])
        if (own := l4t_of_package(package.version)) not in (None, release)
        and package.name not in exceptions
        and not (package.name in packages.FIRMWARE and ordered(own or "") > ordered(release))
    ]


def kernel_pin(declared: str, running: str | None, installed: Mapping[str, Package]) -> Pin:
    members = packages.matching(installed, packages.KERNEL)
    if not members:
        raise JetprovError(
            "this board's kernel does not come from an nvidia-l4t-kernel package",
            "Name its package in jetson_packages instead of setting jetson_kernel.",
        )
    # `uname -r` is not always a prefix of the package's version, but the upstream number is.
    if not any(satisfies(member.version, (running or declared).split("-")[0]) for member in members):
        other = installed.get(packages.STOCK_KERNEL, members[0])
        found = f"{running}, but {other.name} at {other.version}" if running else other.version
        return Pin("kernel", declared, found, False, members)
    return Pin("kernel", declared, running or declared, satisfies(running or declared, declared), members)


def package_pin(subject: str, declared: str, installed: Mapping[str, Package]) -> Pin:
    members = packages.matching(installed, patterns_for(subject))
    versions = [member.version for member in members]
    shown = versions[0] if versions else None
    newcomers = []
    if component := packages.PINNABLE.get(subject):
        versions, shown = (
            packages.versions_of(component, installed),
            packages.version_of(component, installed),
        )
        if shown and not component.side_by_side:
            # An upgrade leaves the old library behind, under its old name.
            versions = [version for version in versions if satisfies(version, shown)]
            newcomers = [prefer_component(subject, shown)]
    met = any(satisfies(version, declared) for version in versions)
    if component and shown and not met and satisfies(declared, shown):
        shown = max(map(leading, versions), key=ordered)
    return Pin(subject, declared, shown, met, members, newcomers)
