"""The BSP as one unit. Its layers change at different moments, and disagree on real boards."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from jetprov.findings import Finding
from jetprov.jetson import firmware_packages, packages, pins
from jetprov.jetson.apt import Source
from jetprov.jetson.boot import BootEntry, Firmware, missing_files
from jetprov.jetson.packages import Package
from jetprov.jetson.versions import ordered, suite_of

SOURCE_LIST = "/etc/apt/sources.list.d/nvidia-l4t-apt-source.list"
IMAGE_BUILD_FLAG = "/opt/nvidia/l4t-packages/.nv-l4t-disable-boot-fw-update-in-preinstall"

_STOCK_KERNELS = ("/boot/Image", "/boot/Image.real-time")
# The flash configurations of NVIDIA's releases. Vendors' names can begin with `jetson-` too.
_NVIDIA_BOARD_NAME = re.compile(
    r"(jetson-(nano|tx1|tx2i?|xavier(-nx)?|agx-(xavier|orin|thor)|orin-nano)|clara-agx-xavier|igx-(orin|thor)|[pe]\d{4})"
    r"([-+](devkit|emmc|qspi|sd|nvme|super|maxn|mxn|ind|industrial|noecc|safety|slvs|ec|dsi|hdmi|dp|ucm\d"
    r"|as|tx2i?|nx|(jao-|nx-?|nano)?\d+gb|t\d000|[pe]?\d{4}|[a-c]\d\d?))*",
    re.IGNORECASE,
)
_FLASHED_TREES = "/boot/dtb/"
_STOCK_VERSION = re.compile(r".*-\d{14}")
_STOCK_COMMENT = re.compile(r"# (R\d+ \(release\)|KERNEL_VARIANT)")
# A stock kernel is built on about the day of its package's stamp; releases are months apart.
_BUILD_TO_STAMP = timedelta(days=21)
_CAPSULE_FAILURES = {2: "was installed and did not boot", 3: "could not be installed"}


@dataclass(frozen=True)
class Bsp:
    """None is a layer that the board does not have, or that is named in `unreadable`."""

    installed: Mapping[str, Package]
    running_kernel: str
    kernel_built: date | None = None
    has_kernel_modules: bool = True
    release_file: str = ""
    board_name: str | None = None
    entry: BootEntry | None = None
    # The MD5 of each boot file that exists, and what its package shipped. dpkg keeps no other hash.
    boot_files: Mapping[str, str] = field(default_factory=dict)
    packaged_files: Mapping[str, str] = field(default_factory=dict)
    firmware: Firmware | None = None
    capsule_staged: bool = False
    sources: Sequence[Source] | None = None
    image_build_flag: bool = False
    unreadable: Sequence[str] = ()
    ties: firmware_packages.Depends = field(default_factory=dict)

    @property
    def release(self) -> str | None:
        return packages.release_of(self.installed)

    def firmware_ahead_of(self, release: str) -> list[str]:
        """The packages that stay at a later release, because the boot firmware cannot go back."""
        later = {
            name
            for name in self.installed
            if ordered(packages.release_of(self.installed, name) or "") > ordered(release)
        }
        return sorted(
            later & firmware_packages.tied_to(later & firmware_packages.writers(release), self.ties)
        )

    def shipped(self, path: str) -> str | None:
        """The MD5 of the stock file. Flashing and upgrades copy the stock tree from /boot to /boot/dtb."""
        if path.startswith(_FLASHED_TREES):
            path = "/boot/" + path.removeprefix(_FLASHED_TREES).removeprefix("kernel_")
        return self.packaged_files.get(path)

    @property
    def replaced_boot_files(self) -> list[str]:
        """Not the initrd, which boards rebuild."""
        paths = [self.entry.kernel, self.entry.device_tree] if self.entry else []
        return [
            path
            for path, found in self.boot_files.items()
            if path in paths and self.shipped(path) not in (None, found)
        ]

    @property
    def vendor_signs(self) -> list[str]:
        """Having none does not prove a developer kit: vendors reuse NVIDIA's names."""
        signs = [
            f"the package {package.name} {package.version}"
            for package in packages.matching(self.installed, packages.KERNEL)
            if not (package.name.startswith("nvidia-") and _STOCK_VERSION.fullmatch(package.version))
        ]
        if self.board_name and not _NVIDIA_BOARD_NAME.fullmatch(self.board_name):
            signs.insert(0, f"it was flashed as {self.board_name}")
        if self.entry and self.entry.kernel not in _STOCK_KERNELS:
            signs.append(f"it boots {self.entry.kernel}")
        tree = self.entry.device_tree if self.entry else None
        # Where no package has any tree, the one that flashing left cannot be judged.
        can_judge = any(path.endswith(".dtb") for path in self.packaged_files)
        if (
            tree
            and tree in self.boot_files
            and not self.shipped(tree)
            and (can_judge or not tree.startswith(_FLASHED_TREES))
        ):
            signs.append(f"its device tree is {tree}")
        signs += [f"{path} is not the file that its package shipped" for path in self.replaced_boot_files]
        notes = [line for line in self.release_file.splitlines() if line.startswith("#")]
        return signs + [f"its release file says '{n}'" for n in notes if not _STOCK_COMMENT.match(n)][:1]


def disagreements(bsp: Bsp, exceptions: Collection[str] = ()) -> list[Finding]:
    """`exceptions` are packages that are meant to be on another release."""
    if bsp.release is None:
        return []
    found = [
        *(Finding("unreadable-fact", "error", message) for message in bsp.unreadable),
        *_of_packages(bsp, bsp.release, exceptions),
        *_of_kernel(bsp),
        *_of_firmware(bsp),
        *_of_sources(bsp, bsp.release),
    ]
    if signs := bsp.vendor_signs:
        remedy = "NVIDIA's packages can replace its kernel and device tree. Take upgrades from the vendor."
        found.append(Finding("vendor-bsp", "info", f"this is a vendor's BSP: {'; '.join(signs)}", remedy))
    if bsp.image_build_flag:
        message = f"{IMAGE_BUILD_FLAG} exists, so an upgrade would overwrite /etc/fstab and /etc/hosts"
        found.append(Finding("image-build-flag", "warning", message, "Delete it: it is for image builds."))
    return found


def _of_packages(bsp: Bsp, release: str, exceptions: Collection[str]) -> Iterator[Finding]:
    if strays := pins.strays_of(release, bsp.installed, {*exceptions, *bsp.firmware_ahead_of(release)}):
        listed = ", ".join(f"{package.name} {package.version}" for package in strays)
        remedy = "If that is meant, name them in jetson_packages."
        yield Finding("mixed-bsp", "warning", f"some packages are not from L4T {release}: {listed}", remedy)
    ahead = packages.release_of(bsp.installed, packages.BOOTLOADER)
    if ahead and ordered(ahead) > ordered(release):
        message = f"{packages.BOOTLOADER} is at {ahead} and the rest at {release}, as after a downgrade"
        yield Finding("bootloader-ahead", "info", message)
    members = [m for m in packages.matching(bsp.installed, packages.BSP) if m.name not in exceptions]
    if 0 < (held := sum(member.held for member in members)) < len(members):
        message = f"{held} of {len(members)} BSP packages are held, so an upgrade would mix two releases"
        yield Finding("bsp-partly-held", "warning", message, "Set jetson_l4t and apply.")


def _of_kernel(bsp: Bsp) -> Iterator[Finding]:
    if bsp.entry:
        yield from missing_files(bsp.entry, {path for _, path in bsp.entry.files} - bsp.boot_files.keys())
    for path in bsp.replaced_boot_files:
        message = f"{path} is not the file that its package shipped"
        yield Finding(
            "boot-file-replaced", "warning", message, "An upgrade of the kernel would overwrite it."
        )
    kernel = bsp.installed.get(packages.STOCK_KERNEL)
    stamp = re.search(r"-(20\d{6})\d{6}$", kernel.version) if kernel else None
    remedy = "Reboot. If that does not help, the firmware reads /boot from another disk."
    if not bsp.has_kernel_modules:
        message = f"the running kernel, {bsp.running_kernel}, is no longer installed"
        yield Finding("kernel-not-installed", "warning", message, remedy)
    elif kernel and stamp and bsp.kernel_built and f"{bsp.kernel_built + _BUILD_TO_STAMP:%Y%m%d}" < stamp[1]:
        message = f"the running kernel was built on {bsp.kernel_built}, before {kernel.name} {kernel.version}"
        yield Finding("kernel-older", "info", message, "" if bsp.vendor_signs else remedy)


def _of_firmware(bsp: Bsp) -> Iterator[Finding]:
    firmware = bsp.firmware or Firmware()
    packaged = packages.release_of(bsp.installed, packages.BOOTLOADER)
    if bsp.capsule_staged:
        message = "a firmware update is staged for the next boot"
        yield Finding("firmware-staged", "warning", message, "Keep the power on: that boot takes minutes.")
    elif firmware.version and packaged and ordered(firmware.version) < ordered(packaged):
        message = f"the boot firmware is {firmware.version}, but {packages.BOOTLOADER} is {packaged}"
        yield Finding("firmware-behind", "warning", message, f"Reinstall {packages.BOOTLOADER} and reboot.")
    if failure := _CAPSULE_FAILURES.get(firmware.capsule_status or 0):
        message = f"the last firmware update {failure}"
        yield Finding("firmware-update-failed", "warning", message, "See 'nvbootctrl dump-slots-info'.")
    if firmware.current_slot != firmware.active_slot:
        message = (
            f"the next boot switches from firmware slot {firmware.current_slot} to {firmware.active_slot}"
        )
        yield Finding("firmware-slot-switch", "warning", message)


def _of_sources(bsp: Bsp, release: str) -> Iterator[Finding]:
    if bsp.sources is None:
        return
    if not bsp.sources:
        yield Finding("apt-source-off", "info", f"every line of {SOURCE_LIST} is commented out")
    if any("<SOC>" in source.address for source in bsp.sources):
        message = f"{SOURCE_LIST} still holds the placeholder <SOC>"
        yield Finding("apt-source-unfilled", "warning", message, "Write the board's own, such as t234.")
    own = suite_of(release)
    if others := sorted({s.suite for s in bsp.sources if re.fullmatch(r"r[\d.]+", s.suite)} - {own}):
        message = f"{SOURCE_LIST} names {', '.join(others)}, but the board runs {release}"
        yield Finding("apt-source-other-release", "warning", message, f"Change it to {own}.")
