from jetprov.rules.bsp._base import FirmwareDisagreement


class FirmwareUpdateFailed(FirmwareDisagreement):
    """The last firmware update could not be installed, or did not boot."""

    name = "firmware-update-failed"
    severity = "warning"
    remedy = "See 'nvbootctrl dump-slots-info'."
