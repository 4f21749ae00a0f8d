from jetprov.rules.util.boot_problems import BootProblem


class BootNotConfirmed(BootProblem):
    """The unit that tells the firmware that a boot has succeeded is disabled or masked.

    That is `nv-l4t-bootloader-config`, or `nv_update_verifier` on r32. From r35, the firmware goes into
    recovery after three boots that nobody confirms, and someone must visit the board. An enabled unit of
    your own that runs `nvbootctrl verify` or `nvbootctrl mark-boot-successful` counts too.
    """

    name = "boot-not-confirmed"
    remedy = "Unmask and enable the unit."
