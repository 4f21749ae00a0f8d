"""The packages that write the boot firmware, which never goes back, and those that must stay with them."""

import re
from collections.abc import Collection, Mapping

from jetprov.errors import UnreadableOutput
from jetprov.jetson import packages

# By package, what it depends on, and whether on one exact version.
Depends = Mapping[str, Mapping[str, bool]]

_WRITES_ON_R32 = "nvidia-l4t-xusb-firmware"


def parse_depends(records: str) -> Depends:
    """From control records, as `apt-cache show` prints them."""
    depends = {}
    for record in filter(str.strip, records.split("\n\n")):
        fields = dict(re.findall(r"^([\w-]+): *(.*)$", record, re.M))
        if "Package" not in fields:
            raise UnreadableOutput("the record of a package", record)
        relations = f"{fields.get('Depends', '')},{fields.get('Pre-Depends', '')}"
        named = re.findall(r"(?:^|,) *([^\s,:(]+)[^,(]*(\(=)?", relations)
        depends[fields["Package"]] = {name: bool(exact) for name, exact in named}
    return depends


def writers(release: str | None) -> set[str]:
    return {*packages.FIRMWARE, *([_WRITES_ON_R32] if (release or "").startswith("32.") else [])}


def tied_to(names: Collection[str], depends: Depends) -> set[str]:
    """These packages, and all that an exact version binds to them, in either direction."""
    ties = [{name, other} for name, own in depends.items() for other, exact in own.items() if exact]
    group = set(names)
    while more := {name for tie in ties if tie & group for name in tie} - group:
        group |= more
    return group
