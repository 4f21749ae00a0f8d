"""Which packages make up a move, and whether apt's answer to that request is safe."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from jetprov.errors import JetprovError
from jetprov.jetson import firmware_packages, packages, pins
from jetprov.jetson.apt import Offers, Size, Transaction
from jetprov.jetson.packages import COMPONENTS, PINNABLE, Package
from jetprov.jetson.version_change import Wish
from jetprov.jetson.versions import dpkg_order, l4t_of_package, leading, ordered, satisfies

# What tells one generation's name from the next: libnvinfer8, cuda-cudart-11-4, libcudnn9-cuda-12.
_GENERATION = re.compile(r"-cuda-\d+$|(-\d+-\d+|-\d+\.\d+)$|(?<=[a-z])(?<!python)\d+(?=-|$)")

# These hold nothing that a board uses, and NVIDIA's own upgrades drop them.
_DISPENSABLE = ("nvidia-jetpack*", "nvidia-l4t-ccp-*", "nvidia-cuda*", "nvidia-cudnn*", "nvidia-tensorrt*")


class NotOffered(JetprovError):
    """The package sources lack what the move needs."""


@dataclass
class Request:
    """What to ask of apt."""

    install: dict[str, str] = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)
    # So that dependencies come from the same release, and not from the newest.
    preferences: list[pins.Stanza] = field(default_factory=list)
    # Patterns of the packages that apt may replace or remove to get there.
    movable: list[str] = field(default_factory=list)


def request_for(
    wish: Wish, installed: Mapping[str, Package], offers: Offers, fixed: Collection[str]
) -> Request:
    """`fixed` are the packages and components that do not follow the BSP."""
    request = Request()
    if wish.release:
        _add_bsp(request, wish.release, installed, offers, fixed)
    # A new minor release brings its own components, as it does under NVIDIA's `apt dist-upgrade`.
    for subject in COMPONENTS if wish.leaves_series else ():
        if subject not in fixed:
            _add_component(request, subject, None, installed, offers)
    for subject, version in wish.packages.items():
        if subject in PINNABLE:
            _add_component(request, subject, version, installed, offers)
            continue
        offered = offers.get(subject, [])
        if not (matching := [own for own in offered if satisfies(own, version)]):
            raise _not_offered(subject, version, offered)
        request.install[subject] = max(matching, key=dpkg_order)
        request.movable.append(subject)
    return request


def _not_offered(subject: str, version: str, offered: Collection[str]) -> NotOffered:
    others = f", only {', '.join(sorted(set(offered), key=dpkg_order))}" if offered else ""
    return NotOffered(f"the package sources do not offer {subject} {version}{others}")


def _add_bsp(
    request: Request, release: str, installed: Mapping[str, Package], offers: Offers, fixed: Collection[str]
) -> None:
    request.preferences += pins.prefer_release(release)
    request.movable += ["nvidia-l4t-*", "nvidia-jetpack*"]
    for package in pins.strays_of(release, installed, fixed):
        # One release has several stamps, so no version can be built from another.
        offered = offers.get(package.name, [])
        if matching := [version for version in offered if l4t_of_package(version) == release]:
            request.install[package.name] = max(matching, key=dpkg_order)
        elif package.name in pins.ESSENTIAL:
            raise _not_offered(
                package.name, f"of L4T {release}", [*filter(None, map(l4t_of_package, offered))]
            )


def _add_component(
    request: Request, subject: str, declared: str | None, installed: Mapping[str, Package], offers: Offers
) -> None:
    """Every installed member goes to its counterpart in the declared version, or in the newest."""
    component = PINNABLE[subject]
    present = packages.version_of(component, installed)
    offered = [v for name in offers if re.fullmatch(component.versioned_by, name) for v in offers[name]]
    matching = [version for version in offered if declared is None or satisfies(version, declared)]
    if declared and not matching:
        raise _not_offered(subject, declared, [leading(version, component.parts) for version in offered])
    if not (present and matching):
        return
    exact = max(map(leading, matching), key=ordered)
    series = leading(exact, component.parts)
    if not declared and ordered(series) < ordered(present):
        return
    request.preferences.append(pins.prefer_component(subject, series))
    request.movable += [*component.members, "nvidia-jetpack*"]
    for member in packages.matching(installed, component.members):
        # CUDA's libraries have versions of their own, and carry the toolkit's in their name.
        counterparts = [
            (satisfies(version, exact), dpkg_order(version), name, version)
            for name in offers
            if _GENERATION.sub("", name) == _GENERATION.sub("", member.name)
            for version in offers[name]
            if satisfies(version, series) or name.endswith("-" + series.replace(".", "-"))
        ]
        if counterparts:
            *_, name, version = max(counterparts)
            request.install[name] = version
            newer = dpkg_order(member.version) > dpkg_order(version)
            if name != member.name and newer and not component.side_by_side:
                request.remove.append(member.name)


def check(
    request: Request, planned: Transaction, installed: Mapping[str, Package], protected: Collection[str]
) -> None:
    """Raises when apt would go beyond the request. `protected` are the packages that are held or pinned."""
    beyond = [
        name
        for name in planned.replaced
        if (name in protected or name in planned.remove)
        and not any(fnmatchcase(name, glob) for glob in request.movable)
    ]
    beyond += [name for name in planned.remove if name in pins.ESSENTIAL]
    if beyond:
        raise JetprovError(
            f"the move would also replace or remove {', '.join(sorted(beyond))}",
            "Declare versions of them that suit the move in jetson_packages, or remove them first.",
        )
    for name in (
        firmware_packages.writers(packages.release_of(installed)) & planned.install.keys() & installed.keys()
    ):
        if dpkg_order(planned.install[name]) < dpkg_order(installed[name].version):
            message = f"the move would downgrade {name}, and boot firmware cannot go back"
            raise JetprovError(message, "Reflash the board instead.")


def check_nothing_is_lost(request: Request, planned: Transaction, lifted: Collection[str]) -> None:
    """apt's answer to a package that the sources lack is to remove it, be it the network's driver."""
    succeeded = {_GENERATION.sub("", name) for name in planned.install}
    lost = [
        name
        for name in planned.remove
        if name not in (*request.remove, *lifted)
        and _GENERATION.sub("", name) not in succeeded
        and not any(fnmatchcase(name, glob) for glob in _DISPENSABLE)
    ]
    if lost:
        raise JetprovError(
            f"the move would remove {', '.join(sorted(lost))}, of which no version on offer suits it",
            "Supply them, or let them go by declaring each as 'unpinned' in jetson_packages.",
        )


def check_other_pins(
    planned: Transaction, files: Mapping[str, pins.PinFile], subjects: Collection[str]
) -> None:
    """A pin that the task does not name holds too. The BSP's own allows exceptions."""
    named = {pins.path_of(subject) for subject in ("l4t", *subjects)}
    for path, file in files.items():
        if path not in named and (moved := file.members & planned.replaced.keys()):
            raise JetprovError(
                f"the move would change {', '.join(sorted(moved))}, which {path} pins",
                "Declare that pin's new version with the move, or 'unpinned'.",
            )


def way_back(
    planned: Transaction, depends: firmware_packages.Depends | None = None, release: str | None = None
) -> Transaction:
    """The reverse, with the boot firmware left alone. `depends` is of the packages that the move installs."""
    depends = depends or {}
    staying = firmware_packages.tied_to(firmware_packages.writers(release) & planned.install.keys(), depends)
    needed = {other for name in staying for other in depends.get(name, ())}
    install = {name: old for name, old in planned.replaced.items() if name not in staying}
    return Transaction(install, [name for name in planned.new if name not in needed], planned.install)


def space_for(planned: Transaction, back: Transaction | None, sizes: Mapping[tuple[str, str], Size]) -> int:
    """The downloads, the growth, and the largest package, which dpkg unpacks beside its old files."""
    new = [sizes[package] for package in planned.install.items()]
    old = [sizes[package] for package in planned.replaced.items()]
    downloads = [*new, *(sizes[package] for package in (back.install.items() if back else ()))]
    growth = sum(size.unpacked for size in new) - sum(size.unpacked for size in old)
    largest = max((size.unpacked for size in new), default=0)
    return sum(size.download for size in downloads) + max(growth, 0) + largest
