from jetprov.rules.bsp._base import FirmwareDisagreement


class FirmwareBehind(FirmwareDisagreement):
    """The boot firmware is older than the bootloader package, and no update is staged.

    The package's script failed, or its failure was hidden. L4T 32 tells no firmware version.
    """

    name = "firmware-behind"
    severity = "warning"
    remedy = "Reinstall nvidia-l4t-bootloader and reboot."
