"""Which lines of fstab a boot waits for."""

import re
from dataclasses import dataclass

_DEVICE = re.compile(r"/(?!/)|(PART)?(UUID|LABEL)=")
# systemd boots on without these. It makes the source of a bind mount if that is missing.
_OPTIONAL = {"nofail", "noauto", "_netdev", "x-systemd.automount", "bind", "rbind"}
_WITHOUT_A_DEVICE = {"swap", "tmpfs", "ramfs", "overlay", "proc", "sysfs", "devpts"}


@dataclass(frozen=True)
class RequiredMount:
    # As it is written, with its escapes.
    source: str
    path: str


def required_mounts(text: str) -> list[RequiredMount]:
    """The local ones, without which systemd drops to an emergency shell. The kernel mounts the root."""
    rows = [[*line.split(), "", "", ""][:4] for line in text.split("\n") if len(line.split()) > 1]
    return [
        RequiredMount(source, path)
        for source, path, kind, options in rows
        if _DEVICE.match(source)
        and path.startswith("/")
        and path != "/"
        and kind not in _WITHOUT_A_DEVICE
        and _OPTIONAL.isdisjoint(options.split(","))
    ]
