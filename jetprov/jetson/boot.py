"""What a board boots: the entry that extlinux.conf selects, and the firmware's slots."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from jetprov.errors import UnreadableOutput
from jetprov.findings import Finding

EXTLINUX = "/boot/extlinux/extlinux.conf"

_BUILT = re.compile(r"\b([A-Z][a-z]{2}) +(\d{1,2}) \d\d:\d\d:\d\d \S+ (\d{4})\b")


@dataclass(frozen=True)
class BootEntry:
    label: str
    kernel: str
    initrd: str | None = None
    device_tree: str | None = None
    overlays: Sequence[str] = ()

    @property
    def files(self) -> list[tuple[str, str]]:
        """Each file that the entry names, after its key."""
        named = [("LINUX", self.kernel), ("INITRD", self.initrd), ("FDT", self.device_tree)]
        named += [("OVERLAYS", overlay) for overlay in self.overlays]
        return [(key, path) for key, path in named if path]


@dataclass(frozen=True)
class Firmware:
    """r32 tells none of these."""

    version: str | None = None
    # 0 none, 1 installed, 2 installed but it did not boot, 3 not installed.
    capsule_status: int | None = None
    current_slot: str | None = None
    active_slot: str | None = None


def _settings(text: str) -> list[tuple[str, str]]:
    """The launcher takes `#` for the start of a comment anywhere in a line."""
    rows = [line.partition("#")[0].split(maxsplit=1) for line in text.splitlines()]
    return [(row[0], "".join(row[1:]).strip()) for row in rows if row]


def default_label(text: str) -> str:
    return dict(_settings(text)).get("DEFAULT", "")


def parse_extlinux(text: str) -> BootEntry:
    """The entry that DEFAULT names, or the first. Even `primary` need not boot /boot/Image."""
    default = default_label(text)
    entries: dict[str, dict[str, str]] = {}
    fields: dict[str, str] = {}
    for key, value in _settings(text):
        if key == "LABEL":
            fields = {}
            entries.setdefault(value, fields)
        else:
            fields[key] = value
    label = default if default in entries else next(iter(entries), "")
    chosen = entries.get(label, {})
    if not chosen.get("LINUX"):
        raise UnreadableOutput(f"{EXTLINUX}, which selects no kernel", text)
    overlays = tuple(name.strip() for name in chosen.get("OVERLAYS", "").split(",") if name.strip())
    return BootEntry(label, chosen["LINUX"], chosen.get("INITRD"), chosen.get("FDT"), overlays)


def missing_files(entry: BootEntry, absent: Collection[str]) -> list[Finding]:
    return [
        Finding(
            "boot-file-missing",
            "error",
            f"the boot entry '{entry.label}' names {path} as {key}, and that file is missing or empty",
            "Restore the file or correct the entry before the next reboot.",
        )
        for key, path in entry.files
        if path in absent
    ]


def parse_slots(output: str) -> Firmware:
    """From `nvbootctrl dump-slots-info`."""
    fields = dict(re.findall(r"^([A-Z][a-z ]+): *(\S+)\s*$", output, re.M))
    version, status = fields.get("Current version", "0.0.0"), fields.get("Capsule update status")
    if not ("num_slots:" in output and re.fullmatch(r"[0-9]+(\.[0-9]+){2}", version)) or (
        status and not re.fullmatch(r"[0-9]", status)
    ):
        raise UnreadableOutput("nvbootctrl dump-slots-info", output)
    return Firmware(
        None if version == "0.0.0" else version,
        None if status is None else int(status),
        fields.get("Current bootloader slot"),
        fields.get("Active bootloader slot"),
    )


def kernel_build_date(uname_version: str) -> date | None:
    """None for a kernel whose builder left the date out of `uname -v`."""
    match = _BUILT.search(uname_version)
    try:
        return datetime.strptime(" ".join(match.groups()), "%b %d %Y").date() if match else None
    except ValueError:
        raise UnreadableOutput("the kernel's build date", uname_version) from None
