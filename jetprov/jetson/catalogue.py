"""Modules and releases, as data. A board that is missing here still works, with fewer facts."""

from dataclasses import dataclass

from jetprov.jetson.versions import ordered


@dataclass(frozen=True)
class Soc:
    sm: int
    # None where the count follows the module.
    dla_cores: int | None


@dataclass(frozen=True)
class JetsonModule:
    name: str
    dla_cores: int


SOCS = {
    "tegra210": Soc(53, 0),
    "tegra186": Soc(62, 0),
    "tegra194": Soc(72, 2),
    "tegra234": Soc(87, None),
    "tegra264": Soc(110, 0),
}

MODULES = {
    "p3448-0000": JetsonModule("Nano", 0),
    "p3448-0002": JetsonModule("Nano eMMC", 0),
    "p3448-0003": JetsonModule("Nano 2GB", 0),
    "p2180-1000": JetsonModule("TX1", 0),
    "p3310-1000": JetsonModule("TX2", 0),
    "p3489-0000": JetsonModule("TX2i", 0),
    "p3489-0888": JetsonModule("TX2 4GB", 0),
    "p3636-0001": JetsonModule("TX2 NX", 0),
    "p2888-0001": JetsonModule("AGX Xavier 16GB", 2),
    "p2888-0003": JetsonModule("AGX Xavier 32GB", 2),
    "p2888-0004": JetsonModule("AGX Xavier 32GB", 2),
    "p2888-0005": JetsonModule("AGX Xavier 64GB", 2),
    "p2888-0006": JetsonModule("AGX Xavier 8GB", 2),
    "p2888-0008": JetsonModule("AGX Xavier Industrial", 2),
    "p3668-0000": JetsonModule("Xavier NX", 2),
    "p3668-0001": JetsonModule("Xavier NX eMMC", 2),
    "p3668-0003": JetsonModule("Xavier NX 16GB", 2),
    "p3701-0000": JetsonModule("AGX Orin", 2),
    "p3701-0004": JetsonModule("AGX Orin 32GB", 2),
    "p3701-0005": JetsonModule("AGX Orin 64GB", 2),
    "p3701-0008": JetsonModule("AGX Orin Industrial", 2),
    "p3767-0000": JetsonModule("Orin NX 16GB", 2),
    "p3767-0001": JetsonModule("Orin NX 8GB", 1),
    "p3767-0003": JetsonModule("Orin Nano 8GB", 0),
    "p3767-0004": JetsonModule("Orin Nano 4GB", 0),
    "p3767-0005": JetsonModule("Orin Nano", 0),
    "p3834-0000": JetsonModule("Thor T4000", 0),
    "p3834-0008": JetsonModule("Thor T5000", 0),
}

# Several L4T releases can share one JetPack, so the mapping works in this direction only.
JETPACK_OF_L4T = {
    "32.3.1": "4.3",
    "32.4.2": "4.4",
    "32.4.3": "4.4",
    "32.4.4": "4.4.1",
    "32.5.0": "4.5",
    "32.5.1": "4.5.1",
    "32.5.2": "4.5.1",
    "32.6.1": "4.6",
    "32.7.1": "4.6.1",
    "32.7.2": "4.6.2",
    "32.7.3": "4.6.3",
    "32.7.4": "4.6.4",
    "32.7.5": "4.6.5",
    "32.7.6": "4.6.6",
    "34.1.0": "5.0",
    "34.1.1": "5.0.1",
    "35.1.0": "5.0.2",
    "35.2.1": "5.1",
    "35.3.1": "5.1.1",
    "35.4.1": "5.1.2",
    "35.5.0": "5.1.3",
    "35.6.0": "5.1.4",
    "35.6.1": "5.1.5",
    "35.6.2": "5.1.5",
    "35.6.3": "5.1.5",
    "35.6.4": "5.1.6",
    "35.6.5": "5.1.7",
    "36.2.0": "6.0",
    "36.3.0": "6.0",
    "36.4.0": "6.1",
    "36.4.2": "6.1",
    "36.4.3": "6.2",
    "36.4.4": "6.2.1",
    "36.4.7": "6.2.1",
    "36.5.0": "6.2.2",
    "36.5.2": "6.2.3",
    "38.2.0": "7.0",
    "38.2.1": "7.0",
    "38.2.2": "7.0",
    "38.4.0": "7.1",
    "39.2.0": "7.2",
    "39.2.1": "7.2.1",
}

_MAJORS_WITHOUT = {
    "tegra210": range(33, 100),
    "tegra186": range(33, 100),
    "tegra194": range(36, 100),
    "tegra234": (*range(34), 38),
    "tegra264": range(38),
}
# Modules that came out later than their SoC.
_FIRST_RELEASE = {
    "p3448-0003": "32.4.4",
    "p3636-0001": "32.5.1",
    "p2888-0008": "32.6.1",
    **dict.fromkeys(("p3668-0000", "p3668-0001"), "32.4.2"),
    "p3767-0000": "35.2.1",
    **dict.fromkeys(("p3767-0001", "p3767-0003", "p3767-0004", "p3767-0005", "p3701-0005"), "35.3.1"),
    "p3834-0000": "38.4.0",
}


def can_run(soc: str, part_number: str | None, release: str) -> bool:
    """False only where it is known not to."""
    wanted, first = ordered(release), ordered(_FIRST_RELEASE.get(part_number or "", ""))
    return wanted[0] not in _MAJORS_WITHOUT.get(soc, ()) and wanted >= first[: len(wanted)]
