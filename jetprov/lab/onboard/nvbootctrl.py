"""The stand-in for nvbootctrl. It only reports."""

import os
import sys

from .state import FIRMWARE, Firmware, read_json

_GAP = " " * 13


def main(argv: list[str], major: int) -> int:
    if argv != ["dump-slots-info"]:
        print("The lab's nvbootctrl knows only dump-slots-info.", file=sys.stderr)
        return 64
    if os.geteuid() != 0:
        print("Error: nvbootctrl needs root", file=sys.stderr)
        return 1
    if major == 32:
        print("magic:0x43424e00,", "version: 3", "features: 3", "num_slots: 2", sep=_GAP)
        for slot, suffix in enumerate("ab"):
            fields = (f"slot: {slot},", f"priority: {15 - slot},", f"suffix: _{suffix},", "retry_count: 7,")
            print(*fields, "boot_successful: 1", sep=_GAP)
        return 0
    firmware: Firmware = read_json(FIRMWARE)
    print(f"Current version: {firmware['version']}")
    print(f"Capsule update status: {firmware['capsule_status']}")
    print(f"Current bootloader slot: {firmware['slot']}")
    print(f"Active bootloader slot: {firmware['slot']}")
    print("num_slots: 2")
    for slot in range(2):
        print(f"slot: {slot},", "status: normal", sep=_GAP)
    return 0
