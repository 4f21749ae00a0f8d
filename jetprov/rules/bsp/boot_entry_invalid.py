from jetprov.rules.util.boot_problems import BootProblem


class BootEntryInvalid(BootProblem):
    """`extlinux.conf` selects no kernel, or its `DEFAULT` names no entry.

    The firmware then boots the first entry, or the kernel in its own partition.
    """

    name = "boot-entry-invalid"
    remedy = "Correct extlinux.conf before the next reboot."
