from jetprov.rules.bsp._base import FirmwareDisagreement


class FirmwareSlotSwitch(FirmwareDisagreement):
    """The next boot uses the other firmware slot.

    Running on slot B is normal. A switch means that the next boot runs other firmware than this one.
    """

    name = "firmware-slot-switch"
    severity = "warning"
    remedy = "Reboot while someone can reach the board."
