"""The stand-in for nvbootctrl. It reports the slots and confirms a boot. It switches no slot."""

import os
import sys

from .state import FIRMWARE, ROOTFS_AB, UNCONFIRMED_BOOTS, Firmware, read_json

_GAP = " " * 13


def main(argv: list[str], major: int) -> int:
    if os.geteuid() != 0:
        print("Error: nvbootctrl needs root", file=sys.stderr)
        return 1
    has_two_roots = os.path.exists(ROOTFS_AB)
    match (major == 32, *argv):
        case (True, "dump-slots-info"):
            _show_r32_slots()
        case (True, "is-unified-enabled"):
            return os.EX_OK if has_two_roots else os.EX_UNAVAILABLE
        case (True, "mark-boot-successful"):
            pass
        case (False, "dump-slots-info"):
            _show_firmware(read_json(FIRMWARE))
        case (False, "-t", "rootfs", "dump-slots-info") if has_two_roots:
            _show_slots("rootfs", read_json(FIRMWARE)["slot"], "retry_count: 3,")
        case (False, "-t", "rootfs", "dump-slots-info"):
            print("RootFS A/B is not enabled.")
        case (False, "-t", "rootfs", "is-rootfs-ab-enabled"):
            return 1 + (read_json(FIRMWARE)["slot"] == "B") if has_two_roots else 0
        case (False, "is-rootfs-ab-enabled"):
            print("is-rootfs-ab-enabled is not implemented.", file=sys.stderr)
            return os.EX_UNAVAILABLE
        case (False, "verify"):
            for boot in os.listdir(UNCONFIRMED_BOOTS):
                os.remove(f"{UNCONFIRMED_BOOTS}/{boot}")
            os.fsync(os.open(UNCONFIRMED_BOOTS, os.O_RDONLY))
        case _:
            print(f"{sys.argv[0]} - command-line wrapper for the boot_control HAL.", file=sys.stderr)
            return os.EX_USAGE
    return 0


def _show_r32_slots() -> None:
    print("magic:0x43424e00,", "version: 3", "features: 3", "num_slots: 2", sep=_GAP)
    for slot, suffix in enumerate("ab"):
        fields = (f"slot: {slot},", f"priority: {15 - slot},", f"suffix: _{suffix},", "retry_count: 7,")
        print(*fields, "boot_successful: 1", sep=_GAP)


def _show_firmware(firmware: Firmware) -> None:
    print(f"Current version: {firmware['version']}")
    print(f"Capsule update status: {firmware['capsule_status']}")
    _show_slots("bootloader", firmware["slot"])


def _show_slots(target: str, current: str, *fields: str) -> None:
    print(f"Current {target} slot: {current}\nActive {target} slot: {current}\nnum_slots: 2")
    for slot in range(2):
        print(f"slot: {slot},", *fields, "status: normal", sep=_GAP)
