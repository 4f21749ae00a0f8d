"""Every layer of the BSP, in one round trip."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts.packages import PackageSurvey
from jetprov.jetson import apt, boot, bsp, firmware_packages, identity, packages
from jetprov.jetson.bsp import Bsp
from jetprov.remote.reader import Reader
from jetprov.remote.reads import NOT_FOUND, Glob, Query, ReadText

T = TypeVar("T")
NVBOOTCTRL = "/usr/sbin/nvbootctrl"

_HASH_BOOT_FILES = rf"""
[ -r {boot.EXTLINUX} ] || exit 0
sed -nE 's/#.*//; s/^\s*(LINUX|INITRD|FDT|OVERLAYS)\s//p' {boot.EXTLINUX} | tr -s ', \t\r' '\n' | sort -u |
while read -r path; do
    [ ! -f "$path" ] || [ ! -s "$path" ] || md5sum "$path" || exit
done
"""
_PACKAGED_BOOT_FILES = "grep -hs '  boot/' /var/lib/dpkg/info/*nvidia-l4t-*.md5sums; exit 0"
# Only the exact versions among the dependencies, which keeps the answer short.
_TIES = r"""
dpkg-query -W -f='${Package} ${Depends}, ${Pre-Depends}\n' 'nvidia-l4t-*' 2>/dev/null | awk '{
    ties = ""
    for (i = 3; i <= NF; i++) if ($i == "(=") ties = ties $(i - 1) " (=), "
    if (ties) printf "Package: %s\nDepends: %s\n\n", $1, ties
}'
"""


class BspSurvey:
    """Only root can read the firmware. `patterns` are packages to list besides the BSP and the components."""

    def __init__(self, reader: Reader, patterns: Iterable[str] = ()) -> None:
        members = [glob for component in packages.COMPONENTS.values() for glob in component.members]
        self._packages = PackageSurvey(reader, [*packages.BSP, *members, *patterns])
        self._kernel = reader.ask(Query(["uname", "-r"]))
        self._built = reader.ask(Query(["uname", "-v"]))
        self._modules = reader.ask(Glob("/lib/modules/*"))
        self._release_file = reader.ask(ReadText("/etc/nv_tegra_release"))
        self._boot_control = reader.ask(ReadText("/etc/nv_boot_control.conf"))
        self._extlinux = reader.ask(ReadText(boot.EXTLINUX))
        self._hashes = reader.ask(Query(["sh", "-c", _HASH_BOOT_FILES]))
        self._packaged = reader.ask(Query(["sh", "-c", _PACKAGED_BOOT_FILES]))
        self._ties = reader.ask(Query(["sh", "-c", _TIES]))
        self._slots = reader.ask(Query([NVBOOTCTRL, "dump-slots-info"], timeout=30))
        self._capsules = reader.ask(Glob("/boot/efi/EFI/UpdateCapsule/*"))
        self._sources = reader.ask(ReadText(bsp.SOURCE_LIST))
        self._flag = reader.ask(Glob(bsp.IMAGE_BUILD_FLAG))

    def bsp(self) -> Bsp:
        unreadable: list[str] = []

        def read(parse: Callable[[str], T], text: Callable[[], str | None]) -> T | None:
            try:
                return None if (found := text()) is None else parse(found)
            except JetprovError as error:
                unreadable.append(error.message)
                return None

        running = self._kernel.value.answer("uname").strip()
        hashes = read(parse_sums, lambda: self._hashes.value.answer("md5sum"))
        return Bsp(
            installed=self._packages.installed(),
            running_kernel=running,
            kernel_built=read(boot.kernel_build_date, lambda: self._built.value.answer("uname")),
            has_kernel_modules=f"/lib/modules/{running}" in self._modules.value,
            release_file=self._release_file.value or "",
            board_name=identity.flashed_board_name(self._boot_control.value or ""),
            entry=None if hashes is None else read(boot.parse_extlinux, lambda: self._extlinux.value),
            boot_files=hashes or {},
            packaged_files=read(parse_sums, lambda: self._packaged.value.answer("grep")) or {},
            ties=read(firmware_packages.parse_depends, lambda: self._ties.value.answer("dpkg-query")) or {},
            firmware=read(boot.parse_slots, self._slots_text),
            capsule_staged=bool(self._capsules.value),
            sources=read(apt.parse_sources, lambda: self._sources.value),
            image_build_flag=bool(self._flag.value),
            unreadable=unreadable,
        )

    def _slots_text(self) -> str | None:
        """On r32 it tells no version, and fails on modules that have no slots."""
        on_r32 = (packages.release_of(self._packages.installed()) or "").startswith("32.")
        return (
            None if on_r32 or self._slots.value.code == NOT_FOUND else self._slots.value.answer("nvbootctrl")
        )


def parse_sums(listing: str) -> dict[str, str]:
    """By absolute path, which dpkg writes without its first slash."""
    rows = [line.partition("  ") for line in listing.splitlines()]
    if any(len(digest) != 32 for digest, _, _ in rows):
        raise UnreadableOutput("a list of MD5 sums", listing)
    return {"/" + path.lstrip("/"): digest for digest, _, path in rows}
