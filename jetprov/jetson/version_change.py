"""Whether a pin may move: in which direction, whether there is a way back, and what forbids it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jetprov.errors import JetprovError
from jetprov.jetson import catalogue, packages
from jetprov.jetson.bsp import IMAGE_BUILD_FLAG, Bsp
from jetprov.jetson.facts import JetsonFacts
from jetprov.jetson.pins import ESSENTIAL, Declaration, Pin
from jetprov.jetson.versions import is_later, ordered, series_of

# Left free beyond what the packages need: their scripts build an initrd and stage firmware.
RESERVE_BYTES = 300 * 2**20


@dataclass(frozen=True)
class Wish:
    """The declared versions that a board does not have."""

    # The release that the board has, and the one to go to if the BSP is to move.
    origin: str | None
    release: str | None
    # Components and other packages.
    packages: Mapping[str, str]
    up: bool
    down: bool

    @property
    def leaves_series(self) -> bool:
        return bool(self.release and self.origin and series_of(self.release) != series_of(self.origin))

    @property
    def needs(self) -> list[str]:
        """The variables that must allow it."""
        return [f"jetson_bsp_{way}grade" for way, goes in (("up", self.up), ("down", self.down)) if goes]


def wish_of(declaration: Declaration, pins: Sequence[Pin], bsp: Bsp) -> Wish | None:
    """None when no move would help. The kernel moves only with its release, and nothing is installed anew."""
    unmet = {pin.subject: pin for pin in pins if not pin.met and pin.found and pin.subject != "kernel"}
    if not unmet:
        return None
    ways = [(pin.found or "", pin.declared) for pin in unmet.values() if pin.subject != "l4t"]
    release = unmet.pop("l4t").declared if "l4t" in unmet else None
    for name in ESSENTIAL if release else ():
        own = packages.release_of(bsp.installed, name)
        stays = name in packages.FIRMWARE and ordered(own or "") > ordered(release or "")
        if own and release and own != release and name not in declaration.packages and not stays:
            ways.append((own, release))
    down = [is_later(found, to) for found, to in ways]
    return Wish(
        bsp.release, release, {name: pin.declared for name, pin in unmet.items()}, not all(down), any(down)
    )


def impossibility(wish: Wish, jetson: JetsonFacts | None) -> JetprovError | None:
    """Why no variable can allow the move."""
    origin, release = wish.origin, wish.release
    if not (origin and release and jetson):
        return None
    if not catalogue.can_run(jetson.soc, jetson.part_number, release):
        message = f"{jetson.module or jetson.soc} cannot run L4T {release}"
        return JetprovError(message, "Declare a release that this module has.")
    if ordered(release)[0] != ordered(origin)[0]:
        message = f"L4T {release} is another major release than {origin}, which apt cannot install"
        return JetprovError(message, "Reflash the board, or use NVIDIA's image-based update.")
    if not re.fullmatch(r"\d+\.\d+\.\d+", release):
        return JetprovError(f"L4T {release} is several releases", "To move, name one with all three numbers.")
    if wish.leaves_series and ordered(release) < ordered(origin):
        message = f"going back from L4T {origin} to {release} leaves the minor release"
        return JetprovError(message, "Reflash the board: its boot firmware cannot go back.")
    return None


def obstacle(wish: Wish, bsp: Bsp, broken: Sequence[str], vendor_allowed: bool) -> JetprovError | None:
    """What must be put right on the board first."""
    if broken:
        return unhealthy(broken)
    if wish.release is None:
        return None
    if bsp.unreadable:
        return JetprovError(bsp.unreadable[0], "A BSP is moved only when all of it can be read.")
    if bsp.entry and bsp.entry.kernel not in bsp.boot_files:
        return JetprovError(
            f"the boot entry '{bsp.entry.label}' names {bsp.entry.kernel}, which does not exist",
            "Put it right first: a move keeps that entry, and ends in a reboot.",
        )
    if bsp.vendor_signs and not vendor_allowed:
        return JetprovError(
            f"this is a vendor's BSP, which NVIDIA's packages can break: {'; '.join(bsp.vendor_signs)}",
            "If the vendor supports this move, set jetson_bsp_vendor: true.",
        )
    if bsp.image_build_flag:
        return JetprovError(
            f"while {IMAGE_BUILD_FLAG} exists, NVIDIA's packages overwrite /etc/fstab and /etc/hosts",
            "Delete that file: it is for image builds.",
        )
    return None


def two_root_file_systems() -> JetprovError:
    return JetprovError(
        "this board has root file system A/B: packages change the slot that runs now, "
        "and their firmware would then boot the other slot",
        "Use NVIDIA's image-based update, which writes the other slot, or reflash the board.",
    )


def unhealthy(broken: Sequence[str]) -> JetprovError:
    return JetprovError(
        f"dpkg left an installation half done: {', '.join(broken)}", "Run 'dpkg --configure -a' on the board."
    )


def shortage(needed: int, free: int) -> JetprovError | None:
    needed += RESERVE_BYTES
    if free >= needed:
        return None
    message = (
        f"too little disk space: the move needs at least {needed >> 20} MiB, and {free >> 20} MiB are free"
    )
    return JetprovError(message, "Free some space on the root file system.")


def why_no_way_back(wish: Wish, downgrade_allowed: bool) -> str:
    """The remedy for a move that has no undo. Empty when it has one."""
    if wish.leaves_series:
        return f"Only a reflash takes the board back to L4T {wish.origin}, in another minor release."
    if wish.up and not downgrade_allowed:
        former = f"jetson_l4t: {wish.origin}" if wish.release else "the former versions"
        return (
            f"To go back, declare {former} with jetson_bsp_downgrade: true, and apply. "
            "With that variable set, an upgrade that breaks a gate is undone."
        )
    return ""
