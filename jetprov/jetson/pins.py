"""Freezing packages at the versions that are installed.

Neither of apt's tools is enough alone. A hold lets new packages arrive from a later release, and a
preference stops protecting once its version has left the repository. A priority above 1000 would make
a plain upgrade go down, bootloader included.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.jetson import packages
from jetprov.jetson.packages import Package
from jetprov.jetson.versions import l4t_of_package, satisfies

_KEEP, _NEVER = 990, -1
# Other packages trail the release on sound boards; these three never do.
_MOVE_WITH_THE_CORE = ("nvidia-l4t-kernel", "nvidia-l4t-bootloader", "nvidia-l4t-cuda")
_SIMULATED_MOVE = re.compile(
    r"^(?:Inst (\S+?)(?::\w+)? \[|(?:Remv|Purg) (\S+?)(?::\w+)?(?: |$))", re.MULTILINE
)
_SIMULATION_SUMMARY = re.compile(r"^\d+ upgraded, \d+ newly installed", re.MULTILINE)


@dataclass(frozen=True)
class Pin:
    """One declared version, what the board has instead, and the packages that freeze it there."""

    subject: str
    declared: str
    found: str | None
    met: bool
    members: Sequence[Package]
    # For the BSP: the release that packages installed later must come from.
    release: str | None = None

    def preferences(self) -> str:
        # For each version, the first stanza that matches decides.
        stanzas = [(member.name, member.version, _KEEP) for member in self.members]
        stanzas.append((" ".join(member.name for member in self.members), "*", _NEVER))
        if self.release:
            # A glob with a leading star silently matches nothing, so the kernel's versions need a regex.
            stanzas.append(("nvidia-l4t-*", f"/(^|-tegra-){re.escape(self.release)}-/", _KEEP))
            stanzas.append(("nvidia-l4t-*", r"/(^|-tegra-)[3-9][0-9]\.[0-9]+\.[0-9]+-/", _NEVER))
        body = "\n".join(
            f"Package: {names}\nPin: version {version}\nPin-Priority: {priority}\n"
            for names, version, priority in stanzas
        )
        return f"Explanation: Written by jetprov to keep {self.subject} at {self.found}.\n{body}"


def path_of(subject: str) -> str:
    """One file a subject, so that pins declared in different tasks leave each other alone."""
    return f"/etc/apt/preferences.d/jetprov-{subject.replace('+', '_')}.pref"


def patterns_for(subject: str) -> tuple[str, ...]:
    component = packages.COMPONENTS.get(subject)
    return component.members if component else (subject,)


def l4t_pin(declared: str, installed: Mapping[str, Package]) -> Pin:
    core = installed.get(packages.CORE)
    release = l4t_of_package(core.version) if core else None
    if release is None:
        raise JetprovError(
            f"this board's BSP does not come from apt: {packages.CORE} is not installed",
            "Only NVIDIA's Ubuntu-based L4T can be pinned. Leave jetson_l4t unset for this board.",
        )
    strays = [package for package in strays_of(release, installed) if package.name in _MOVE_WITH_THE_CORE]
    found = release + "".join(f", but {stray.name} at {l4t_of_package(stray.version)}" for stray in strays)
    met = satisfies(release, declared) and not strays
    return Pin("l4t", declared, found, met, packages.matching(installed, packages.BSP), release)


def strays_of(release: str, installed: Mapping[str, Package]) -> list[Package]:
    """BSP packages that are numbered for another release."""
    members = packages.matching(installed, ["nvidia-l4t-*"])
    return [package for package in members if l4t_of_package(package.version) not in (None, release)]


def kernel_pin(declared: str, running: str, installed: Mapping[str, Package]) -> Pin:
    members = packages.matching(installed, packages.KERNEL)
    if not members:
        raise JetprovError(
            "this board's kernel does not come from an nvidia-l4t-kernel package",
            "Name its package in jetson_packages instead of setting jetson_kernel.",
        )
    # `uname -r` is not always a prefix of the package's version, but the upstream number is.
    if not any(satisfies(member.version, running.split("-")[0]) for member in members):
        other = installed.get("nvidia-l4t-kernel", members[0])
        return Pin("kernel", declared, f"{running}, but {other.name} at {other.version}", False, members)
    return Pin("kernel", declared, running, satisfies(running, declared), members)


def package_pin(subject: str, declared: str, installed: Mapping[str, Package]) -> Pin:
    members = packages.matching(installed, patterns_for(subject))
    if component := packages.COMPONENTS.get(subject):
        versions, shown = (
            packages.versions_of(component, installed),
            packages.version_of(component, installed),
        )
    else:
        versions = [member.version for member in members]
        shown = versions[0] if versions else None
    return Pin(subject, declared, shown, any(satisfies(version, declared) for version in versions), members)


def moved_by(simulation: str) -> set[str]:
    """The installed packages that `apt-get -s` says it would replace or remove."""
    if not _SIMULATION_SUMMARY.search(simulation):
        raise UnreadableOutput("apt's simulation", simulation)
    return {replaced or removed for replaced, removed in _SIMULATED_MOVE.findall(simulation)}
